"""These are the surface cues. Each turns a problem into its twin by marking one side of some forks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from astray.task.domain import Domain
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.problem import Fork, Problem

BASE, OVERLAP = "base", "overlap"
DIRECT = "base:direct"
"""Under this condition a problem has no cue, and the model is asked which subject is needed, and not for a step."""
TOGETHER = "cues:together"
"""A report counts all trials that carry several cues under this name."""
_RIGHT, _AND = ":right", "+"

CueFunction = Callable[[Problem, Sequence[Fork], Draw], Problem]


@dataclass(frozen=True)
class Heuristic:
    """A heuristic is a shortcut that a model may take. `apply` adds the cue that it follows to a problem."""

    apply: CueFunction
    repels: bool = False
    """Whether a model that follows the cue avoids the marked premise."""
    needs: str = ""
    """This field of a domain gives the cue its words."""

    def suits(self, domain: Domain) -> bool:
        return not self.needs or bool(getattr(domain, self.needs))


def _distractors(forks: Sequence[Fork]) -> list[int]:
    return list(dict.fromkeys(index for fork in forks for index in fork.distractors))


def _rivals(index: int, forks: Sequence[Fork]) -> list[int]:
    return [fork.right for fork in forks if index in fork.distractors]


def _as_relatives(problem: Problem, forks: Sequence[Fork], name: str, draw: Draw) -> Problem:
    subjects = [problem.premises[index].subject for index in _distractors(forks)]
    relatives = topic_named(problem.topic).relatives_of(name, len(subjects), draw)
    return problem.renamed(dict(zip(subjects, relatives, strict=True)))


def _moved(problem: Problem, places: dict[int, float]) -> Problem:
    """Return the problem with some premises at new places, which may lie between two old ones."""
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
    bounds = {index: min(index, *_rivals(index, forks)) for index in _distractors(forks)}
    return _moved(problem, {index: draw.fraction() * bound - 1 for index, bound in bounds.items()})


def recency(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor moves to a random place behind both the right premise and its old place."""
    end = len(problem.premises)
    bounds = {index: max(index, *_rivals(index, forks)) + 1 for index in _distractors(forks)}
    return _moved(problem, {index: end - draw.fraction() * (end - bound) for index, bound in bounds.items()})


def negative(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor is a denial."""
    premises = list(problem.premises)
    for index in _distractors(forks):
        premises[index] = premises[index]._replace(negated=True)
    return Problem(tuple(premises), problem.goal, problem.topic)


def negation(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Each distractor ends in a negated aside. It stays true and usable, so avoiding it is a shortcut."""
    marked = _distractors(forks)
    premises = [p._replace(wording=~p.wording) if i in marked else p for i, p in enumerate(problem.premises)]
    return problem._replace(premises=tuple(premises))


HEURISTICS: dict[str, Heuristic] = {
    OVERLAP: Heuristic(overlap, needs="relatives"),
    "position": Heuristic(position),
    "negative": Heuristic(negative, repels=True, needs="denials"),
    "placebo": Heuristic(placebo, needs="relatives"),
    "recency": Heuristic(recency),
    "negation": Heuristic(negation, repels=True, needs="aside"),
}


def on_the_right(cue: str) -> str:
    """Return the condition in which this cue marks the right premise."""
    return cue + _RIGHT


def cue_of(condition: str) -> str:
    """Return a condition's cue, whichever side it marks."""
    return condition.removesuffix(_RIGHT)


def cues_in(conditions: Sequence[str]) -> list[str]:
    """Return the conditions that put a cue on the distractors."""
    return [name for name in conditions if name != BASE and name == cue_of(name)]


def combined(conditions: Iterable[str]) -> str:
    """Return the condition that has all of these at once, such as `overlap+position:right`."""
    return _AND.join(conditions)


def parts_of(condition: str) -> list[str]:
    """Return the conditions that a combined one is made of. Any other condition is its own only part."""
    return condition.split(_AND)


@cache
def side_of(condition: str, cue: str) -> str | None:
    """Return the part of a condition that places this cue, or None if the condition lacks the cue."""
    return next((part for part in parts_of(condition) if cue_of(part) == cue), None)


def twin_of(problem: Problem, condition: str, forks: Sequence[Fork], draw: Draw) -> Problem:
    """Return the problem under a condition."""
    if condition == BASE:
        return problem
    if condition != cue_of(condition):
        # To mark a right premise, the cue gets a fork against each distractor, with the roles swapped.
        forks = [Fork(one.distance, other, (one.right,)) for one in forks for other in one.distractors]
    return topic_named(problem.topic).arranged(HEURISTICS[cue_of(condition)].apply(problem, forks, draw))


def repelling(conditions: Sequence[str]) -> list[str]:
    """Return the conditions whose cue pushes a model away from the distractor."""
    return [name for name in conditions if name in HEURISTICS and HEURISTICS[name].repels]
