"""From the reading of a free solution to what it shows."""

import math
from typing import NamedTuple

from astray.experiments.observations import Observation, Outcome
from astray.reading.outputs import is_correct
from astray.reading.records import Reading
from astray.task.problem import Problem
from astray.task.words import WordProblem

WHOLE = 0
"""Stands for the distance of an observation that is about a whole solution."""


class Solved(NamedTuple):
    """Measures are 1, 0, or NaN where the reply or the problem cannot show them."""

    problem: int
    condition: str
    distance: int
    outcome: Outcome
    """`distractor` if a step used one, `right` if only needed premises were used, `other` if none is known to be."""
    turns: tuple[Outcome, ...] = ()
    """The step taken at each distance, from the start up to the first wrong turn."""
    start: int = 0
    """The distance before the first step."""
    mentioned: float = math.nan
    accuracy: float = math.nan
    minimal: float = math.nan
    came_back: float = math.nan
    invented: float = math.nan
    slipped: float = math.nan

    def at_each_distance(self) -> list[Observation]:
        return [
            Observation(self.problem, self.condition, self.start - done, turn)
            for done, turn in enumerate(self.turns)
        ]


def observe_solution(
    index: int, condition: str, problem: Problem | WordProblem, answer: float | None, reading: Reading
) -> Solved:
    graph = isinstance(problem, Problem)
    start = problem.distance() if isinstance(problem, Problem) else 0
    # The steps before a cut are real choices, though the solution as a whole has no outcome.
    turns = _turns(reading, start)
    if reading.status != "ok":
        return Solved(
            index,
            condition,
            WHOLE,
            "truncated" if reading.status == "truncated" else "unreadable",
            turns,
            start,
        )
    followed = any(step.premise is not None for step in reading.steps) if graph else bool(reading.calculated)
    measures = {
        "mentioned": reading.mentioned,
        "accuracy": is_correct(reading, answer),
        "minimal": reading.minimal,
        "came_back": reading.came_back,
        "invented": any(step.premise is None for step in reading.steps) if graph else None,
        "slipped": any(step.slip for step in reading.steps) if graph else None,
    }
    outcome: Outcome = "distractor" if reading.distracted else "right" if followed else "other"
    known = {name: float(value) for name, value in measures.items() if value is not None}
    return Solved(index, condition, WHOLE, outcome, turns, start, **known)


def _turns(reading: Reading, start: int) -> tuple[Outcome, ...]:
    before = reading.steps[: reading.wrong_turn]
    left = before[-1].distance if before else start
    turns: list[Outcome] = ["right"] * (start - left)
    if reading.wrong_turn is not None and left:
        turns.append("other" if reading.steps[reading.wrong_turn].premise is None else "distractor")
    return tuple(turns)
