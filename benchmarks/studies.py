"""Studies of simulated reasoners on a loopback service, through the OpenAI SDK. Prints JSON Lines.

`together` times five models against each alone, and then gives them half of what they cost. `outage` takes the
service away for two minutes. `forecast` compares the forecast of many studies with their real cost and time.
"""

import json
import logging
import math
import random
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import fmean, median

from seeds import parser_for, rows_of

import astray

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import RESET, Loopback, openai_error
from study_service import StudyService, Thinker, options_for

FIVE = {f"m{number}": Thinker(horizon, 100) for number, horizon in enumerate((3, 4, 5, 6, 8))}
LATENCY, OUTAGE, PILOT, NO_CAP = 1.0, 120, 60, 100_000


def timed(server: Loopback, *names: str, max_cost: float = NO_CAP) -> tuple[astray.Report, float]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        report = astray.measure(out=folder, max_cost=max_cost, **options_for(server, *names))
        return report, time.monotonic() - started


def together() -> dict:
    with Loopback(service := StudyService(FIVE, LATENCY)) as server:
        report, seconds = timed(server)
        cost = sum(service.dollars.values())
        slowest = max(FIVE, key=lambda name: sum(name == asked for asked, _ in service.asked))
        alone = timed(server, slowest)[1]
        service.latency = 0
        capped, _ = timed(server, max_cost=cost / 2)
    pairs = zip(report.horizons, capped.horizons, strict=True)
    return {
        "seconds": round(seconds),
        "slowest_alone": round(alone),
        "ratio": round(seconds / alone, 2),
        "same_horizons_at_half_the_cost": sum(whole["fitted"] == half["fitted"] for whole, half in pairs),
    }


def outage() -> dict:
    """The service resets, fails and is busy in turn."""
    service, began = StudyService({"m": Thinker(3, 100)}), []
    faults, lock = [RESET, openai_error(502), openai_error(503), openai_error(429)], threading.Lock()

    def handler(request):
        with lock:
            if len(service.asked) >= 100 and not began:
                began.append(time.monotonic())
        if began and (passed := time.monotonic() - began[0]) < OUTAGE:
            return faults[int(passed / OUTAGE * len(faults))]
        return service(request)

    with Loopback(service) as server, tempfile.TemporaryDirectory() as folder:
        options, server.handler = options_for(server), handler
        report = astray.measure(out=folder, max_cost=NO_CAP, **options)
        failed = Path(folder, "results.jsonl").read_text().count('"error":')
    return {"complete": report.complete, "trials": len(service.asked), "failed": failed}


def one_study(job: tuple[int]) -> dict:
    """Each seed draws a horizon from 2 to 24, and thinking of 30 to 600 tokens times a power of the distance."""
    draw = random.Random(job[0]).uniform
    horizon, tokens = (math.exp(draw(math.log(low), math.log(high))) for low, high in ((2, 24), (30, 600)))
    thinker = Thinker(
        round(horizon, 2), tokens, draw(0.5, 1.5), draw(0.2, 0.8), ("overlap", "none")[job[0] % 2]
    )
    with Loopback(service := StudyService({"m": thinker})) as server, tempfile.TemporaryDirectory() as folder:
        options = options_for(server) | {"out": folder, "seed": job[0], "max_cost": NO_CAP}
        options["reasoning_effort"] = "medium"
        forecasts = {
            "before": astray.measure(dry_run=True, **options),
            "after": astray.measure(pilot=PILOT, **options),
        }
        astray.measure(**options)
    row = {when: [one.dollars, one.dollars_low, one.dollars_high] for when, one in forecasts.items()}
    return row | {"cost": service.dollars["m"]}


def of_the_forecasts(rows: list[dict], when: str) -> dict:
    each = [(row["cost"], *row[when]) for row in rows]
    return {
        "within_a_factor_of_2": fmean(0.5 <= cost / likely <= 2 for cost, likely, _, _ in each),
        "range_holds_the_cost": fmean(low <= cost <= high for cost, _, low, high in each),
        "median_cost_over_likely": round(median(cost / likely for cost, likely, _, _ in each), 2),
        "median_high_over_low": round(median(high / low for _, _, low, high in each), 1),
    }


def main() -> None:
    parser = parser_for(__doc__, "runs/studies.jsonl")
    parser.add_argument("--parts", default="together,outage,forecast")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for part in arguments.parts.split(","):
        if part == "forecast":
            seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            rows = rows_of(one_study, [(seed,) for seed in seeds], arguments)
            line = {"studies": len(rows)} | {
                when: of_the_forecasts(rows, when) for when in ("before", "after")
            }
        else:
            line = {"together": together, "outage": outage}[part]()
        print(json.dumps({"part": part} | line), flush=True)


if __name__ == "__main__":
    main()
