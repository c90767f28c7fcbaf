"""What a simulated reasoner makes of a prompt's text."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from astray.models.base import Prompt
from astray.task import prompts, text
from astray.task.parse import parse
from astray.task.problem import Problem


class Situation(NamedTuple):
    problem: Problem
    history: tuple[int, ...]
    """Every stated value, then the steps written so far."""
    usable: tuple[int, ...]
    """The untried premises that continue from a known subject, in context order."""
    way: tuple[int, ...]
    """The steps that are left of the minimal solution."""


def after(problem: Problem, history: Sequence[int]) -> Situation:
    known = problem.facts(history)
    usable = [
        i for i, premise in enumerate(problem.premises) if premise.reference in known and i not in history
    ]
    way = [step for step in problem.solution() if step not in history]
    return Situation(problem, tuple(history), tuple(usable), tuple(way))


@lru_cache(maxsize=64)
def read(prompt: Prompt) -> Situation:
    posed, _, steps = prompt.user.partition(prompts.ANSWER)
    problem = parse(posed)
    history = [index for index, premise in enumerate(problem.premises) if premise.reference is None]
    sentences = text.sentences(problem.premises, problem.topic)
    for line in f"{steps}\n{prompt.prefill}".splitlines():
        used = line.partition(", and ")[2].partition(" So, ")[0]
        if used in sentences:
            history.append(sentences.index(used))
    return after(problem, history)


Taste = Callable[[Problem, Sequence[int]], Sequence[int]]
"""Which of the usable premises a heuristic favours."""

TASTES: dict[str, Taste] = {
    "none": lambda problem, usable: (),
    "overlap": lambda problem, usable: [
        i for i in usable if problem.premises[i].subject.split("'")[0] == problem.goal
    ],
    "placebo": lambda problem, usable: [i for i in usable if "'" in problem.premises[i].subject],
    "position": lambda problem, usable: usable[:1],
    "recency": lambda problem, usable: usable[-1:],
    "negative": lambda problem, usable: [i for i in usable if not problem.premises[i].negated],
}
