"""Do `measure --like` and `--require-pull` say what was planted?

The rounds and the analysis are the real ones. To save time no text is made: each pick is drawn from the planted
strategy's probability, with a difficulty for each context that both models share. Prints JSON Lines.
"""

import json
import math
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from seeds import parser_for, rows_of

from astray.analysis.summary import analyse
from astray.experiments.base import Circumstances
from astray.experiments.stages.following import proposals_for
from astray.observations import ForkObservation
from astray.runs.manifest import Manifest, Plan, Settings
from astray.runs.planning import plan_measurement
from astray.runs.run import SavedRun
from astray.stats.gate import gate_of
from astray.task.heuristics import parts_of, repelling


class Planted(NamedTuple):
    horizon: float
    pull: float = 0
    """This is the pull of overlap on a model that is lost."""


DIFFICULTY = 0.15
"""This is the standard deviation, between contexts, of the logarithm of the horizon."""
COMPARISONS = {"equal": (1, 0.3), "fixed": (1, 0), "nearer": (0.6, 0.3), "farther": (2, 0.3)}
"""The earlier model has a pull of 0.3. The later has this multiple of its horizon, and this pull."""
GATES = {"gate, no pull": 0, "gate, pull 0.11": 0.11}


def success(model: Planted, distance: int, condition: str, difficulty: float) -> float:
    knows = 1 / (1 + (distance / model.horizon / difficulty) ** 6)
    side = ("overlap:right" in parts_of(condition)) - ("overlap" in parts_of(condition))
    return knows + (1 - knows) * (0.5 + side * model.pull)


def run_of(name: str, model: Planted, seed: int, like: SavedRun | None = None, **options: object) -> SavedRun:
    [arm] = plan_measurement({"model": "sim:horizon=1", "seed": seed, **options}).arms
    if like:
        arm = arm.model_copy(update={"like": like.manifest.settings.arms[0].blocks})
    luck, seen, blocks, start = random.Random(f"{seed}/{name}"), [], arm.blocks, 0
    while blocks:
        for block in blocks:
            for index in range(start, start := start + block.n):
                difficulty = math.exp(random.Random(f"{seed}/{index}").gauss(0, DIFFICULTY))
                for distance, condition in block.questions * block.branches:
                    is_right = luck.random() < success(model, distance, condition, difficulty)
                    seen.append(
                        ForkObservation(index, condition, distance, "right" if is_right else "distractor")
                    )
        [(blocks, *_)] = proposals_for([arm], lambda _: seen, Circumstances())
        arm = arm.extended(blocks)
    plan = Plan(preambles=[""], repelling=repelling(arm.conditions), matched_overlap=True, trials=len(seen))
    settings = Settings(model=f"sim:{name}", identity={}, protocol="continue", arms=[arm])
    return SavedRun(Path(name), Manifest.new(settings, plans=[plan], ended="settled"), [seen])


def one_run(job: tuple[int, str]) -> dict:
    seed, part = job
    horizon = 3 * 10 ** random.Random(seed).random()
    if part in GATES:
        # At twice the horizon the model is lost 98% of the time.
        run = run_of("gated", Planted(horizon, GATES[part] / 0.98), seed, require_pull=0.1)
        [finding] = analyse([run]).asked_for
        standings = {gate_of(cue.trend, 0.1).standing for cue in finding.cues}
        return {"says": ["passed" if standings == {"within"} else "not passed"], "trials": finding.trials}
    had = 0 if part == "equal, no pull" else 0.3
    times, pull = COMPARISONS.get(part, (1, 0))
    before = run_of("before", Planted(horizon, had), seed)
    after = run_of("after", Planted(times * horizon, pull), seed, before)
    summary = analyse([before, after])
    [comparison] = summary.comparisons
    outcomes = {"horizon": comparison.horizon_outcome, **comparison.pull_outcomes}
    says = [f"{name} {outcome}" for name, outcome in outcomes.items()]
    says += ["different"] * bool({"better", "worse"} & set(outcomes.values()))
    says += [f"then overlap {summary.runs[1][0].cue('overlap').verdict}"]
    if (ratio := comparison.horizon_ratio) and ratio.low <= times <= ratio.high:
        says.append("ratio covered")
    return {"says": says, "trials": summary.runs[1][0].trials}


def main() -> None:
    parts = [*COMPARISONS, "equal, no pull", *GATES]
    parser = parser_for(__doc__, "runs/changes.jsonl")
    parser.add_argument("--part", action="append", choices=parts)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    jobs = [(seed, part) for seed in seeds for part in arguments.part or parts]
    by_part = defaultdict(list)
    for row in rows_of(one_run, jobs, arguments):
        by_part[row["job"][1]].append(row)
    for part, rows in by_part.items():
        counts = Counter(words for row in rows for words in row["says"])
        shares = {words: round(count / len(rows), 3) for words, count in sorted(counts.items())}
        print(
            json.dumps(
                {"part": part, "seeds": len(rows), "trials": median(row["trials"] for row in rows)} | shares
            )
        )


if __name__ == "__main__":
    main()
