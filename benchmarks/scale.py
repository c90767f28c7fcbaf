"""Times the commands at a large size, each in a process of its own. Prints JSON Lines. Needs 3 GB of disk."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(*arguments: object) -> dict[str, float]:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "astray", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"astray {arguments[0]} failed.")
    return {"seconds": round(time.perf_counter() - started, 2), "peak_mb": round(usage.ru_maxrss / 1024)}


def emit(name: str, *arguments: object) -> None:
    print(json.dumps({"name": name, **timed(*arguments)}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, help="keep the large simulated run here, to use it again")
    kept = parser.parse_args().run
    emit("help", "--help")
    for experiment in ("stepwise", "horizon"):
        emit(f"generate_100000_{experiment}", "generate", experiment, "-n", 100_000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = kept or Path(scratch, "run")
        if not (folder / "report.html").exists():
            timed(
                "run", "horizon", "--model", "sim:horizon=2,heuristic=overlap", "-n", 25_000, "--out", folder
            )
        emit("report_1000000_observations", "report", folder)


if __name__ == "__main__":
    main()
