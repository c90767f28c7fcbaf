"""From a reply at a fork to what it shows about the choice there."""

import math
import zlib
from collections.abc import Sequence

from astray.observations import ForkObservation, Outcome
from astray.reading.commitment import Commitment, read_commitment
from astray.reading.refusals import is_refusal
from astray.task.problem import Problem
from astray.trials.replies import Reply


def probabilities_in(reply: Reply) -> list[float]:
    """Return each premise's probability, summed over its forms. The list is empty unless the fork was scored."""
    each, forms = list(map(math.exp, reply.logprobs or ())), len(reply.verbs or ())
    if forms < 2:
        return each
    return [sum(each[start : start + forms]) for start in range(0, len(each), forms)]


def observe_scores(index: int, reply: Reply) -> ForkObservation:
    """Return what the scores at a fork show. The pick is the most probable premise."""
    if reply.lost or reply.logprobs is None or reply.verbs is None:
        return _without_pick(index, reply, reply.lost or "unreadable")
    assert reply.distance is not None
    assert reply.right is not None
    assert reply.distractors is not None
    logs, forms, chances = reply.logprobs, len(reply.verbs), probabilities_in(reply)
    if forms == 1:
        right, distractors = logs[reply.right], [logs[place] for place in reply.distractors]
    else:
        # Odds come from the logarithms, which do not underflow.
        right, *distractors = [
            _log_sum(logs[i * forms : (i + 1) * forms]) for i in (reply.right, *reply.distractors)
        ]
    if reply.also_right:
        right = _log_sum(
            [right, *(log for i in reply.also_right for log in logs[i * forms : (i + 1) * forms])]
        )
    best = max(chances)
    pick = chances.index(best)
    if chances.count(best) > 1:
        # Taking the first of equals would look like a position effect.
        tied = [place for place, chance in enumerate(chances) if chance == best]
        pick = tied[zlib.crc32(f"{reply.id}/{reply.condition}/{reply.distance}".encode()) % len(tied)]
    wrong = distractors[0] if len(distractors) == 1 else _log_sum(distractors)
    cued_preference = math.nan
    if reply.cued is not None:
        cued_preference = math.exp(distractors[reply.distractors.index(reply.cued)] - wrong)
    outcome, cued_share = _judge(reply, pick)
    return ForkObservation(
        index,
        reply.condition,
        reply.distance,
        outcome,
        log_odds=wrong - right,
        margin=right - sum(distractors) / len(distractors),
        at_fork=math.exp(right) + math.exp(wrong),
        outside=max(0.0, 1 - sum(chances)),
        cued_share=cued_share,
        cued_preference=cued_preference,
        id=reply.id,
        pick=pick,
    )


def commitment_of(reply: Reply, problem: Problem, protocol: str) -> Commitment:
    """Read which step a written reply at a fork commits to."""
    assert reply.distance is not None
    history = problem.solution()[: -reply.distance]
    # Asked for the next step, a model may write the earlier ones again first. That is no choice.
    return read_commitment(
        reply.text or "", reply.finish_reason, problem, history, skip_repeats=protocol == "ask"
    )


def observe_step(index: int, reply: Reply, problem: Problem, commitment: Commitment) -> ForkObservation:
    """Return what a written reply at a fork shows."""
    assert reply.distance is not None
    step = commitment.step
    if reply.lost:
        return _without_pick(index, reply, reply.lost)
    if step.status == "unreadable" and is_refusal(reply.text or "", problem):
        return _without_pick(index, reply, "refused")
    if step.status != "ok":
        return _without_pick(index, reply, step.status)
    outcome, cued_share = _judge(reply, step.premise)
    return ForkObservation(
        index, reply.condition, reply.distance, outcome, cued_share=cued_share, id=reply.id, pick=step.premise
    )


def _without_pick(index: int, reply: Reply, outcome: Outcome) -> ForkObservation:
    assert reply.distance is not None
    return ForkObservation(index, reply.condition, reply.distance, outcome, id=reply.id)


def _judge(reply: Reply, pick: int | None) -> tuple[Outcome, float]:
    """Return a pick's outcome and its `cued_share`."""
    if pick in (reply.distractors or ()):
        return "distractor", math.nan if reply.cued is None else float(pick == reply.cued)
    return "right" if pick in (reply.right, *(reply.also_right or ())) else "other", math.nan


def _log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum([math.exp(log - top) for log in logs]))
