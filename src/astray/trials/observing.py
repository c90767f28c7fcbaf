"""From a saved reply to its observation. No other code decides what a reply picked."""

from collections.abc import Callable

from astray.observations import WHOLE, Seen, Solved
from astray.reading.solutions import read_solution
from astray.task import text
from astray.task.problem import Problem
from astray.task.words import WordProblem
from astray.trials.picks import observe_scores, observe_step
from astray.trials.protocols import FREE
from astray.trials.replies import Reply
from astray.trials.solutions import observe_solution
from astray.trials.thoughts import observe_thought


def observe(
    index: int, reply: Reply, protocol: str, load: Callable[[], Problem | WordProblem], *, hides: bool = True
) -> Seen:
    """`load` gives the trial's problem, which only a written reply needs. `hides` is as for `observe_thought`."""
    if protocol == "score":
        return observe_scores(index, reply)
    problem = load()
    seen = _observe_written(index, reply, protocol, problem)
    thought = observe_thought(reply, problem, hides=hides) if reply.error is None else None
    return seen._replace(thought=thought, repeat=reply.repeat)


def _observe_written(index: int, reply: Reply, protocol: str, problem: Problem | WordProblem) -> Seen:
    if protocol != FREE:
        assert isinstance(problem, Problem)
        return observe_step(index, reply, problem, protocol)
    if reply.lost:
        return Solved(index, reply.condition, WHOLE, reply.lost, id=reply.id)
    reading = read_solution(reply.text or "", reply.finish_reason, problem)
    return observe_solution(index, reply.id, reply.condition, problem, text.answer(problem), reading)
