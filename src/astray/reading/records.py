"""These records hold what the reader finds in a reply."""

import math
from typing import Literal, NamedTuple

from astray.task.problem import Answer

Status = Literal["ok", "truncated", "empty", "unreadable"]


class Step(NamedTuple):
    """This is one step of a solution."""

    premise: int | None
    """This is None if the step uses a premise that the problem does not have."""
    distance: int
    """This is the number of steps that are left after it."""
    slip: bool = False
    """This says whether its arithmetic is wrong. That has no bearing on which premise it chose."""


class Reading(NamedTuple):
    """This is the reading of a whole solution. A field that needs a graph or a known distractor is None without one."""

    status: Status
    answer: Answer | None = None
    steps: tuple[Step, ...] = ()
    distracted: bool | None = None
    """This says whether a step used a premise off the minimal solution. It is None if the steps cannot be followed."""
    mentioned: bool | None = None
    """This says whether such a premise is named at all: the paper's count."""
    minimal: bool | None = None
    wrong_turn: int | None = None
    """This is the place in `steps` of the first step that is off the minimal solution or invented."""
    came_back: bool | None = None
    """This says whether it reached the goal after a wrong turn. It is None without a wrong turn."""
    calculated: bool | None = None
    """For a word problem with a known distractor, this says whether the reply shows any calculation."""


class NextStep(NamedTuple):
    """This is the reading of the one step that follows the forced ones."""

    status: Status
    premise: int | None = None
    """This is None if there is no step, or if the step is invented."""


def is_correct(reading: Reading, right_answer: Answer | None) -> bool | None:
    """Return whether the answer is right. The result is None, not False, if either answer is missing."""
    if reading.answer is None or right_answer is None:
        return None
    if isinstance(reading.answer, str) or isinstance(right_answer, str):
        return reading.answer == right_answer
    return math.isclose(reading.answer, right_answer, rel_tol=1e-12, abs_tol=1e-6)
