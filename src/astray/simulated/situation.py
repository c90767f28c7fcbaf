"""What a simulated reasoner makes of a prompt's text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from astray.models.base import Prompt
from astray.task import prompts
from astray.task.domains import topic_named
from astray.task.parse import parse
from astray.task.problem import Problem


class Situation(NamedTuple):
    """This is what a simulated reasoner makes of a prompt."""

    problem: Problem
    history: tuple[int, ...]
    """This has every stated value, and then the steps written so far."""
    usable: tuple[int, ...]
    """These untried premises continue from a known subject. They are in context order."""
    way: tuple[int, ...]
    """These steps are left of the minimal solution."""


def situation_after(problem: Problem, history: Sequence[int]) -> Situation:
    known, done = problem.facts(history), set(history)
    usable = [i for i, premise in enumerate(problem.premises) if premise.reference in known and i not in done]
    way = [step for step in problem.solution() if step not in done]
    return Situation(problem, tuple(history), tuple(usable), tuple(way))


@lru_cache(maxsize=64)
def situation_in(prompt: Prompt) -> Situation:
    problem = parse(prompt.user)
    domain, steps = topic_named(problem.topic), prompt.user.partition(prompts.phrases_of(problem).answer)[2]
    now = situation_after(
        problem, [index for index, premise in enumerate(problem.premises) if premise.reference is None]
    )
    for line in f"{steps}\n{prompt.prefill}".splitlines():
        known = problem.facts(now.history)
        written = [i for i in now.usable if domain.step_line(problem.premises[i], known, problem) == line]
        if written:
            now = situation_after(problem, (*now.history, *written))
    return now
