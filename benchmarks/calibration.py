"""Does `horizon` give back the strategy that was planted in a simulated reasoner?

Each run has the default size, and `base` and one cue, under protocol `score`. It goes through the
same requests, reasoners and analysis as `astray run`, without the files. Prints JSON Lines.
"""

import argparse
import gc
import json
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from astray.analysis.findings import Finding
from astray.analysis.study import analyse
from astray.runs.manifest import Manifest, Plan, Settings
from astray.runs.planning import plan_run
from astray.runs.saved import SavedRun
from astray.simulated.spec import open_sim
from astray.trials.picks import observe_scores
from astray.trials.protocols import ask
from astray.trials.requests import trials_of

CUES = ("overlap", "position", "negative", "placebo", "recency")
PLANTED = ("horizon=1", "horizon=2", "horizon=3", "horizon=4")
GUESSER = "horizon=0"
UNCHANGING = ("rational=0.3", "bias=1", "horizon=1", GUESSER)
CLAIM = "first-heuristic-then-rational"


def measure(strategies: list[str], cue: str, seed: int) -> Iterator[tuple[str, Finding]]:
    [arm] = plan_run("horizon", {"seed": seed, "conditions": cue}).arms
    backends = {
        name: open_sim(f"{name},heuristic={'none' if name == GUESSER else cue}") for name in strategies
    }
    seen = {name: [] for name in backends}
    for index in range(arm.n):
        trials = trials_of(arm, index)
        for name, backend in backends.items():
            seen[name] += [observe_scores(index, reply) for reply in ask(backend, trials, "score")]
    for name, observations in seen.items():
        manifest = Manifest.model_construct(
            settings=Settings(model=name, identity={}, protocol="score", arms=[arm]),
            plans=[Plan(preambles=[""], repelling=["negative"], trials=len(observations))],
        )
        yield name, analyse([SavedRun(Path(), manifest, [observations])]).findings[0]


def true_ratio(strategy: str, cue: str, cued: bool, distance: int) -> float:
    """From the strategies' definitions, for two branches."""
    kind, amount = strategy.split("=")
    reasoned = float(amount) if kind == "rational" else distance <= int(amount)
    blind = 0.5 if strategy == GUESSER or not cued else 0.0 if cue == "negative" else 1.0
    if strategy != GUESSER and (cue, distance) == ("overlap", 1):
        blind -= 0.5  # The right premise names the goal, so it has the overlap too.
    return (1 - reasoned) * blind


def intervals(strategy: str, cue: str, finding: Finding) -> Iterator[tuple[tuple, float, bool]]:
    """Each interval's name, its estimate, and whether it holds the truth."""
    for cell in finding.cells:
        truth = true_ratio(strategy, cue, cell.condition == cue, cell.distance)
        found = {"ratio": (cell["ratio"], truth), "preference": (cell["preference"], truth)}
        if cell.condition == cue:
            effect = abs(truth - true_ratio(strategy, cue, False, cell.distance))
            found["effect"] = (finding.trends[0].by_distance[cell.distance], effect)
        for kind, (one, value) in found.items():
            yield (
                (kind, strategy, cue, cell.condition, cell.distance),
                one.value,
                one.low <= value <= one.high,
            )


def one_seed(planted_seeds: int, seed: int) -> list[tuple]:
    gc.freeze()  # statsmodels collects garbage at every correction, which is slow with its modules in view.
    rows = []
    for cue in CUES:
        strategies = [*PLANTED] * (seed < planted_seeds) + [*UNCHANGING] * (cue in CUES[:3])
        for strategy, finding in measure(strategies, cue, seed) if strategies else ():
            # `bias` has no noise, so none of its cells varies.
            covered = [] if strategy == "bias=1" else list(intervals(strategy, cue, finding))
            rows.append(
                (seed, strategy, cue, finding.horizon.value, finding.verdict(finding.trends[0]), covered)
            )
    return rows


def summarise(rows: list[tuple], planted_seeds: int) -> Iterator[dict]:
    groups, cells = defaultdict(list), defaultdict(list)
    for seed, strategy, cue, horizon, verdict, covered in rows:
        if strategy in PLANTED and seed < planted_seeds:
            groups["horizon_recovered", strategy, cue].append(f"horizon={horizon}" == strategy)
        if strategy not in UNCHANGING:
            groups["claimed_rightly", strategy, cue].append(verdict == CLAIM)
        elif cue in CUES[:3]:
            groups["claimed_wrongly", strategy, cue].append(verdict == CLAIM)
            for name, value, holds in covered:
                cells[name].append((value, holds))
    for (kind, *_), seen in cells.items():
        if len({round(value, 4) for value, _ in seen}) > 1:
            groups["coverage", kind, "pooled"] += [holds for _, holds in seen]
    for (name, of, cue), hits in sorted(groups.items()):
        yield {"name": name, "of": of, "cue": cue, "share": sum(hits) / len(hits), "n": len(hits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="for the reasoners that never change strategy")
    parser.add_argument("--planted-seeds", type=int, default=100, help="for the planted horizons")
    parser.add_argument("--jobs", type=int, default=None, help="processes; default: one a core")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        done = pool.map(partial(one_seed, arguments.planted_seeds), range(arguments.seeds))
        shown = track(done, "Seeds", total=arguments.seeds, console=Console(stderr=True))
        rows = [row for rows in shown for row in rows]
    for line in summarise(rows, arguments.planted_seeds):
        print(json.dumps(line))


if __name__ == "__main__":
    main()
