"""From a reply at a fork to what it shows about the choice there."""

import math
import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from astray.experiments.replies import Reply
from astray.reading.solutions import read_next
from astray.task.problem import Problem

Outcome = Literal["right", "distractor", "other", "unreadable", "truncated", "failed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Observation(NamedTuple):
    """A measure that the protocol or the experiment does not give is NaN."""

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


def observe_scores(problem: int, reply: Reply) -> Observation:
    if reply.logprobs is None or reply.verbs is None:
        return _without_pick(problem, reply, reply.lost or "unreadable")
    assert reply.right is not None
    assert reply.distractors is not None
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
    return _with_pick(
        problem,
        reply,
        pick,
        log_odds=wrong - right,
        margin=right - sum(distractors) / len(distractors),
        at_fork=math.exp(right) + math.exp(wrong),
        outside=max(0.0, 1 - sum(map(math.exp, scores))),
        cued_preference=math.nan if reply.cued is None else math.exp(scores[reply.cued] - wrong),
    )


def observe_step(index: int, reply: Reply, problem: Problem, protocol: str) -> Observation:
    assert reply.distance is not None
    if reply.lost:
        return _without_pick(index, reply, reply.lost)
    # Asked for the next step, a model may write the earlier ones again first. That is no choice.
    history = problem.solution()[: -reply.distance]
    step = read_next(reply.text or "", reply.finish_reason, problem, history, skip_repeats=protocol == "ask")
    if step.status != "ok":
        return _without_pick(index, reply, "truncated" if step.status == "truncated" else "unreadable")
    return _with_pick(index, reply, step.premise)


def _without_pick(problem: int, reply: Reply, outcome: Outcome) -> Observation:
    assert reply.distance is not None
    return Observation(problem, reply.condition, reply.distance, outcome)


def _with_pick(problem: int, reply: Reply, pick: int | None, **measures: float) -> Observation:
    assert reply.distance is not None
    outcome: Outcome = (
        "right" if pick == reply.right else "distractor" if pick in (reply.distractors or ()) else "other"
    )
    if outcome == "distractor" and reply.cued is not None:
        measures["cued_share"] = float(pick == reply.cued)
    return Observation(problem, reply.condition, reply.distance, outcome, **measures)


def _log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum([math.exp(log - top) for log in logs]))
