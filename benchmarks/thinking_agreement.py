"""How often the reader of thinking agrees with a model-labelled reading of real thoughts.

The reader may agree with a label, say unknown, say the opposite, or claim what the label leaves unknown.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from astray.models.thinking import thinking_in
from astray.reading.thinking import ThoughtReading, read_thinking
from astray.task.text import parse

LABELLED = Path(__file__).parents[1] / "tests" / "reading" / "labelled_thoughts.jsonl"


def verdict(ours: bool | None, label: bool | None) -> str:
    if ours == label:
        return "agreed"
    return "unknown" if ours is None else "claimed" if label is None else "opposite"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=LABELLED)
    parser.add_argument("--show", action="store_true", help="print each reading on which the two differ")
    arguments = parser.parse_args()
    totals = {name: Counter(agreed=0, unknown=0, opposite=0, claimed=0) for name in ThoughtReading._fields}
    for line, row in enumerate(map(json.loads, arguments.file.read_text(encoding="utf-8").splitlines()), 1):
        problem = parse(row["problem"])
        [fork] = problem.forks([row["distance"]])
        for name, ours in read_thinking(thinking_in(row["reply"]), problem, fork)._asdict().items():
            totals[name][verdict(ours, row[name])] += 1
            if arguments.show and ours != row[name]:
                print(f"Line {line}, {name}: reader {ours}, label {row[name]}: {row['quotes'][name]}")
    for name, total in totals.items():
        print(json.dumps({"name": name, **total}))


if __name__ == "__main__":
    main()
