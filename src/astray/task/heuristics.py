"""Surface cues. Each turns a problem into its twin by marking the distractors of some forks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from astray.task.draw import Draw
from astray.task.names import relatives_of
from astray.task.problem import Fork, Problem

BASE = "base"


@dataclass(frozen=True)
class Heuristic:
    apply: Callable[[Problem, Sequence[Fork], Draw], Problem]
    repels: bool = False
    """Whether a model that follows the cue avoids the marked premise."""


def _distractors(forks: Sequence[Fork]) -> list[int]:
    return [index for fork in forks for index in fork.distractors]


def _as_relatives(problem: Problem, forks: Sequence[Fork], name: str, draw: Draw) -> Problem:
    subjects = [problem.premises[index].subject for index in _distractors(forks)]
    return problem.renamed(dict(zip(subjects, relatives_of(name, len(subjects), draw), strict=True)))


def overlap(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is about a relative of the goal."""
    return _as_relatives(problem, forks, problem.goal, draw)


def position(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor moves to a random place ahead of both the right premise and its old place."""
    places: list[float] = list(range(len(problem.premises)))
    for fork in forks:
        for index in fork.distractors:
            places[index] = draw.fraction() * min(index, fork.right) - 1
    order = sorted(range(len(places)), key=places.__getitem__)
    return problem._replace(premises=tuple(problem.premises[index] for index in order))


def negative(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is a denial."""
    premises = list(problem.premises)
    for index in _distractors(forks):
        premises[index] = premises[index]._replace(negated=True)
    return problem._replace(premises=tuple(premises))


HEURISTICS: dict[str, Heuristic] = {
    "overlap": Heuristic(overlap),
    "position": Heuristic(position),
    "negative": Heuristic(negative, repels=True),
}
