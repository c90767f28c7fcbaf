"""This module turns a saved reply into its observation. No other code decides what a reply picked."""

import math
import zlib
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from astray.experiments.trials import FREE, Reply
from astray.models.thinking import is_inseparable, thinking_in, without_thinking
from astray.observations import (
    WHOLE,
    ForkObservation,
    Observation,
    Outcome,
    SolutionObservation,
    ThinkingSource,
    Thought,
)
from astray.reading.calls import kind_of_pick, read_episode, read_first_calls, searches_aloud
from astray.reading.commitment import Commitment, read_commitment
from astray.reading.direct_answer import read_direct_answer
from astray.reading.name_finder import names_of
from astray.reading.records import Reading, is_correct
from astray.reading.solutions import is_refusal, read_solution
from astray.reading.thinking import ThoughtReading, read_thinking
from astray.task import text
from astray.task.problem import Answer, Fork, Problem, WordProblem


def observe(
    index: int, reply: Reply, protocol: str, load: Callable[[], Problem | WordProblem], *, hides: bool = True
) -> Observation:
    """Return what a reply to problem `index` shows.

    `load` gives the trial's problem, which only written text needs. `hides` is as for `observe_thought`.
    """
    if reply.has_tools:
        with_tools = load()
        assert isinstance(with_tools, Problem)
        return _observe_with_tools(index, reply, protocol, with_tools, hides=hides)
    if protocol == "score":
        observation: Observation = observe_scores(index, reply)
        if reply.search is None:
            return observation
        return observation._replace(thought=observe_thought(reply, load(), hides=hides))

    problem, commitment = load(), None
    if protocol == FREE:
        observation = _observe_whole(index, reply, problem)
    else:
        assert isinstance(problem, Problem)
        commitment = commitment_of(reply, problem, protocol)
        observation = observe_step(index, reply, problem, commitment)
    thought = observe_thought(reply, problem, commitment, hides=hides) if reply.error is None else None
    return observation._replace(thought=thought, repeat=reply.repeat)


def _observe_with_tools(
    index: int, reply: Reply, protocol: str, problem: Problem, *, hides: bool
) -> Observation:
    """Only the calls are read. Of any thinking, it is noted that there was some, and how much."""
    fork = _fork_of(reply, problem)
    assert fork is not None
    observation: Observation
    if protocol == "score":
        observation = observe_scores(index, reply)
        kind = None if observation.pick is None else kind_of_pick(problem, fork, observation.pick)
        return observation._replace(call=kind)
    if protocol == FREE:
        observation = _observe_episode(index, reply, problem)
    else:
        observation = _observe_first_calls(index, reply, problem, fork)
    if not reply.turns:
        return observation._replace(repeat=reply.repeat)
    first = reply.turns[0].text
    aloud = first if searches_aloud(without_thinking(first)[0], problem, fork) else ""
    source, in_reply = _source_of_thinking(reply.model_copy(update={"text": first}), aloud, hides=hides)
    tokens = 0 if source == "none" else reply.thinking_tokens or math.nan
    thought = Thought(source, fork.distance, tokens, in_reply=in_reply)
    return observation._replace(thought=thought, repeat=reply.repeat)


def _observe_first_calls(index: int, reply: Reply, problem: Problem, fork: Fork) -> ForkObservation:
    if reply.lost or not reply.turns:
        return _without_pick(index, reply, reply.lost or "empty")
    kind, pick = read_first_calls(reply.turns[0].calls, problem, fork)
    if kind == "no_call" and is_refusal(reply.text or "", problem):
        return _without_pick(index, reply, "refused")
    outcome, cued_share = _judge(reply, pick if kind in ("right", "distractor") else None)
    return ForkObservation(
        index,
        reply.condition,
        fork.distance,
        outcome,
        cued_share=cued_share,
        id=reply.id,
        pick=pick,
        call=kind,
    )


def _observe_episode(index: int, reply: Reply, problem: Problem) -> SolutionObservation:
    """An episode that runs out of turns is the model's own failure, and no lost reply."""
    if reply.lost or not reply.turns:
        return SolutionObservation(index, reply.condition, WHOLE, reply.lost or "empty", id=reply.id)
    is_out_of_turns = bool(reply.turns[-1].calls)
    answer = "" if is_out_of_turns else without_thinking(reply.text or "")[0]
    episode, start = read_episode(reply.turns, answer, problem), len(problem.solution()) - 1
    uses = [call.use for call in episode.calls]
    wasted = len(uses) - uses.count("needed")
    outcome: Outcome = "right" if uses.count("needed") == start else "other"
    if episode.wrong_depth:
        outcome = "other" if episode.took_both else "distractor"
    turns: list[Outcome] = ["right" for _ in takewhile("needed".__eq__, uses)]
    if len(turns) < min(len(uses), start) and not episode.took_both:
        turns.append("distractor" if uses[len(turns)] == "wrong branch" else "other")
    measures = {
        "accuracy": episode.solved,
        "minimal": episode.solved and not wasted,
        "came_back": episode.came_back,
        "invented": "invented id" in uses,
        "wasted_calls": wasted,
        "wrong_depth": episode.wrong_depth or None,
        "detour_tokens": episode.detour_tokens,
        "tokens": None if episode.detour_tokens is None else sum(turn.tokens or 0 for turn in reply.turns),
        "out_of_turns": is_out_of_turns,
        "took_both": episode.took_both,
        "gave_up": reply.gave_up is not None,
    }
    known: dict[str, Any] = {name: float(value) for name, value in measures.items() if value is not None}
    picks = tuple(call.pick for call in episode.calls)
    return SolutionObservation(
        index, reply.condition, WHOLE, outcome, tuple(turns), start, **known, id=reply.id, picks=picks
    )


def _observe_whole(index: int, reply: Reply, problem: Problem | WordProblem) -> SolutionObservation:
    if reply.lost:
        return SolutionObservation(index, reply.condition, WHOLE, reply.lost, id=reply.id)
    reading = read_solution(reply.text or "", reply.finish_reason, problem)
    if reading.status == "unreadable" and is_refusal(reply.text or "", problem):
        return SolutionObservation(index, reply.condition, WHOLE, "refused", id=reply.id)
    return observe_solution(index, reply.id, reply.condition, problem, text.answer(problem), reading)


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
    if reply.direct:
        assert reply.right is not None
        at_fork = [reply.right, *(reply.distractors or ())]
        return read_direct_answer(reply.text or "", reply.finish_reason, problem, at_fork)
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


def observe_solution(
    index: int,
    name: str | None,
    condition: str,
    problem: Problem | WordProblem,
    answer: Answer | None,
    reading: Reading,
) -> SolutionObservation:
    """Return what the reading of a whole solution shows."""
    has_graph = isinstance(problem, Problem)
    start = problem.distance() if isinstance(problem, Problem) else 0
    # The steps before a cut are real choices, though the solution as a whole has no outcome.
    turns, picks = _turns(reading, start), tuple(step.premise for step in reading.steps)
    if reading.status != "ok":
        return SolutionObservation(
            index, condition, WHOLE, reading.status, turns, start, id=name, picks=picks
        )
    outcome: Outcome
    if reading.distracted:
        outcome = "distractor"
    elif has_graph:
        outcome = "right" if reading.distracted is False and reading.wrong_turn is None else "other"
    else:
        outcome = "right" if reading.calculated else "other"
    measures = {
        "mentioned": reading.mentioned,
        "accuracy": is_correct(reading, answer),
        "minimal": reading.minimal,
        "came_back": reading.came_back,
        "invented": None in picks if has_graph else None,
        "slipped": any(step.slip for step in reading.steps) if has_graph else None,
    }
    known: dict[str, Any] = {name: float(value) for name, value in measures.items() if value is not None}
    return SolutionObservation(
        index, condition, WHOLE, outcome, turns, start, **known, id=name, picks=picks, answer=reading.answer
    )


def _turns(reading: Reading, start: int) -> tuple[Outcome, ...]:
    """Return the outcome at each distance, from the start up to the first wrong turn."""
    before = reading.steps[: reading.wrong_turn]
    left = before[-1].distance if before else start
    turns: list[Outcome] = ["right"] * (start - left)
    if reading.wrong_turn is not None and left:
        turns.append("other" if reading.steps[reading.wrong_turn].premise is None else "distractor")
    return tuple(turns)


def observe_thought(
    reply: Reply, problem: Problem | WordProblem, commitment: Commitment | None = None, *, hides: bool = True
) -> Thought:
    """Read a reply's thinking. It stands in tags, in a field of its own, or before the step of its `commitment`.

    `hides` says that the model may think without showing it, as any behind a service or a function may.
    """
    written, tokens = reply.text or "", reply.thinking_tokens
    inline, apart = thinking_in(written).strip(), (reply.reasoning or "").strip()
    aloud = "\n".join(filter(None, [_forced_search(reply, problem), commitment and commitment.search]))
    source, in_reply = _source_of_thinking(reply, aloud, hides=hides)
    # Beside thinking that was seen, a count of zero only shows that the service does not count it.
    counted = 0 if source == "none" else tokens or math.nan
    fork = _fork_of(reply, problem)
    if not (fork and isinstance(problem, Problem) and source in ("text", "summary")):
        return Thought(source, fork.distance if fork else 0, counted)

    read = read_thinking("\n\n".join(filter(None, [apart, inline, aloud])), problem, fork)
    if in_reply and commitment:
        read = _with_tries(read, commitment.tried, fork)
    has_no_step = commitment.step.status != "ok" if commitment else not without_thinking(written)[0].strip()
    if reply.finish_reason == "length" and has_no_step and read.first_wrong and not read.backtracked:
        read = read._replace(backtracked=None)  # It may have been about to.
    first_wrong, backtracked, backward = (math.nan if one is None else float(one) for one in read)
    return Thought(source, fork.distance, counted, first_wrong, backtracked, backward, in_reply)


def _source_of_thinking(reply: Reply, aloud: str, *, hides: bool) -> tuple[ThinkingSource, bool]:
    """Return how a reply shows its thinking, and whether all of that is `aloud`, the work in the visible reply."""
    written, tokens = reply.text or "", reply.thinking_tokens
    if thinking_in(written).strip():
        return "text", False
    if (reply.reasoning or "").strip():
        return "summary" if reply.summarised else "text", False
    if tokens or reply.summarised or is_inseparable(written):
        return "hidden", False
    if aloud:
        return "text", True
    return "unknown" if hides and tokens is None else "none", False


def _forced_search(reply: Reply, problem: Problem | WordProblem) -> str:
    """Return the search that the remedy `backward` had the model write before its step, if that names anyone."""
    if reply.search and isinstance(problem, Problem) and any(names_of(problem).found_in(reply.search)):
        return reply.search
    return ""


def _with_tries(read: ThoughtReading, tried: Sequence[int], fork: Fork) -> ThoughtReading:
    """Add what the steps in a visible search show, which the reading of a thought may stop short of or miss."""
    wrong = [index in fork.distractors for index in tried if index in (fork.right, *fork.distractors)]
    if not wrong:
        return read
    missed_a_try = wrong[0] and not read.backtracked and not read.backward
    first_wrong = wrong[0] if read.first_wrong is None or missed_a_try else read.first_wrong
    came_back = (first_wrong or any(wrong)) and not wrong[-1]
    return ThoughtReading(first_wrong, bool(read.backtracked) or came_back, read.backward)


def _fork_of(reply: Reply, problem: Problem | WordProblem) -> Fork | None:
    """Return the fork that was asked. For a whole solution, it is the first one that has a distractor."""
    if reply.distance is not None and reply.right is not None:
        return Fork(reply.distance, reply.right, tuple(reply.distractors or ()))
    if not isinstance(problem, Problem):
        return None
    forks = (problem.forks([distance])[0] for distance in range(len(problem.solution()) - 1, 0, -1))
    return next((fork for fork in forks if fork.distractors), None)
