"""Does astray give back what was planted in a simulated reasoner?

The runs are made in memory, by `tests/in_memory.py`. Prints JSON Lines.
"""

import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median

from seeds import parser_for, rows_of

from astray.models.simulated.reasoner import open_sim

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from in_memory import report_of

SOFT = ("slope=4", "slope=4,lapse=0.1", "slope=8", "slope=4,leave=1")
"""Each seed draws one horizon from 2 to 200, evenly in its logarithm, for all of these."""
CUED = {
    "switch": "horizon={},slope=4,heuristic=overlap",
    "disrupted": "horizon={},slope=4,heuristic=overlap,disrupt=2",
    "mixture": "rational=0.5,heuristic=overlap",
    "guesser": "horizon=0",
}
"""Horizons here are from 3 to 6. Each run tests the three default cues."""
PARTS = {
    "horizon": ("measure", {"conditions": "base"}),
    "cues": ("measure", {}),
    "sweep": ("horizon", {"distances": "2,4,8", "conditions": "overlap", "n": 50}),
    "default": ("horizon", {}),
}
CLAIM = "first-heuristic-then-rational"
EFFECTS = (CLAIM, "constant-shortcut", "shortcut", "reversed", "disruption", "effect")


def between(low: float, high: float, seed: int) -> float:
    return round(math.exp(random.Random(seed).uniform(math.log(low), math.log(high))), 2)


def one_run(job: tuple[int, str, str, str]) -> dict:
    seed, protocol, part, name = job
    truth = between(2, 200, seed) if part == "horizon" else between(3, 6, seed)
    spec = CUED[name].format(truth) if name in CUED else f"horizon={truth},{name}"
    experiment, options = PARTS[part]
    report = report_of(experiment, open_sim(spec), protocol, seed=seed, **options)
    [horizon] = report["horizons"]
    return {
        "truth": truth,
        "fitted": list(horizon["fitted"].values()),
        "clear": horizon["clear"],
        "requests": sum(cell["n"] for cell in report["cells"]),
        "verdicts": {trend["condition"]: trend["verdict"] for trend in report["trends"]},
    }


def summarise(rows: list[dict]) -> Iterator[dict]:
    groups = defaultdict(dict)
    for row in rows:
        seed, *group = row["job"]
        groups[tuple(group)][seed] = row
    for (protocol, part, name), seeds in sorted(groups.items()):
        runs, share = (
            seeds.values(),
            partial(lambda runs, test: round(fmean(map(test, runs)), 3), seeds.values()),
        )
        line = {"protocol": protocol, "part": part, "reasoner": name, "seeds": len(runs)}
        line["median_requests"] = median(one["requests"] for one in runs)
        if name == "mixture" or part == "horizon":
            line["no_clear_horizon"] = share(lambda one: not one["clear"])
        if name in CUED:
            line["claimed"] = share(lambda one: one["verdicts"]["overlap"] == CLAIM)
            line["disruption"] = share(lambda one: one["verdicts"]["overlap"] == "disruption")
        if name in CUED and part != "sweep":
            planted = None if name == "guesser" else "overlap"
            line["unplanted"] = share(
                lambda one, planted=planted: any(
                    v in EFFECTS for cue, v in one["verdicts"].items() if cue != planted
                )
            )
        if name in SOFT or (name == "switch" and part != "default"):
            line["coverage"] = share(
                lambda one: (one["fitted"][1] or 0) <= one["truth"] <= (one["fitted"][2] or math.inf)
            )
            line["within_20"] = share(lambda one: abs((one["fitted"][0] or 0) / one["truth"] - 1) <= 0.2)
            line["interval_within_20"] = share(lambda one: is_precise(*one["fitted"]))
            line["median_ratio"] = round(median((one["fitted"][0] or 0) / one["truth"] for one in runs), 3)
        yield line


def is_precise(value: float | None, low: float | None, high: float | None) -> bool:
    return bool(value and low and high and 0.8 * value <= low and high <= 1.2 * value)


def main() -> None:
    parser = parser_for(__doc__, "runs/calibration.jsonl")
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--protocols", default="score,ask")
    arguments = parser.parse_args()
    names = {"horizon": SOFT, "cues": list(CUED), "sweep": ["switch", "disrupted"], "default": ["switch"]}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    jobs = [
        (seed, protocol, part, name)
        for part, seed, protocol in product(arguments.parts.split(","), seeds, arguments.protocols.split(","))
        for name in names[part]
    ]
    for line in summarise(rows_of(one_run, jobs, arguments)):
        print(json.dumps(line))


if __name__ == "__main__":
    main()
