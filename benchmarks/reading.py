"""Time the reader on 1 MB replies, and `astray grade` on many rows. Prints one JSON line each."""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from astray.experiments.base import Arm
from astray.reading.solutions import read_next, read_solution
from astray.task import text
from astray.task.problem import Problem, WordProblem

SIZE = 1_000_000
ARM = Arm(experiment="stepwise", n=1)
WORDS = WordProblem(("Bo has 3 figs.", "Bo's son has 81 figs."), "How many figs has Bo?", 3, 1, ("81",))


def solution(problem: Problem) -> str:
    return "\n".join(text.solution_lines(problem))


def filled(pieces: Iterable[str]) -> str:
    parts, size = [], 0
    for piece in pieces:
        parts.append(piece)
        size += len(piece)
        if size >= SIZE:
            break
    return "".join(parts)[:SIZE]


def replies(problem: Problem) -> dict[str, str]:
    first, second = (problem.premises[step].subject for step in problem.solution()[:2])
    repeated = {
        "looping_solution": solution(problem) + "\n",
        "restated_context": " ".join(text.sentences(problem.premises, problem.topic)) + " ",
        "prose": "Let me think about this again, since it is not clear. ",
        "digits": "9",
        "thousands": "1,000",
        "spaces": " ",
        "blank_lines": "\n",
        "one_sum": "1+",
        "equals": "1=",
        "commas": "1, ",
        "names": f"{first} ",
        "one_sentence": f"{second} has 2 more apples than {first} and ",
        "think_tags": "<think></think>",
        "answer_marks": "the answer is ",
        "headings": f"Question: {problem.goal}?\n",
        "braces": "\\boxed{",
        "distractor_number": "81 and ",
    }
    numbered = {
        "new_numbers": "{first} has {n} apples, and {second} has {n} more apples than {first}. So, 7.\n",
        "new_people": "Q{n} has {n} apples. {second} has {n}+{n}=3.\n",
        "bare_sums": "{n}+2=7\n",
    }
    return {name: filled(itertools.repeat(piece)) for name, piece in repeated.items()} | {
        name: filled(piece.format(n=n, first=first, second=second) for n in itertools.count())
        for name, piece in numbered.items()
    }


def time_replies() -> None:
    problem = ARM.twins(0)[0].problem
    for name, reply in replies(problem).items():
        times = [time.process_time()]
        read_solution(reply, None, problem)
        times.append(time.process_time())
        read_solution(reply, None, WORDS)
        times.append(time.process_time())
        read_next(reply, "length", problem, problem.solution()[:2], skip_repeats=True)
        times.append(time.process_time())
        seconds = [round(end - start, 3) for start, end in itertools.pairwise(times)]
        kinds = dict(zip(("graph", "words", "next_step"), seconds, strict=True))
        print(json.dumps({"name": f"read_1mb_{name}", "cpu_seconds": max(seconds), **kinds}), flush=True)


def time_grade(rows: int) -> None:
    problems = (twin.problem for index in itertools.count() for twin in ARM.twins(index))
    with tempfile.TemporaryDirectory() as folder:
        path, graded = Path(folder, "rows.jsonl"), Path(folder, "graded.jsonl")
        with path.open("w") as file:
            for problem in itertools.islice(problems, rows):
                print(json.dumps({"problem": text.render(problem), "output": solution(problem)}), file=file)
        start = time.perf_counter()
        with graded.open("w") as file:
            subprocess.run([sys.executable, "-m", "astray", "grade", path, "--json"], stdout=file, check=True)
        seconds = time.perf_counter() - start
        with graded.open() as file:
            assert sum(json.loads(line)["minimal"] for line in file) == rows
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        # macOS counts bytes, and Linux kilobytes.
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        sizes = {
            "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
            "file_mb": round(path.stat().st_size / 1e6),
            "peak_mb": round(peak / 1e6),
        }
    print(json.dumps({"name": "grade", "rows": rows, "seconds": round(seconds, 1), **sizes}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="rows to grade; 0 leaves that out")
    # Grading goes first: a child's peak memory starts from its parent's.
    if rows := parser.parse_args().rows:
        time_grade(rows)
    time_replies()
