"""Times `stepwise` requests through astray and through its peers, and compares the scores.

All get the same model, dtype, threads and prompt text. Loading and a warm-up are timed for none. The
problems have one set of worked examples, as consecutive problems of a run do. A default run computes a
set once for 60 problems, so a tool that caches it is charged that share of its time in `ratio`, and all
of it in `ratio_with_all_example_time`. The machine's speed drifts, so astray is timed before and after
each peer.

lm-eval takes minutes, and shares no work between candidates. So it is timed on an even sample of them,
and its time is scaled by their tokens. `--sample-every 1` times them all.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
from arithmetic import matmul_rate, needed_operations
from lm_eval.api.instance import Instance
from peer import add_model_options, emit, open_lm_eval
from workload import PROBLEMS_A_SET, problems, two_candidates

from astray.backends.registry import open_backend
from astray.models.base import ScoreRequest
from astray.models.hf.backend import HFModel
from astray.models.hf.selfcheck import TOLERANCE_NATS, CacheScorer
from astray.models.hf.source import locate
from astray.models.remote.backend import Exchange
from astray.options.run import RunOptions

sys.path.append(str(Path(__file__).parents[1] / "tests"))

Calls = Sequence[Sequence[ScoreRequest]]
Score = Callable[[Sequence[ScoreRequest]], list[list[float]]]
LLAMA_TOLERANCE_NATS = 0.05


class Timing(NamedTuple):
    problems: float
    examples: float
    """The seconds to run the worked examples, for a tool that keeps them."""
    scores: list[float]
    step: int = 1
    """The scores are those of every so-many candidates."""

    def seconds(self, share: float) -> float:
        return self.problems + share * self.examples


def timed(score: Score, calls: Calls) -> Timing:
    def seconds_after_examples(shared: str) -> float:
        start = time.perf_counter()
        score([ScoreRequest(prompt._replace(shared=shared, user="Context:", prefill="So"), (" Zoe",))])
        return time.perf_counter() - start

    prompt = calls[0][0].prompt
    # Two other openings that are as long push ours out of any cache.
    for other in ("One.\n\n", "Two.\n\n"):
        seconds_after_examples(other + prompt.shared)
    examples = seconds_after_examples(prompt.shared)
    start = time.perf_counter()
    scores = [each for call in calls for row in score(call) for each in row]
    return Timing(time.perf_counter() - start, examples, scores)


def time_lm_eval(backend: HFModel, calls: Calls, options: argparse.Namespace) -> tuple[Timing, int]:
    """At its best batch size. That is doubled until two sizes in a row have brought nothing."""
    model = open_lm_eval(locate(options.model), options.device, options.dtype)
    instances = [
        Instance("loglikelihood", {}, (backend.renderer.text(request.prompt), candidate), 0)
        for call in calls
        for request in call
        for candidate in request.candidates
    ]

    def tokens(some: Sequence[Instance]) -> int:
        return sum(len(model.tok_encode("".join(each.args))) for each in some)

    def run(size: int, some: list[Instance]) -> Timing:
        model.batch_size_per_gpu, start = size, time.perf_counter()
        scores = [score for score, _ in model.loglikelihood(some, disable_tqdm=True)]
        return Timing(time.perf_counter() - start, 0, scores)

    run(1, instances[:1])
    each, size = {}, 1
    with suppress(torch.OutOfMemoryError):
        while not options.batch_size and size <= min(len(instances), 4 * min(each, key=each.get, default=1)):
            each[size] = run(size, instances[: max(size, 2)]).problems / max(size, 2)
            size *= 2
    best = options.batch_size or min(each, key=each.get)
    # A sample must fill its batches, or lm-eval would seem slower than it is.
    step = options.sample_every if len(instances) >= best * options.sample_every else 1
    sample = instances[::step]
    sample = sample if step == 1 else sample[: len(sample) // best * best]
    timing = run(best, sample)
    return Timing(timing.problems * tokens(instances) / tokens(sample), 0, timing.scores, step), best


def time_cache_reuse(backend: HFModel, calls: Calls) -> Timing:
    scorer = CacheScorer(backend._model)
    with torch.inference_mode():
        return timed(lambda call: scorer.score([backend._encoder.encode(each) for each in call]), calls)


def time_llama_server(calls: Calls) -> Timing:
    from gguf_conversion import convert
    from llama_server import serving

    with tempfile.TemporaryDirectory() as folder:
        convert(file := Path(folder, "model.gguf"))
        with serving(file, "-t", torch.get_num_threads()) as url:
            return timed(
                Exchange(open_backend("llamacpp:model", RunOptions.parse({"base_url": url})).model).score,
                calls,
            )


class Comparison:
    def __init__(self, backend: HFModel, calls: Calls, options: argparse.Namespace) -> None:
        self._backend, self._calls, self._options = backend, calls, options
        self.share = len(calls) / PROBLEMS_A_SET
        self.setting = {name: vars(options)[name] for name in ("model", "device", "dtype", "problems")}
        self.setting["threads"] = torch.get_num_threads()
        self.timings: list[Timing] = []
        self.rates: list[float] = []
        self.time_astray()

    def time_astray(self) -> None:
        self.rates.append(matmul_rate(self._options.device, self._options.dtype))
        self.timings.append(timed(self._backend.score, self._calls))

    def against(self, name: str, theirs: Timing, tolerance: float, **facts: object) -> None:
        self.time_astray()
        ours = self.timings[-2:]
        compared = zip(ours[0].scores[:: theirs.step], theirs.scores, strict=theirs.step == 1)
        difference = max(abs(a - b) for a, b in compared)
        if not difference <= tolerance:
            sys.exit(
                f"{name}: scores differ by up to {difference:.2g} nats, so the times cannot be compared."
            )
        seconds, in_full = (
            statistics.mean(each.seconds(share) for each in ours) for share in (self.share, 1)
        )
        emit(
            name,
            theirs.seconds(self.share) / seconds,
            ratio_with_all_example_time=round(theirs.seconds(1) / in_full, 2),
            astray_seconds=round(seconds, 2),
            peer_seconds=round(theirs.seconds(self.share), 2),
            max_difference_nats=difference,
            peer_candidates=f"{len(theirs.scores)} of {len(ours[0].scores)}",
            **facts,
            **self.setting,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2, help="each has 4 twins with 3 forks (default: 2)")
    parser.add_argument("--sample-every", type=int, default=5, help="lm-eval's candidates (default: 5)")
    parser.add_argument("--only-lm-eval", action="store_true", help="leave out the other comparisons")
    add_model_options(parser)
    options = parser.parse_args()
    if not 1 <= options.problems <= PROBLEMS_A_SET:
        parser.error(f"--problems must be from 1 to {PROBLEMS_A_SET}")
    if options.sample_every < 1:
        parser.error("--sample-every must be at least 1")

    trials = problems(options.problems)
    calls = [list(map(two_candidates, each)) for each in trials]
    backend = HFModel(locate(options.model), options.device, options.dtype, "auto")
    backend.prepare([two_candidates(problems(1, example_set=1)[0][0])])
    tolerance = TOLERANCE_NATS[backend._model.dtype]
    comparison = Comparison(backend, calls, options)

    if not options.only_lm_eval:
        every = timed(backend.score, [[trial.score_request() for trial in each] for each in trials])
        emit("every_premise_vs_two", every.problems / comparison.timings[0].problems, **comparison.setting)
        comparison.against("score_vs_cache_reuse", time_cache_reuse(backend, calls), tolerance)
        usual = all(vars(options)[name] == parser.get_default(name) for name in ("model", "device", "dtype"))
        if usual and shutil.which(os.environ.get("LLAMA_SERVER") or "llama-server"):
            comparison.against("score_vs_llama_server", time_llama_server(calls), LLAMA_TOLERANCE_NATS)
        else:
            print(
                "Leaving out llama-server: it needs the default model, and PATH or LLAMA_SERVER.",
                file=sys.stderr,
            )
    print("Timing lm-eval…", file=sys.stderr)
    theirs, size = time_lm_eval(backend, calls, options)
    comparison.against("score_vs_lm_eval", theirs, tolerance, lm_eval_batch_size=size)

    config = backend._model.config
    operations = sum(needed_operations(config, list(map(backend._encoder.encode, call))) for call in calls)
    ours = operations / statistics.median(each.problems for each in comparison.timings)
    peak = statistics.median(comparison.rates)
    rates = {"astray_gflops": round(ours / 1e9, 1), "matmul_gflops": round(peak / 1e9, 1)}
    emit("score_vs_matmul", ours / peak, **rates, **comparison.setting)


if __name__ == "__main__":
    main()
