"""From the reading of a free solution to what it shows."""

from typing import Any

from astray.observations import WHOLE, Outcome, SolutionObservation
from astray.reading.records import Reading, is_correct
from astray.task.problem import Answer, Problem
from astray.task.words import WordProblem


def observe_solution(
    index: int,
    name: str | None,
    condition: str,
    problem: Problem | WordProblem,
    answer: Answer | None,
    reading: Reading,
) -> SolutionObservation:
    """Return what the reading of a whole solution shows."""
    has_graph = isinstance(problem, Problem)
    start = problem.distance() if isinstance(problem, Problem) else 0
    # The steps before a cut are real choices, though the solution as a whole has no outcome.
    turns, picks = _turns(reading, start), tuple(step.premise for step in reading.steps)
    if reading.status != "ok":
        return SolutionObservation(
            index, condition, WHOLE, reading.status, turns, start, id=name, picks=picks
        )
    outcome: Outcome
    if reading.distracted:
        outcome = "distractor"
    elif has_graph:
        outcome = "right" if reading.distracted is False and reading.wrong_turn is None else "other"
    else:
        outcome = "right" if reading.calculated else "other"
    measures = {
        "mentioned": reading.mentioned,
        "accuracy": is_correct(reading, answer),
        "minimal": reading.minimal,
        "came_back": reading.came_back,
        "invented": None in picks if has_graph else None,
        "slipped": any(step.slip for step in reading.steps) if has_graph else None,
    }
    known: dict[str, Any] = {name: float(value) for name, value in measures.items() if value is not None}
    return SolutionObservation(
        index, condition, WHOLE, outcome, turns, start, **known, id=name, picks=picks, answer=reading.answer
    )


def _turns(reading: Reading, start: int) -> tuple[Outcome, ...]:
    """Return the outcome at each distance, from the start up to the first wrong turn."""
    before = reading.steps[: reading.wrong_turn]
    left = before[-1].distance if before else start
    turns: list[Outcome] = ["right"] * (start - left)
    if reading.wrong_turn is not None and left:
        turns.append("other" if reading.steps[reading.wrong_turn].premise is None else "distractor")
    return tuple(turns)
