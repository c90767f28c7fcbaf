"""Surface cues. Each turns a problem into its twin by marking the distractors of some forks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from astray.task.draw import Draw
from astray.task.names import relatives_of
from astray.task.problem import Fork, Problem

BASE = "base"

Cue = Callable[[Problem, Sequence[Fork], Draw], Problem]


@dataclass(frozen=True)
class Heuristic:
    apply: Cue
    repels: bool = False
    """Whether a model that follows the cue avoids the marked premise."""


def _distractors(forks: Sequence[Fork]) -> list[int]:
    return [index for fork in forks for index in fork.distractors]


def _as_relatives(problem: Problem, forks: Sequence[Fork], name: str, draw: Draw) -> Problem:
    subjects = [problem.premises[index].subject for index in _distractors(forks)]
    return problem.renamed(dict(zip(subjects, relatives_of(name, len(subjects), draw), strict=True)))


def _moved(problem: Problem, places: dict[int, float]) -> Problem:
    order = sorted(range(len(problem.premises)), key=lambda index: places.get(index, index))
    return Problem(tuple([problem.premises[index] for index in order]), problem.goal, problem.topic)


def overlap(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is about a relative of the goal."""
    return _as_relatives(problem, forks, problem.goal, draw)


def placebo(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is about a relative of someone who is not in the problem, and so has no tie to the goal."""
    # The first distractor's own name is free, because it is being renamed.
    return _as_relatives(problem, forks, problem.premises[_distractors(forks)[0]].subject, draw)


def position(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor moves to a random place ahead of both the right premise and its old place."""
    bounds = {index: min(index, fork.right) for fork in forks for index in fork.distractors}
    return _moved(problem, {index: draw.fraction() * bound - 1 for index, bound in bounds.items()})


def recency(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor moves to a random place behind both the right premise and its old place."""
    end = len(problem.premises)
    bounds = {index: max(index, fork.right) + 1 for fork in forks for index in fork.distractors}
    return _moved(problem, {index: end - draw.fraction() * (end - bound) for index, bound in bounds.items()})


def negative(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is a denial."""
    premises = list(problem.premises)
    for index in _distractors(forks):
        premises[index] = premises[index]._replace(negated=True)
    return Problem(tuple(premises), problem.goal, problem.topic)


HEURISTICS: dict[str, Heuristic] = {
    "overlap": Heuristic(overlap),
    "position": Heuristic(position),
    "negative": Heuristic(negative, repels=True),
    "placebo": Heuristic(placebo),
    "recency": Heuristic(recency),
}


def twin_of(problem: Problem, condition: str, forks: Sequence[Fork], draw: Draw) -> Problem:
    return problem if condition == BASE else HEURISTICS[condition].apply(problem, forks, draw)


def repelling(conditions: Sequence[str]) -> list[str]:
    return [name for name in conditions if name in HEURISTICS and HEURISTICS[name].repels]
