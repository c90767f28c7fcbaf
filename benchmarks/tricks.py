"""Measure the share of time that each speed trick of local models saves, on the work that it is for.

The same work is timed with the trick and without it, in turns, and the median saving of the pairs is printed.
The worked examples are cached beforehand, as they are for most problems of a run.
Seconds are the processor's, on one thread.

A trick is kept only if it saves 15% of the time of that work.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from unittest.mock import patch

import torch
from workload import problems, two_candidates

from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.hf import memory, open_hf

Work = Callable[[], object]


def scoring(model: str) -> Work:
    """Load the model, and return the scoring of the forks of one `stepwise` problem."""
    [trials] = problems(1)
    requests = list(map(two_candidates, trials))
    backend = open_hf(model, device="cpu")
    backend.score(requests[:1])
    return lambda: backend.score(requests)


def drafts(model: str) -> tuple[Work, Work]:
    """Return the writing of 16 `chain` solutions, with drafts and without."""
    arm = Arm(experiment="chain", n=300)
    requests = [trial.request for number in range(4) for trial in trials_of(arm, number * arm.example_sets)]
    backend = open_hf(model, device="cpu")
    backend.generate([requests[0]._replace(max_tokens=1)])

    def without() -> object:
        with patch("astray.models.hf.generation.LONGEST_DRAFT", 0):
            return backend.generate(requests)

    return lambda: backend.generate(requests), without


def onednn(model: str) -> tuple[Work, Work]:
    """Return the scoring of a problem with weights that are packed for oneDNN, and with ordinary ones."""
    if not memory.prefers_onednn(torch.float32):
        raise SystemExit("astray packs no float32 weights on this processor.")
    with patch("astray.models.hf.memory.prefers_onednn", return_value=False):
        without = scoring(model)
    return scoring(model), without


TRICKS = {"drafts": drafts, "onednn": onednn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trick", choices=TRICKS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="hub id or folder")
    parser.add_argument("--pairs", type=int, default=5, help="how often each side is timed (default: 5)")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    torch.set_num_threads(1)

    with_trick, without = TRICKS[options.trick](options.model)
    sides = [("with", with_trick), ("without", without)]
    seconds: dict[str, list[float]] = {"with": [], "without": []}
    for _ in range(options.pairs):
        for side, work in sides:
            start = time.process_time()
            work()
            seconds[side].append(round(time.process_time() - start, 2))
        # The machine's speed drifts, so each side goes first in turn.
        sides.reverse()
    savings = [1 - fast / slow for fast, slow in zip(seconds["with"], seconds["without"], strict=True)]
    print(
        json.dumps({"name": options.trick, "saved": round(statistics.median(savings), 2), "seconds": seconds})
    )


if __name__ == "__main__":
    main()
