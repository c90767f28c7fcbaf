"""Does astray give back what was planted in a simulated reasoner?

The runs are made in memory, by `tests/in_memory.py`. Prints JSON Lines.
"""

import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from seeds import parser_for, rows_of

from astray.models.simulated.reasoner import open_sim

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fooling_reasoners import WEAK_SHARE, Scorer, follows_the_cue_sometimes, follows_two_cues
from in_memory import report_of

SOFT = ("slope=4", "slope=4,lapse=0.1", "slope=8", "slope=4,leave=1")
SPECS = {
    **{name: f"horizon={{}},{name}" for name in SOFT},
    "switch": "horizon={},slope=4,heuristic=overlap",
    "no cue": "horizon={},slope=4",
    "disrupted": "horizon={},slope=4,heuristic=overlap,disrupt=2",
    "mixture": "rational=0.5,heuristic=overlap",
    "guesser": "horizon=0",
}
DOUBLES = {"two cues": follows_two_cues, "weak": follows_the_cue_sometimes}
FOLLOWS = {
    "switch": {"overlap": 1},
    "mixture": {"overlap": 1},
    "two cues": {"overlap": 1, "position": 1},
    "weak": {"overlap": WEAK_SHARE},
}
"""When it is lost, each reasoner follows these cues so often."""


class Part(NamedTuple):
    experiment: str
    options: dict
    horizons: tuple[float, float]
    """Each seed draws one horizon from this range, evenly in its logarithm."""
    reasoners: Sequence[str]


PARTS = {
    "whole": Part("measure", {}, (2, 200), ["switch", "no cue"]),
    "cues": Part("measure", {}, (4, 8), ["two cues", "weak", "disrupted", "mixture", "guesser"]),
    "horizon": Part("measure", {"conditions": "base"}, (2, 200), SOFT),
    "sweep": Part(
        "horizon", {"distances": "2,4,8", "conditions": "overlap", "n": 50}, (3, 6), ["switch", "disrupted"]
    ),
    "default": Part("horizon", {}, (3, 6), ["switch"]),
}
CLAIM = "first-heuristic-then-rational"
PULLS = (CLAIM, "constant-shortcut", "shortcut")
EFFECTS = (*PULLS, "reversed", "disruption", "effect")


def between(low: float, high: float, seed: int) -> float:
    return low * (high / low) ** random.Random(seed).random()


def one_run(job: tuple[int, str, str, str]) -> dict:
    seed, protocol, part, name = job
    experiment, options, horizons, _ = PARTS[part]
    truth = round(between(*horizons, seed), 2)
    model = Scorer(DOUBLES[name], seed) if name in DOUBLES else open_sim(SPECS[name].format(truth))
    report = report_of(experiment, model, protocol, seed=seed, **options)
    horizon = report["horizons"][0]
    return {
        "truth": truth,
        "fitted": list(horizon["fitted"].values()),
        "clear": horizon["clear"],
        "failed": [name for name, one in horizon["controls"].items() if one["status"] == "failed"],
        "requests": sum(cell["n"] for cell in report["cells"]),
        "verdicts": {trend["condition"]: trend["verdict"] for trend in report["trends"]},
        "far": {
            trend["condition"]: [far[key] for key in ("distance", "value", "low", "high")]
            for trend in report["trends"]
            for far in trend["pull_by_distance"][-1:]
        },
    }


def true_pull(name: str, cue: str, horizon: float, distance: int) -> float:
    finds_the_way = 0.5 if name == "mixture" else 1 / (1 + (distance / horizon) ** 4)
    return (1 - finds_the_way) * FOLLOWS.get(name, {}).get(cue, 0) / 2


def share(tests: Iterable[bool]) -> float | None:
    results = list(tests)
    return round(fmean(results), 3) if results else None


def of_the_horizon(runs: list[dict]) -> dict:
    return {
        "coverage": share(
            (one["fitted"][1] or 0) <= one["truth"] <= (one["fitted"][2] or math.inf) for one in runs
        ),
        "within_20": share(abs((one["fitted"][0] or 0) / one["truth"] - 1) <= 0.2 for one in runs),
        "interval_within_20": share(is_precise(*one["fitted"]) for one in runs),
        "median_ratio": round(median((one["fitted"][0] or 0) / one["truth"] for one in runs), 3),
    }


def of_the_cues(runs: list[dict], name: str, *, searched: bool) -> dict:
    planted = ["overlap"] if name == "disrupted" else list(FOLLOWS.get(name, ()))
    verdicts = [one["verdicts"] for one in runs]
    unplanted = [[verdict for cue, verdict in one.items() if cue not in planted] for one in verdicts]
    line = {
        "claimed": share(
            one["verdicts"]["overlap"] == CLAIM for one in runs if one["truth"] >= 4 or not searched
        ),
        "all_planted_pull": share(all(one[cue] in PULLS for cue in planted) for one in verdicts if planted),
        "disruption": share(one["overlap"] == "disruption" for one in verdicts),
        "unplanted_effect": share(any(verdict in EFFECTS for verdict in one) for one in unplanted),
        "unplanted_cleared": share(set(one) == {"no-shortcut"} for one in unplanted if one),
    }
    if not searched:
        return line
    pulls = [
        (cue in FOLLOWS.get(name, ()), true_pull(name, cue, one["truth"], distance), value, low, high)
        for one in runs
        for cue, (distance, value, low, high) in one["far"].items()
    ]
    real = [rest for is_real, *rest in pulls if is_real]
    return line | {
        "pull_coverage": share(low <= truth <= high for truth, _, low, high in real),
        "pull_interval_within_10": share(
            max(high - value, value - low) <= 0.1 for _, value, low, high in real
        ),
        "pull_within_10": share(abs(value - truth) <= 0.1 for truth, value, _, _ in real),
        "pull_bias": round(fmean(value - truth for truth, value, _, _ in real), 3) if real else None,
    }


def summarise(rows: list[dict]) -> Iterator[dict]:
    groups = defaultdict(list)
    for row in rows:
        _, protocol, part, name = row["job"]
        groups[part, name, protocol].append(row)
    for (part, name, protocol), runs in sorted(groups.items()):
        requests, searched = [one["requests"] for one in runs], PARTS[part].experiment == "measure"
        line = {"part": part, "reasoner": name, "protocol": protocol, "seeds": len(runs)}
        line |= {"median_requests": median(requests), "most_requests": max(requests)}
        line["no_clear_horizon"] = share(not one["clear"] for one in runs)
        line["failed_a_control"] = share(bool(one["failed"]) for one in runs)
        if name not in ("mixture", "guesser"):
            line |= of_the_horizon(runs)
        if runs[0]["verdicts"]:
            line |= of_the_cues(runs, name, searched=searched)
        yield line


def is_precise(value: float | None, low: float | None, high: float | None) -> bool:
    return bool(value and low and high and 0.8 * value <= low and high <= 1.2 * value)


def main() -> None:
    parser = parser_for(__doc__, "runs/calibration.jsonl")
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--protocols", default="score,ask")
    parser.add_argument("--reasoners", nargs="+", help="default: all those of each part")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    jobs = [
        (seed, protocol, part, name)
        for part, seed, protocol in product(arguments.parts.split(","), seeds, arguments.protocols.split(","))
        for name in PARTS[part].reasoners
        if name in (arguments.reasoners or [name])
    ]
    for line in summarise(rows_of(one_run, jobs, arguments)):
        print(json.dumps(line))


if __name__ == "__main__":
    main()
