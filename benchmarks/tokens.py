"""How many tokens do `measure` and a sweep put through a local model, for the same width of interval on the horizon?

A simulated reasoner gives the replies. Tokens are the nodes of each problem's prefix tree under a real tokenizer,
with each set of worked examples counted once. The sweep follows every candidate to its end.
For `measure` there are two counts: the same, and with only the fork's candidates followed, as for a model
that keeps to the fork. Prints JSON Lines.

`measure` reports a 97% interval and the sweep a 95% one, which favours the sweep.
"""

import argparse
import json
import math
import sys
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
from transformers import AutoTokenizer

from astray.analysis.findings import Finding
from astray.experiments.base import Arm
from astray.experiments.trials import fork_trials
from astray.models.hf.tokens import Encoder, Renderer
from astray.models.hf.tree import TrieNode
from astray.models.simulated.reasoner import open_sim

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from in_memory import summary_of

SIZES = (5, 10, 20, 40, 80, 160)


def tokens_of(arm: Arm, encoder: Encoder, indices: range, *, pruned: bool = False) -> tuple[int, float]:
    """Those of the worked examples, and the mean for a problem."""
    openings, own = {}, 0
    for index in indices:
        root = TrieNode(-1, -1)
        for trial in fork_trials(arm, index):
            request = encoder.encode(trial.score_request())
            openings[request.opening] = request.reusable
            fork = root.extend(request.stem[request.reusable :])
            for place, ending in enumerate(request.endings):
                if not pruned or place // len(trial.verbs) in (trial.fork.right, *trial.fork.distractors):
                    fork.ask(ending)
        own += sum(1 for _ in root.descendants())
    return sum(openings.values()), own / len(indices)


def width_of(fitted: tuple[float | None, ...]) -> float:
    _, low, high = fitted
    return high - low if low and high else math.inf


def compare(spec: str, seeds: range, encoder: Encoder) -> dict:
    def findings(experiment: str, **options: int) -> list[Finding]:
        model = open_sim(spec)
        runs = [
            summary_of(experiment, model, "score", seed=seed, conditions="base", **options) for seed in seeds
        ]
        return [run.findings[0] for run in runs]

    searches = findings("measure")

    def spent(pruned: bool) -> float:
        counts = [
            (tokens_of(one.arm, encoder, range(one.arm.n), pruned=pruned), one.arm.n) for one in searches
        ]
        return median(examples + each * n for (examples, each), n in counts)

    most, least = spent(pruned=False), spent(pruned=True)
    width, widths = median(width_of(one.horizon.fitted) for one in searches), []
    for n in SIZES:
        sweeps = findings("horizon", n=n)
        widths.append(median(width_of(one.horizon.fitted) for one in sweeps))
        if widths[-1] <= width:
            break
    # Between the last two sizes, in logarithms. Without a finite width at the smaller one, that one is charged.
    last = slice(max(0, len(widths) - 2), len(widths))
    needed = SIZES[last][0]
    if math.isfinite(widths[last][0]):
        needed = math.exp(np.interp(-math.log(width), -np.log(widths[last]), np.log(SIZES[last])))
    examples, each = tokens_of(sweeps[0].arm, encoder, range(5))
    swept = examples + each * needed
    return {
        "reasoner": spec,
        "width": round(width, 2),
        "measure_tokens": [round(most), round(least)],
        "sweep_problems": round(needed),
        "sweep_tokens": round(swept),
        "ratio": [round(swept / most, 2), round(swept / least, 2)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.tokenizer)
    encoder = Encoder(tokenizer, Renderer(tokenizer, "auto"), None)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    # The sweep ends at distance 5, so it can bound only a horizon well under that.
    for horizon, slope in product((2.5, 3.5), (4, 8)):
        print(json.dumps(compare(f"horizon={horizon},slope={slope}", seeds, encoder)), flush=True)


if __name__ == "__main__":
    main()
