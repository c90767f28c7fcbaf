"""Times `stepwise` requests through astray and through lm-eval's HF backend, and compares the scores.

Both get the same model in float32, the same threads and the same prompt text. Loading and a warm-up are not
timed for either. To keep lm-eval's part short, the problems all use one set of worked examples, as
consecutive problems of a run do. Running those examples once is part of astray's time.
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from astray.experiments.design import Arm
from astray.experiments.preambles import example_sets
from astray.experiments.trials import Trial, trials_of
from astray.models.base import ScoreRequest
from astray.models.hf.backend import HFBackend
from astray.models.hf.source import Source, locate

TOLERANCE_NATS = 1e-3
Calls = Sequence[Sequence[ScoreRequest]]


def two_candidates(trial: Trial) -> ScoreRequest:
    """The fork's right premise and its distractor, each through the last verb."""
    request, verbs = trial.score_request(), len(trial.verbs)
    premises = (trial.fork.right, trial.fork.distractors[0])
    return request._replace(candidates=tuple(request.candidates[(each + 1) * verbs - 1] for each in premises))


def time_astray(source: Source, calls: Calls, warm_up: ScoreRequest) -> tuple[float, list[float]]:
    backend = HFBackend(source, "cpu", "float32", "auto")
    backend.prepare([warm_up])
    start = time.perf_counter()
    scores = [score for call in calls for row in backend.score(call) for score in row]
    return time.perf_counter() - start, scores


def time_lm_eval(source: Source, calls: Calls) -> tuple[float, list[float]]:
    renderer = HFBackend(source, "cpu", "float32", "auto").renderer
    model = HFLM(
        source.location,
        revision=source.revision if source.on_hub else "main",
        device="cpu",
        dtype="float32",
        add_bos_token=False if renderer.format == "chat" else None,
    )
    instances = [
        Instance("loglikelihood", {}, (renderer.text(request.prompt), candidate), 0)
        for call in calls
        for request in call
        for candidate in request.candidates
    ]
    model.loglikelihood(instances[:1], disable_tqdm=True)
    start = time.perf_counter()
    scores = [score for score, _ in model.loglikelihood(instances)]
    return time.perf_counter() - start, scores


def emit(name: str, ratio: float, **facts: object) -> None:
    print(json.dumps({"name": name, "ratio": round(ratio, 2), **facts}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=6, help="each has 4 twins with 3 forks (default: 6)")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="hub id or folder")
    options = parser.parse_args()
    if options.problems < 1:
        parser.error("--problems must be at least 1")

    source = locate(options.model)
    arm = Arm(experiment="stepwise", n=300)
    problems = [trials_of(arm, number * example_sets(arm)) for number in range(options.problems)]
    two = [[two_candidates(trial) for trial in trials] for trials in problems]
    every = [[trial.score_request() for trial in trials] for trials in problems]
    # From another example set, so that the self-check leaves nothing useful in the cache.
    warm_up = two_candidates(trials_of(arm, 1)[0])
    setting = {
        "model": options.model,
        "problems": options.problems,
        "example_sets": 1,
        "threads": torch.get_num_threads(),
    }

    print(f"{options.problems} problems that share one example set. Timing astray…", file=sys.stderr)
    two_seconds, ours = time_astray(source, two, warm_up)
    every_seconds, _ = time_astray(source, every, warm_up)
    print("Timing lm-eval…", file=sys.stderr)
    their_seconds, theirs = time_lm_eval(source, two)

    difference = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    if not difference <= TOLERANCE_NATS:
        sys.exit(f"The scores differ by up to {difference:.2g} nats, so the times cannot be compared.")
    emit(
        "score_vs_lm_eval",
        their_seconds / two_seconds,
        astray_seconds=round(two_seconds, 2),
        lm_eval_seconds=round(their_seconds, 2),
        candidates=len(ours),
        max_difference_nats=difference,
        **setting,
    )
    emit(
        "every_premise_vs_two",
        every_seconds / two_seconds,
        every_premise_seconds=round(every_seconds, 2),
        two_seconds=round(two_seconds, 2),
        **setting,
    )


if __name__ == "__main__":
    main()
