"""This is how a simulated reasoner picks the next premise.

It reads its situation from the prompt, sees which premises its heuristic favours, and follows its strategy.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache, partial
from typing import NamedTuple

from astray.models.base import Prompt
from astray.task import text
from astray.task.domains import topic_named
from astray.task.domains.tools import place_of, problem_in
from astray.task.draw import Draw
from astray.task.heuristics import HEURISTICS, Heuristic
from astray.task.problem import Fork, Problem
from astray.task.text import parse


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
    if with_tools := prompt.tools and problem_in(prompt.user, prompt.tools):
        called = [place_of(with_tools, call) for turn in prompt.turns for call in turn.calls]
        return situation_after(with_tools, [0, *filter(None, called)])
    problem = parse(prompt.user)
    domain, steps = topic_named(problem.topic), prompt.user.partition(text.phrases_of(problem).answer)[2]
    now = situation_after(
        problem, [index for index, premise in enumerate(problem.premises) if premise.reference is None]
    )
    for line in f"{steps}\n{prompt.prefill}".splitlines():
        known = problem.facts(now.history)
        written = [i for i in now.usable if domain.step_line(problem.premises[i], known, problem) == line]
        if written:
            now = situation_after(problem, (*now.history, *written))
    return now


Taste = Callable[[Problem, Sequence[int]], Sequence[int]]

_TASTES: dict[str, Taste] = {
    "none": lambda problem, usable: (),
    "overlap": lambda problem, usable: [
        i for i in usable if problem.goal in (problem.premises[i].subject, _namesake(problem, i))
    ],
    "placebo": lambda problem, usable: [i for i in usable if _namesake(problem, i)],
    "position": lambda problem, usable: usable[:1],
    "recency": lambda problem, usable: usable[-1:],
    "negative": lambda problem, usable: [i for i in usable if not problem.premises[i].negated],
    "negation": lambda problem, usable: [i for i in usable if not problem.premises[i].has_aside],
}


def _namesake(problem: Problem, index: int) -> str | None:
    return topic_named(problem.topic).namesake(problem.premises[index].subject)


def taste_for(name: str) -> Taste:
    """Return the function that says which usable premises a heuristic favours, judged from the text alone."""
    return _TASTES.get(name) or partial(_from_cue, HEURISTICS[name])


def _from_cue(heuristic: Heuristic, problem: Problem, usable: Sequence[int]) -> list[int]:
    """Judge by a plugin's cue.

    A premise has the cue if marking it again would not move it, and would add only a repeat.
    """

    def has_cue(index: int) -> bool:
        forks = [Fork(2, other, (index,)) for other in usable if other != index][:1]
        twin = heuristic.apply(problem, forks, Draw(0, 0, "taste")) if forks else problem
        old, new = (text.sentence(one.premises[index], one.topic) for one in (problem, twin))
        edits = [
            (a, b, new[c:d])
            for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
            if kind != "equal"
        ]
        return all(a == b and (old[:a].endswith(added) or old[a:].startswith(added)) for a, b, added in edits)

    return [index for index in usable if has_cue(index) != heuristic.repels]


NEAREST_MARGIN = 6.0
"""At distance 1, `bias` prefers the right premise by these log-odds. They halve with each further step."""
KINDS = ("horizon", "rational", "error", "bias")


class Decision(NamedTuple):
    """This is all that a strategy may go by when it picks the next premise."""

    usable: Sequence[int]
    favoured: Sequence[int]
    """The reasoner's heuristic prefers these among the usable premises."""
    way: Sequence[int]
    """These steps are left of the solution. The first is the right premise."""
    elsewhere: int | None
    """This premise lies away from the fork."""
    luck: tuple[float, float]
    """These are two independent numbers in [0, 1), from a hash of the seed and the prompt."""


@dataclass(frozen=True)
class Strategy:
    """A strategy is a way to pick the next premise. docs/calibration.md says what each setting does."""

    kind: str
    amount: float
    slope: float = 0
    lapse: float = 0
    leave: float = 0
    disrupt: float = 0

    def probabilities(self, decision: Decision) -> dict[int, float]:
        right, distance = decision.way[0], len(decision.way)
        if self.kind == "bias":
            margin = NEAREST_MARGIN * 0.5 ** (distance - 1)
            odds = {
                i: math.exp(margin * (i == right) + self.amount * (i in decision.favoured))
                for i in decision.usable
            }
            return {index: value / sum(odds.values()) for index, value in odds.items()}
        cued = distance > 1 and 0 < len(decision.favoured) < len(decision.usable)
        felt_distance = distance * self.disrupt if self.disrupt and cued else distance
        if decision.luck[1] < self._finds_the_way(felt_distance):
            return {right: 1.0}
        if self.leave and decision.elsewhere is not None:
            return {decision.elsewhere: 1.0}
        options = decision.usable if self.disrupt else decision.favoured or decision.usable
        return {options[int(decision.luck[0] * len(options))]: 1.0}

    def _finds_the_way(self, distance: float) -> float:
        alert = 1 - self.lapse
        if self.kind == "rational":
            return alert * self.amount
        if self.kind == "error":
            return alert * math.pow(1 - self.amount, distance - 1)
        if not (self.slope and self.amount):
            return alert if distance <= self.amount else 0.0
        # Scaled so that the chance is one half at the horizon, whatever the lapses.
        return alert / (1 + (2 * alert - 1) * math.pow(distance / self.amount, self.slope))
