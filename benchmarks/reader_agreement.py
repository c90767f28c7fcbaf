"""How often the reader agrees, step by step, with a separate model-labelled reading of real replies.

Steps are aligned by their longest common subsequence. A step that only one side has counts as a disagreement.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import astray

LABELLED = Path(__file__).parents[1] / "tests" / "reading" / "labelled_replies.jsonl"


def common(ours: list, theirs: list) -> int:
    row = [0] * (len(theirs) + 1)
    for one in ours:
        above = row.copy()
        for place, other in enumerate(theirs, 1):
            row[place] = above[place - 1] + 1 if one == other else max(above[place], row[place - 1])
    return row[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=LABELLED)
    parser.add_argument("--show", action="store_true", help="print each reply on which the two differ")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.file.read_text().splitlines()]
    totals = defaultdict(lambda: {"replies": 0, "steps": 0, "agreed": 0})
    for row, grade in zip(rows, astray.grade(arguments.file), strict=True):
        ours, theirs = [step["premise"] for step in grade["steps"]], row["steps"]
        for name in (row["model"], "all"):
            totals[name]["replies"] += 1
            totals[name]["steps"] += max(len(ours), len(theirs))
            totals[name]["agreed"] += common(ours, theirs)
        if arguments.show and ours != theirs:
            print(f"Line {grade['line']}: reader {ours}, label {theirs}\n{row['problem']}\n{row['output']}\n")
    for name, total in totals.items():
        print(json.dumps({"name": name, "share": round(total["agreed"] / total["steps"], 4), **total}))


if __name__ == "__main__":
    main()
