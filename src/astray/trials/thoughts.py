"""From the thinking of a reply to what it shows."""

import math

from astray.models.thinking import is_inseparable, thinking_in, without_thinking
from astray.observations import Source, Thought
from astray.reading.thinking import read_thinking
from astray.task.problem import Fork, Problem
from astray.task.words import WordProblem
from astray.trials.replies import Reply


def observe_thought(reply: Reply, problem: Problem | WordProblem, *, hides: bool = True) -> Thought:
    """`hides` says that the model may think without showing it, as any behind a service or a function may."""
    written, tokens = reply.text or "", reply.thinking_tokens
    inline, apart = thinking_in(written).strip(), (reply.reasoning or "").strip()
    source: Source
    if inline or apart:
        source = "summary" if reply.summarised and not inline else "text"
    elif tokens or reply.summarised or is_inseparable(written):
        source = "hidden"
    else:
        source = "unknown" if hides and tokens is None else "none"
    # Beside thinking that was seen, a count of zero only shows that the service does not count it.
    counted = 0 if source == "none" else tokens or math.nan
    fork = _fork_of(reply, problem)
    thought = Thought(source, fork.distance if fork else 0, counted)
    if not (fork and isinstance(problem, Problem) and (inline or apart)):
        return thought
    read = read_thinking("\n\n".join(filter(None, [apart, inline])), problem, fork)
    cut = reply.finish_reason == "length" and not without_thinking(written)[0].strip()
    if cut and read.first_wrong and not read.backtracked:
        read = read._replace(backtracked=None)  # It may have been about to.
    return Thought(source, fork.distance, counted, *(math.nan if one is None else float(one) for one in read))


def _fork_of(reply: Reply, problem: Problem | WordProblem) -> Fork | None:
    """The fork that was asked. For a whole solution, the first one that has a distractor."""
    if reply.distance is not None and reply.right is not None:
        return Fork(reply.distance, reply.right, tuple(reply.distractors or ()))
    if not isinstance(problem, Problem):
        return None
    forks = (problem.forks([distance])[0] for distance in range(len(problem.solution()) - 1, 0, -1))
    return next((fork for fork in forks if fork.distractors), None)
