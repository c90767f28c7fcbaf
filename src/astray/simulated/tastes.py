"""Which of the usable premises a heuristic favours, judged from the text alone."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import partial

from astray.task import text
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.heuristics import HEURISTICS, Heuristic
from astray.task.problem import Fork, Problem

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
