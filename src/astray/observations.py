"""What one trial shows. A measure that the protocol, the problem or the reply does not give is NaN."""

import math
from typing import Literal, NamedTuple, get_args

Outcome = Literal["right", "distractor", "other", "unreadable", "truncated", "failed", "refused", "empty"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
NO_REPLY: tuple[Outcome, ...] = ("truncated", "failed", "refused", "empty")
"""The outcomes of a trial whose reply never came whole. They do not show that the model is off task."""
LOST: tuple[Outcome, ...] = ("unreadable", *NO_REPLY)
"""The outcomes of a trial that gave no pick. They do not show that the model guessed."""
WHOLE = 0
"""Stands for the distance of an observation that is about a whole solution."""

ThinkingSource = Literal["text", "summary", "hidden", "none", "unknown"]
"""What a reply shows of its thinking: all, a summary, only that there was some, that there was none, or nothing."""
THOUGHT: tuple[ThinkingSource, ...] = ("text", "summary", "hidden")


class Thought(NamedTuple):
    """The thinking before a written reply. `first_wrong`, `backtracked` and `backward` are 1 or 0."""

    source: ThinkingSource
    distance: int
    """Of the fork at which it is read."""
    tokens: float = math.nan
    first_wrong: float = math.nan
    backtracked: float = math.nan
    backward: float = math.nan
    in_reply: bool = False
    """Whether all of it is untagged work in the visible reply."""


class ForkObservation(NamedTuple):
    """The choice at one fork."""

    problem: int
    """The problem's index: the unit that intervals and tests treat as independent."""
    condition: str
    distance: int
    outcome: Outcome
    log_odds: float = math.nan
    """Of the distractors against the right premise."""
    margin: float = math.nan
    """The right premise's log-probability less the distractors' mean one."""
    at_fork: float = math.nan
    """The probability on the right premise and the distractors together."""
    outside: float = math.nan
    """The probability on no premise at all."""
    cued_share: float = math.nan
    """If the pick is one of several distractors: 1 for the cued one, else 0."""
    cued_preference: float = math.nan
    """The cued distractor's share of the probability on all distractors."""
    id: str | None = None
    pick: int | None = None
    """The place of the premise in the context. None without a pick, and for an invented premise."""
    thought: Thought | None = None
    repeat: int = 0


class SolutionObservation(NamedTuple):
    """A whole solution. Its measures are 1 or 0."""

    problem: int
    condition: str
    distance: int
    outcome: Outcome
    """`distractor` if a step used one, `right` if all used needed premises, `other` if invented or not followed."""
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
    id: str | None = None
    picks: tuple[int | None, ...] = ()
    """The premise of each step."""
    answer: float | str | None = None
    thought: Thought | None = None
    repeat: int = 0

    def at_each_distance(self) -> list[ForkObservation]:
        return [
            ForkObservation(self.problem, self.condition, self.start - done, turn)
            for done, turn in enumerate(self.turns)
        ]


Observation = ForkObservation | SolutionObservation
