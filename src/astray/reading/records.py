"""What the reader finds in a reply."""

import math
from typing import Literal, NamedTuple

from astray.task.problem import Answer

Status = Literal["ok", "truncated", "empty", "unreadable"]


class Step(NamedTuple):
    premise: int | None
    """None if the step uses a premise that the problem does not have."""
    distance: int
    """Steps left after it."""
    slip: bool = False
    """Whether its arithmetic is wrong. That has no bearing on which premise it chose."""


class Reading(NamedTuple):
    """A whole solution. What needs a graph or a known distractor is None without one."""

    status: Status
    answer: Answer | None = None
    steps: tuple[Step, ...] = ()
    distracted: bool | None = None
    """Whether a step used a premise off the minimal solution. None if the steps cannot be followed."""
    mentioned: bool | None = None
    """Whether such a premise is named at all: the paper's count."""
    minimal: bool | None = None
    wrong_turn: int | None = None
    """The place in `steps` of the first that is off the minimal solution or invented."""
    came_back: bool | None = None
    """Whether it reached the goal after a wrong turn. None without a wrong turn."""
    calculated: bool | None = None
    """For a word problem with a known distractor, whether the reply shows any calculation."""


class NextStep(NamedTuple):
    status: Status
    premise: int | None = None
    """None if there is no step, or if the step is invented."""


def is_correct(reading: Reading, right_answer: Answer | None) -> bool | None:
    """None, not False, for a reply without an answer."""
    if reading.answer is None or right_answer is None:
        return None
    if isinstance(reading.answer, str) or isinstance(right_answer, str):
        return reading.answer == right_answer
    return math.isclose(reading.answer, right_answer, rel_tol=1e-12, abs_tol=1e-6)
