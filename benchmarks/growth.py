"""How a local run's time and memory grow with ten times the problems.

The model is a small random one, so that any cost which grows faster than the run is not hidden by it.
Time runs from the writing of run.json to the last result. Memory is the peak of the whole command.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scale import timed

PROBLEMS = 30


def measured(model: Path, problems: int, folder: Path) -> dict[str, float]:
    whole = timed("run", "stepwise", "--model", f"hf:{model}", "-n", problems, "--out", folder)
    first, last = ((folder / name).stat().st_mtime for name in ("run.json", "results.jsonl"))
    return {
        "seconds": round(last - first, 2),
        "command_seconds": whole["seconds"],
        "peak_mb": whole["peak_mb"],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        # In a process of its own, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, Path(__file__).with_name("random_model.py"), "3M", model], check=True)
        small, large = (measured(model, n, Path(scratch, str(n))) for n in (PROBLEMS, 10 * PROBLEMS))
    runs, seconds = {"small": small, "large": large}, large["seconds"] / small["seconds"]
    print(json.dumps({"name": "time_of_ten_times_the_problems", "ratio": round(seconds, 2), **runs}))
    memory = large["peak_mb"] / small["peak_mb"]
    print(json.dumps({"name": "memory_of_ten_times_the_problems", "ratio": round(memory, 2)}))


if __name__ == "__main__":
    main()
