"""From the thinking of a reply to what it shows."""

import math
from collections.abc import Sequence

from astray.models.thinking import is_inseparable, thinking_in, without_thinking
from astray.observations import ThinkingSource, Thought
from astray.reading.commitment import Commitment
from astray.reading.name_finder import names_of
from astray.reading.thinking import ThoughtReading, read_thinking
from astray.task.problem import Fork, Problem
from astray.task.words import WordProblem
from astray.trials.replies import Reply


def observe_thought(
    reply: Reply, problem: Problem | WordProblem, commitment: Commitment | None = None, *, hides: bool = True
) -> Thought:
    """Read a reply's thinking. It stands in tags, in a field of its own, or before the step of its `commitment`.

    `hides` says that the model may think without showing it, as any behind a service or a function may.
    """
    written, tokens = reply.text or "", reply.thinking_tokens
    inline, apart = thinking_in(written).strip(), (reply.reasoning or "").strip()
    aloud = "\n".join(filter(None, [_forced_search(reply, problem), commitment and commitment.search]))
    source: ThinkingSource
    in_reply = False
    if inline or apart:
        source = "summary" if reply.summarised and not inline else "text"
    elif tokens or reply.summarised or is_inseparable(written):
        source = "hidden"
    elif aloud:
        source, in_reply = "text", True
    else:
        source = "unknown" if hides and tokens is None else "none"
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
