"""How a local run's time and memory grow with ten times the problems.

The model is a small random one, so that any cost which grows faster than the run is not hidden by it.
Time is the whole command's, less that of a run of five problems: starting, the examples and the report.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scale import timed

SMALLEST, PROBLEMS = 5, 40


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        # In a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, Path(__file__).with_name("random_model.py"), "3M", model], check=True)
        fixed, small, large = (
            timed("run", "stepwise", "--model", f"hf:{model}", "-n", n, "--out", Path(scratch, str(n)))
            for n in (SMALLEST, SMALLEST + PROBLEMS, SMALLEST + 10 * PROBLEMS)
        )
    runs = {"fixed": fixed, "small": small, "large": large}
    seconds = (large["seconds"] - fixed["seconds"]) / (small["seconds"] - fixed["seconds"])
    print(json.dumps({"name": "time_of_ten_times_the_problems", "ratio": round(seconds, 2), **runs}))
    memory = large["peak_mb"] / small["peak_mb"]
    print(json.dumps({"name": "memory_of_ten_times_the_problems", "ratio": round(memory, 2)}))


if __name__ == "__main__":
    main()
