"""From a saved reply to its observation. No other code decides what a reply picked."""

from collections.abc import Callable

from astray.observations import WHOLE, Observation, SolutionObservation
from astray.reading.refusals import is_refusal
from astray.reading.solutions import read_solution
from astray.task import text
from astray.task.problem import Problem
from astray.task.words import WordProblem
from astray.trials.picks import commitment_of, observe_scores, observe_step
from astray.trials.protocols import FREE
from astray.trials.replies import Reply
from astray.trials.solutions import observe_solution
from astray.trials.thoughts import observe_thought


def observe(
    index: int, reply: Reply, protocol: str, load: Callable[[], Problem | WordProblem], *, hides: bool = True
) -> Observation:
    """Return what a reply to problem `index` shows.

    `load` gives the trial's problem, which only written text needs. `hides` is as for `observe_thought`.
    """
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


def _observe_whole(index: int, reply: Reply, problem: Problem | WordProblem) -> SolutionObservation:
    if reply.lost:
        return SolutionObservation(index, reply.condition, WHOLE, reply.lost, id=reply.id)
    reading = read_solution(reply.text or "", reply.finish_reason, problem)
    if reading.status == "unreadable" and is_refusal(reply.text or "", problem):
        return SolutionObservation(index, reply.condition, WHOLE, "refused", id=reply.id)
    return observe_solution(index, reply.id, reply.condition, problem, text.answer(problem), reading)
