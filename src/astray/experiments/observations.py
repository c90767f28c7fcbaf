"""From a reply to what it shows about the choice at a fork."""

import math
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from astray.experiments.replies import Reply

Outcome = Literal["right", "distractor", "other", "unreadable", "truncated", "failed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Observation(NamedTuple):
    """The last four fields need probabilities, and are NaN without them."""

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


def observe(problem: int, reply: Reply) -> Observation:
    if reply.logprobs is None or reply.verbs is None:
        return Observation(problem, reply.condition, reply.distance, "truncated")
    scores, forms = reply.logprobs, len(reply.verbs)
    if forms > 1:
        scores = [_log_sum(scores[start : start + forms]) for start in range(0, len(scores), forms)]
    best = max(scores)
    pick = scores.index(best)
    if scores.count(best) > 1:
        # Taking the first of equals would look like a position effect.
        tied = [index for index, score in enumerate(scores) if score == best]
        pick = tied[zlib.crc32(f"{reply.id}/{reply.condition}/{reply.distance}".encode()) % len(tied)]
    distractors = [scores[index] for index in reply.distractors]
    right, wrong = scores[reply.right], _log_sum(distractors)
    return Observation(
        problem,
        reply.condition,
        reply.distance,
        "right" if pick == reply.right else "distractor" if pick in reply.distractors else "other",
        log_odds=wrong - right,
        margin=right - sum(distractors) / len(distractors),
        at_fork=math.exp(right) + math.exp(wrong),
        outside=max(0.0, 1 - sum(map(math.exp, scores))),
    )


def _log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum([math.exp(log - top) for log in logs]))
