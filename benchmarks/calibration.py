"""Does astray give back what was planted in a simulated reasoner?

Each run goes through the problems, prompts, reasoners, reader, rounds and analysis of the real commands,
without the files. Rows are appended to `--rows`, so a stopped benchmark goes on. Prints JSON Lines.
"""

import argparse
import gc
import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median

from rich.console import Console
from rich.progress import track

from astray.analysis.findings import Finding
from astray.analysis.study import analyse
from astray.experiments.base import Arm
from astray.runs.manifest import Manifest, Plan, Settings
from astray.runs.planning import plan_measurement, plan_run
from astray.runs.saved import SavedRun
from astray.simulated.spec import open_sim
from astray.stats.verdicts import verdict_of
from astray.task.heuristics import repelling
from astray.trials.observing import observe
from astray.trials.protocols import ask
from astray.trials.requests import trials_of

SOFT = ("slope=4", "slope=4,lapse=0.1", "slope=8", "slope=4,leave=1")
"""Each seed draws one horizon from 2 to 200, evenly in its logarithm, for all of these."""
CUED = {
    "switch": "horizon={},slope=4,heuristic=overlap",
    "disrupted": "horizon={},slope=4,heuristic=overlap,disrupt=2",
    "mixture": "rational=0.5,heuristic=overlap",
    "guesser": "horizon=0",
}
"""Horizons here are from 3 to 6. Each run tests the three default cues."""
CLAIM = "first-heuristic-then-rational"
EFFECTS = (CLAIM, "constant-shortcut", "shortcut", "reversed", "disruption")


def finding_of(arm: Arm, spec: str, protocol: str) -> Finding:
    model, seen, asked = open_sim(spec), [], 0
    while asked < arm.n:
        for index in range(asked, asked := arm.n):
            trials = trials_of(arm, index)
            for trial, reply in zip(trials, ask(model, trials, protocol), strict=True):
                seen.append(observe(index, reply, protocol, lambda trial=trial: trial.twin.problem))
        if arm.design.adaptive:
            arm = arm.extended(arm.design.next_round(arm, seen)[0])
    manifest = Manifest.model_construct(
        settings=Settings(model=spec, identity={}, protocol=protocol, arms=[arm]),
        plans=[Plan(preambles=[""], repelling=repelling(arm.conditions), trials=len(seen))],
    )
    return analyse([SavedRun(Path(), manifest, [seen])]).findings[0]


def between(low: float, high: float, seed: int) -> float:
    return round(math.exp(random.Random(seed).uniform(math.log(low), math.log(high))), 2)


def one_run(job: tuple[int, str, str, str]) -> dict:
    gc.set_threshold(50_000)
    gc.freeze()  # statsmodels collects garbage at every correction, which is slow with its modules in view.
    seed, protocol, part, name = job
    truth = between(2, 200, seed) if part == "horizon" else between(3, 6, seed)
    spec = CUED[name].format(truth) if name in CUED else f"horizon={truth},{name}"
    if part == "default":
        [arm] = plan_run("horizon", {"seed": seed}).arms
    elif part == "sweep":
        [arm] = plan_run(
            "horizon",
            {"seed": seed, "distances": "2,4,8", "conditions": "overlap", "cue_on": "right", "n": 50},
        ).arms
    else:
        [arm] = plan_measurement({"seed": seed, "conditions": "base" if part == "horizon" else None}).arms
    finding = finding_of(arm, spec, protocol)
    return {
        "job": job,
        "truth": truth,
        "fitted": finding.horizon.fitted,
        "clear": finding.horizon.clear,
        "requests": sum(cell.n for cell in finding.cells),
        "verdicts": {trend.condition: verdict_of(trend) for trend in finding.trends},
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
            planted = "overlap" * (name != "guesser")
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--parts", default="horizon,cues,sweep,default")
    parser.add_argument("--protocols", default="score,ask")
    parser.add_argument("--rows", type=Path, default=Path("runs/calibration.jsonl"))
    parser.add_argument("--jobs", type=int, default=None, help="processes; default: one a core")
    arguments = parser.parse_args()
    names = {"horizon": SOFT, "cues": list(CUED), "sweep": ["switch", "disrupted"], "default": ["switch"]}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    jobs = [
        (seed, protocol, part, name)
        for part, seed, protocol in product(arguments.parts.split(","), seeds, arguments.protocols.split(","))
        for name in names[part]
    ]
    arguments.rows.parent.mkdir(parents=True, exist_ok=True)
    with arguments.rows.open("a+", buffering=1) as file, ProcessPoolExecutor(arguments.jobs) as pool:
        file.seek(0)
        rows = {tuple(row["job"]): row for row in map(json.loads, file)}
        todo = [job for job in jobs if job not in rows]
        for row in track(pool.map(one_run, todo), "Runs", total=len(todo), console=Console(stderr=True)):
            rows[row["job"]] = row
            print(json.dumps(row), file=file)
    for line in summarise([rows[job] for job in jobs]):
        print(json.dumps(line))


if __name__ == "__main__":
    main()
