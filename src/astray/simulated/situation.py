"""What a simulated reasoner makes of a prompt's text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from astray.models.base import Prompt
from astray.task import prompts, text
from astray.task.parse import parse
from astray.task.problem import Problem


class Situation(NamedTuple):
    problem: Problem
    history: list[int]
    """Every stated value, then the steps written so far."""

    def usable(self) -> list[int]:
        """The untried premises that continue from a known subject, in context order."""
        known = self.problem.facts(self.history)
        return [
            index
            for index, premise in enumerate(self.problem.premises)
            if premise.reference in known and index not in self.history
        ]

    def way(self) -> list[int]:
        """The steps that are left of the minimal solution."""
        return [step for step in self.problem.solution() if step not in self.history]


def read(prompt: Prompt) -> Situation:
    posed, _, steps = prompt.user.partition(prompts.ANSWER)
    problem = parse(posed)
    history = [index for index, premise in enumerate(problem.premises) if premise.reference is None]
    sentences = text.sentences(problem.premises, problem.topic)
    for line in f"{steps}\n{prompt.prefill}".splitlines():
        used = line.partition(", and ")[2].partition(" So, ")[0]
        if used in sentences:
            history.append(sentences.index(used))
    return Situation(problem, history)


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
