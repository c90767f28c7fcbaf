"""Reads the search in a model's thinking: which branch of a fork it takes first, and in which direction."""

from typing import NamedTuple

from astray.reading.name_finder import names_of
from astray.reading.names.english import in_own_names
from astray.reading.thinking.branches import branches_of
from astray.reading.thinking.remarks import remarks_in
from astray.reading.thinking.visits import visits_in
from astray.task.domains import topic_named
from astray.task.problem import Fork, Problem


class ThoughtReading(NamedTuple):
    """This says how a thought searches at one fork. None stands for what the text does not show."""

    first_wrong: bool | None = None
    """This says whether the first branch that it works on is a distractor's."""
    backtracked: bool | None = None
    """This says whether it works on a wrong branch, and after that on the right one, before it has the answer."""
    backward: bool | None = None
    """This says whether it starts at the goal and follows references back."""


def read_thinking(thought: str, problem: Problem, fork: Fork) -> ThoughtReading:
    """Read a thought or a provider's summary of one. docs/reader.md gives the rules."""
    if len({premise.subject for premise in problem.premises}) < len(problem.premises) and not problem.counts:
        return ThoughtReading()  # Where routes join, a premise belongs to no one branch.
    branches = branches_of(problem, fork)
    thought = in_own_names(thought.replace("’", "'"), problem)
    if not topic_named(problem.topic).space:
        thought = names_of(problem).spaced(thought)
    visits = list(visits_in(remarks_in(thought, branches), branches))
    if not visits:
        return ThoughtReading()
    wrong = [branches.wrong[visit.subject] for visit in visits]
    return ThoughtReading(wrong[0], any(wrong) and not all(wrong[wrong.index(True) :]), visits[0].backward)
