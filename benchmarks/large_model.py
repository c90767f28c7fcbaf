"""Measure the start-up, memory and speed of one model on the CPU, with each variant in a process of its own.

`default` holds the weights as a run does, and `float32` converts them whole. Start-up is all that comes before
the first problem of a `stepwise` run: imports, loading and the self-check. Then forks of one problem are scored
without worked examples, which would take a large model minutes. Seconds are the processor's, summed over
threads, and memory is the peak resident size.

The machine's matmul rate is taken just after the scoring, so drift can give a share of over 100%.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

VARIANTS = ("default", "float32")


def measure(variant: str, options: argparse.Namespace) -> dict[str, object]:
    from workload import problems, two_candidates

    from astray.models.hf import open_hf

    [trials] = problems(1)
    prepared = [trial.score_request() for trial in trials]
    forks = [two_candidates(trial) for trial in trials[: len(trials) // 4 * options.twins]]
    scored = [each._replace(prompt=each.prompt._replace(shared="")) for each in forks]
    if variant == "float32":
        from astray.models.hf import memory

        memory.COMPACT_FROM_BYTES = 1 << 60
    backend = open_hf(options.model, device="cpu", dtype=options.dtype)
    backend.prepare(prepared)
    start_up = time.process_time()

    from arithmetic import matmul_rate, needed_operations

    # The chat template's opening is cached in a run, and may be long.
    with backend._running():
        backend._scorer.opening(backend._encoder.encode(scored[0]).opening)
    start = time.process_time()
    scores = [score for row in backend.score(scored) for score in row]
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rate = needed_operations(backend._config, list(map(backend._encoder.encode, scored))) / seconds
    best = matmul_rate("cpu", options.dtype, time.process_time)
    return {
        "start_up_seconds": round(start_up, 1),
        "peak_gb": round(peak / 1e9, 2),
        "scoring_seconds": round(seconds, 2),
        "gflops": round(rate / 1e9, 1),
        "matmul_gflops": round(best / 1e9, 1),
        "share_of_matmul": round(rate / best, 2),
        "scoring_path": backend.details["scoring_path"],
        "scores": scores,
    }


def in_own_process(variant: str) -> dict:
    command = [sys.executable, __file__, *sys.argv[1:], "--only", variant]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"The variant {variant} failed. Whole float32 weights need 6 bytes a parameter to load.")
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B", help="hub id or folder")
    parser.add_argument("--dtype", default="float32", choices=("float32", "bfloat16"))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, help="default: all that apply")
    parser.add_argument(
        "--twins", type=int, default=2, choices=range(1, 5), help="each has 3 forks (default: 2)"
    )
    parser.add_argument("--only", choices=VARIANTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only, options)))
        return
    # Only float32 has two ways to hold the weights.
    variants = options.variants or (VARIANTS if options.dtype == "float32" else ["default"])

    first = None
    for variant in variants:
        print(f"Measuring {variant}…", file=sys.stderr)
        found = in_own_process(variant)
        scores = found.pop("scores")
        if first:
            found[f"nats_from_{variants[0]}"] = max(abs(a - b) for a, b in zip(first, scores, strict=True))
        first = first or scores
        print(
            json.dumps({"name": variant, **found, "model": options.model, "dtype": options.dtype}), flush=True
        )


if __name__ == "__main__":
    main()
