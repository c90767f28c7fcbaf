"""How often the reader agrees with model-written, model-labelled replies on the pick and on the work before it."""

import argparse
import json
from collections import Counter
from pathlib import Path

from astray.experiments.observing import observe
from astray.experiments.trials import Reply
from astray.task.text import parse

LABELLED = Path(__file__).parents[1] / "tests" / "reading" / "further_commitments.jsonl"


def reading_of(row: dict) -> dict:
    """The reading of a reply at its problem's first fork."""
    problem = parse(row["problem"])
    [fork] = problem.forks([len(problem.solution()) - 1])
    reply = Reply(
        id="",
        condition="base",
        distance=fork.distance,
        right=fork.right,
        distractors=list(fork.distractors),
        text=row["reply"],
        finish_reason="stop",
    )
    seen = observe(0, reply, "ask", lambda: problem)
    return {"pick": seen.outcome, "searched_visibly": bool(seen.thought and seen.thought.in_reply)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=LABELLED)
    parser.add_argument("--show", action="store_true", help="print each reading on which the two differ")
    arguments = parser.parse_args()
    totals = {name: Counter(agreed=0, unreadable=0, misread=0) for name in ("pick", "searched_visibly")}
    for line, row in enumerate(map(json.loads, arguments.file.read_text(encoding="utf-8").splitlines()), 1):
        for name, ours in reading_of(row).items():
            if ours == row[name]:
                totals[name]["agreed"] += 1
                continue
            totals[name]["unreadable" if ours == "unreadable" else "misread"] += 1
            if arguments.show:
                print(f"Line {line}, {name}: reader {ours}, label {row[name]}: {row['reply']!r}")
    for name, total in totals.items():
        print(json.dumps({"name": name, **total}))


if __name__ == "__main__":
    main()
