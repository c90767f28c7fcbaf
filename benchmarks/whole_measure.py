"""What a whole default `measure` costs, side by side with another version of astray.

    git archive 5897303 | tar -x -C earlier
    python benchmarks/whole_measure.py --against earlier/src

Each run is the real command in a process of its own, with start-up and the page. Prints JSON Lines.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

MODELS = (
    "ref:planner",
    "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    "sim:horizon=200,slope=4,heuristic=overlap",
)
OWN_SOURCE = Path(__file__).parents[1] / "src"
_TOKENS = re.compile(r"([\d,]+) tokens went through the model")


def measured(model: str, source: Path, seed: int) -> dict:
    with TemporaryDirectory() as scratch:
        run, answer, notes = (Path(scratch, name) for name in ("run", "answer.json", "notes.txt"))
        command = [sys.executable, "-m", "astray", "measure", "--model", model, "--seed", str(seed)]
        with answer.open("w") as out, notes.open("w") as errors:
            started = time.perf_counter()
            process = subprocess.Popen(
                [*command, "--json", "--out", str(run)],
                stdout=out,
                stderr=errors,
                env=os.environ | {"PYTHONPATH": str(source.resolve())},
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        if status:
            sys.exit(notes.read_text())
        report, tokens = json.loads(answer.read_text()), _TOKENS.search(notes.read_text())
        return {
            "requests": sum(cell["n"] for cell in report["cells"]),
            "tokens": tokens and int(tokens[1].replace(",", "")),
            "seconds": round(seconds, 1),
            "memory_mb": round(usage.ru_maxrss * 1024 / 1e6),
            "folder_mb": round(sum(one.stat().st_size for one in run.rglob("*") if one.is_file()) / 1e6, 1),
            "horizon": report["horizons"][0]["fitted"],
            "verdicts": {trend["condition"]: trend["verdict"] for trend in report["trends"]},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", type=Path, help="the src folder of the other version")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sources = {"this": OWN_SOURCE} | ({"other": arguments.against} if arguments.against else {})
    for model in arguments.models:
        for version, source in sources.items():
            row = measured(model, source, arguments.seed)
            print(json.dumps({"model": model, "version": version, **row}), flush=True)


if __name__ == "__main__":
    main()
