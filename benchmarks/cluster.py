"""The rate of eight local Dask workers over that of one, with a simulated model that waits. Prints a JSON line.

Each side is the real command, `astray run stepwise --workers N`, on the same problems, and its folder is
watched from outside. Timed: from the writing of run.json, when one worker is ready and nothing has been
asked, to the last saved result. That takes in dealing out, asking, gathering and saving, workers that are
late to join, and those idle at the end. Not timed: starting Python, the scheduler and the first worker,
and the report. `whole_command_ratio` takes those in too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POLL_SECONDS = 0.02


def timed(workers: int, problems: int, wait: float, folder: Path) -> tuple[float, float]:
    """Problems a second, and the seconds of the whole command."""
    words = f"run stepwise --model sim:horizon=2,wait={wait} -n {problems} --workers {workers}".split()
    results, started = folder / "results.jsonl", time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "astray", *words, "--out", str(folder)], stdout=subprocess.DEVNULL
    )
    first_seen: dict[int, float] = {}  # For each size of the results.
    while process.poll() is None:
        if (folder / "run.json").exists():
            first_seen.setdefault(results.stat().st_size if results.exists() else 0, time.perf_counter())
        time.sleep(POLL_SECONDS)
    if process.returncode:
        sys.exit(f"The run with {workers} workers failed.")
    return problems / (first_seen[max(first_seen)] - first_seen[0]), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=320, help="problems, each of 12 requests")
    parser.add_argument("--wait", type=float, default=0.02, help="seconds for each request")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        one, eight = (timed(count, given.n, given.wait, Path(scratch, str(count))) for count in (1, 8))
    figures = {
        "ratio": eight[0] / one[0],
        "one_problems_a_second": one[0],
        "eight_problems_a_second": eight[0],
        "whole_command_ratio": one[1] / eight[1],
    }
    print(json.dumps({"name": "eight_workers_vs_one"} | {k: round(v, 2) for k, v in figures.items()}))


if __name__ == "__main__":
    main()
