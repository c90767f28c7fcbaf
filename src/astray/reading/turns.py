"""Where in a reply the wrong turn is: the line with which the reader first sees it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from astray.reading.commitment import read_commitment
from astray.reading.solutions import read_solution
from astray.task.problem import Problem
from astray.task.words import WordProblem


def line_of_wrong_turn(reply: str, problem: Problem | WordProblem) -> int | None:
    """Return the line of a whole solution in which the wrong turn first shows, counted from 0."""

    def turn(start: str) -> object:
        reading = read_solution(start, "stop", problem)
        return (
            reading.distracted if reading.wrong_turn is None else [reading.steps[reading.wrong_turn].premise]
        )

    return _line_that_shows(reply, turn)


def line_of_pick(reply: str, problem: Problem, history: Sequence[int], *, skip_repeats: bool) -> int | None:
    """Return the line of the step that a reply at a fork commits to, from 0."""

    def pick(start: str) -> object:
        found = read_commitment(start, "stop", problem, history, skip_repeats=skip_repeats)
        return found.step.status == "ok" and (found.step, found.place)

    return _line_that_shows(reply, pick)


def _line_that_shows(reply: str, read: Callable[[str], object]) -> int | None:
    lines, whole = reply.split("\n"), read(reply)
    if not whole:
        return None
    return bisect_left(
        range(len(lines) - 1), True, key=lambda at: read("\n".join(lines[: at + 1]) + "\n") == whole
    )
