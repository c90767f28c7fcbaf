"""The words around a problem."""

from collections.abc import Iterable

from astray.task import text
from astray.task.problem import Fork, Problem

INSTRUCTION = (
    "Work out the answer from the context in as few steps as you can. "
    "Write one step a line: a value that you know, the premise that uses it, and the result."
)


def posed(problem: Problem) -> str:
    return f"{text.render(problem)}\nAnswer:"


def worked(problems: Iterable[Problem]) -> str:
    return "\n\n".join(
        "\n".join([posed(problem), *text.solution_lines(problem), text.final_line(problem.answer())])
        for problem in problems
    )


def preamble(examples: str) -> str:
    """All that comes before the problem."""
    return "".join(f"{part}\n\n" for part in (INSTRUCTION, examples) if part)


def forced(problem: Problem, fork: Fork) -> tuple[str, str]:
    """The right steps before the fork, each ending its line, and the next step's opening clause."""
    done = problem.solution()[: -fork.distance]
    known = problem.facts(done)
    lines = [text.step_line(problem.premises[step], known, problem.topic) + "\n" for step in done[1:]]
    last = problem.premises[done[-1]].subject
    return "".join(lines), text.opening(last, known[last], problem.topic)
