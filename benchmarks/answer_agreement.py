"""How often the reader finds the answer of a reply that declares none.

By default the replies are model-written and model-labelled. With --gsm8k they are real model solutions, each without
its last line, which declares the answer that is expected.
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from astray.reading.solutions import read_solution
from astray.task.problem import WordProblem

LABELLED = Path(__file__).parents[1] / "tests" / "reading" / "fresh_answers.jsonl"


def rows_of(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def undeclared_solutions(path: Path) -> Iterator[dict]:
    for row in rows_of(path):
        for model in row.keys() - {"question", "ground_truth"}:
            work, _, declared = row[model]["solution"].rpartition("\nA:")
            try:
                answer = float(declared.replace(",", ""))
            except ValueError:
                continue
            yield {"problem": row["question"], "output": work, "expect": answer}


def outcome_of(found: float | None, expected: float | None) -> str:
    if found is None:
        return "right" if expected is None else "unreadable"
    return "right" if expected is not None and math.isclose(found, expected, abs_tol=1e-6) else "misread"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gsm8k", type=Path, help="GSM8K's example_model_solutions.jsonl")
    parser.add_argument("--show", action="store_true", help="print each reply that is not read right")
    arguments = parser.parse_args()
    counts = Counter()
    for case in undeclared_solutions(arguments.gsm8k) if arguments.gsm8k else rows_of(LABELLED):
        found = read_solution(case["output"], None, WordProblem((), case["problem"], None)).answer
        outcome = outcome_of(found, case["expect"])
        counts[outcome] += 1
        if arguments.show and outcome != "right":
            print(f"Read {found}, expected {case['expect']}: {case['output']}\n")
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
