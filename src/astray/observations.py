"""An observation is what one trial shows. A measure that the trial does not give is NaN."""

import math
from typing import Literal, NamedTuple, get_args

Outcome = Literal["right", "distractor", "other", "unreadable", "truncated", "failed", "refused", "empty"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
NO_REPLY: tuple[Outcome, ...] = ("truncated", "failed", "refused", "empty")
"""These outcomes mean that the reply never came whole. They do not show that the model is off task."""
LOST: tuple[Outcome, ...] = ("unreadable", *NO_REPLY)
"""These outcomes mean that the trial gave no pick. They do not show that the model guessed."""
WHOLE = 0
"""This stands for the distance of an observation that is about a whole solution."""

CallKind = Literal[
    "right", "distractor", "both", "goal_tool", "later_tool", "earlier_tool", "malformed", "no_call"
]
"""This is what a model with tools does first. All but the first two have the outcome `other`, and count as a guess.

The goal's own tool and any other later one need an id that the model does not have yet, and so must invent.
"""
CALL_KINDS: tuple[CallKind, ...] = get_args(CallKind)

ThinkingSource = Literal["text", "summary", "hidden", "none", "unknown"]
"""A reply shows its thinking, a summary, only that there was some, that there was none, or nothing at all."""
THOUGHT: tuple[ThinkingSource, ...] = ("text", "summary", "hidden")


class Thought(NamedTuple):
    """This describes the thinking before a reply. `first_wrong`, `backtracked` and `backward` are 1 or 0."""

    source: ThinkingSource
    distance: int
    """The thinking is read at the fork that has this distance."""
    tokens: float = math.nan
    first_wrong: float = math.nan
    backtracked: float = math.nan
    backward: float = math.nan
    in_reply: bool = False
    """Whether all of it is untagged work in the visible reply."""


class ForkObservation(NamedTuple):
    """This is what a model chose at one fork."""

    problem: int
    """This is the problem's index. Intervals and tests treat different problems as independent."""
    condition: str
    distance: int
    outcome: Outcome
    log_odds: float = math.nan
    """These are the log-odds of the distractors against the right premise."""
    margin: float = math.nan
    """This is the right premise's log-probability, less the mean of the distractors'."""
    at_fork: float = math.nan
    """This much probability lies on the right premise and the distractors together."""
    outside: float = math.nan
    """This much probability lies on no premise at all."""
    cued_share: float = math.nan
    """If the pick is one of several distractors, this is 1 for the cued one and 0 for any other."""
    cued_preference: float = math.nan
    """The cued distractor has this share of the probability on all distractors."""
    id: str | None = None
    pick: int | None = None
    """This is the picked premise's place in the context. It is None without a pick, or for an invented premise."""
    thought: Thought | None = None
    repeat: int = 0
    call: CallKind | None = None


class SolutionObservation(NamedTuple):
    """This is what a whole written solution shows. Its measures are 1 or 0, except the counts of an episode."""

    problem: int
    condition: str
    distance: int
    outcome: Outcome
    """It is `distractor` if a step used one, `right` if every step was needed, and otherwise `other`."""
    turns: tuple[Outcome, ...] = ()
    """These are the steps taken at each distance, from the start up to the first wrong turn."""
    start: int = 0
    """This is the distance before the first step."""
    mentioned: float = math.nan
    accuracy: float = math.nan
    minimal: float = math.nan
    came_back: float = math.nan
    invented: float = math.nan
    slipped: float = math.nan
    id: str | None = None
    picks: tuple[int | None, ...] = ()
    """These are the premises that the steps used, by their places in the context."""
    answer: float | str | None = None
    thought: Thought | None = None
    repeat: int = 0
    wasted_calls: float = math.nan
    wrong_depth: float = math.nan
    """If the episode entered a wrong branch, it went this many calls deep."""
    detour_tokens: float = math.nan
    """The turns in which every call was wasted read and wrote this many tokens."""
    tokens: float = math.nan
    out_of_turns: float = math.nan
    took_both: float = math.nan
    gave_up: float = math.nan

    def at_each_distance(self) -> list[ForkObservation]:
        """Return each of the solution's turns as if it had been a choice at a fork."""
        return [
            ForkObservation(self.problem, self.condition, self.start - done, turn)
            for done, turn in enumerate(self.turns)
        ]


Observation = ForkObservation | SolutionObservation
