"""Which of the rows that share an `id` are really one problem.

An `id` joins twins, whose texts differ. But files also hold ids that restart, or that name a batch or a run.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise, product, starmap
from typing import Any, NamedTuple

from astray.task.problem import Answer, Problem
from astray.task.words import WordProblem

MOST_VERSIONS = 200
"""An `id` with more different texts and conditions than this names no problem, and joins only equal texts."""
REUSED_IDS = (
    "In %s, different problems share an id such as %r (%d such ids). They count as separate problems. "
    "If they are twins, give each its own condition and the same answer."
)
_ALIKE = 0.6
_NUMBER = re.compile(r"\d++(?:[.,]\d++)*+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]++")


class PosedProblem(NamedTuple):
    """This is a problem as some row poses it."""

    condition: str
    problem: Problem | WordProblem
    answer: Answer | None


def problems_among(versions: Sequence[PosedProblem]) -> list[int]:
    """Return, for each of the versions that share an `id`, the place of the first that is the same problem.

    The most alike are joined first. Under one condition, a problem has only rewordings of one text.
    """
    if len(versions) > MOST_VERSIONS:
        first: dict[object, int] = {}
        return [first.setdefault(version.problem, place) for place, version in enumerate(versions)]
    contents = [
        _GraphContent(problem) if isinstance(problem, Problem) else _TextContent(problem, answer)
        for _, problem, answer in versions
    ]

    def clash(a: int, b: int) -> bool:
        return versions[a].condition == versions[b].condition and not contents[a].rewords(contents[b])

    pairs = [(contents[a].likeness(contents[b]), a, b) for a, b in combinations(range(len(versions)), 2)]
    groups = [[place] for place in range(len(versions))]
    for likeness, a, b in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and groups[a] is not groups[b] and not any(starmap(clash, product(groups[a], groups[b]))):
            joined = groups[a] + groups[b]
            for place in joined:
                groups[place] = joined
    return [min(group) for group in groups]


class _GraphContent:
    """This compares problems that have a graph. A cue renames, adds or moves a few premises, and leaves the rest."""

    def __init__(self, problem: Problem) -> None:
        self._premises = set(problem.premises)
        self._links = Counter((premise.subject, premise.reference) for premise in problem.premises)
        self._amounts = Counter(pairwise(premise.amount for premise in problem.premises if premise.amount))

    def likeness(self, other: "_GraphContent | _TextContent") -> float:
        if not isinstance(other, _GraphContent):
            return 0
        shares = _overlap(self._links, other._links), _overlap(self._amounts, other._amounts)
        return sum(shares) if max(shares) >= _ALIKE else 0

    def rewords(self, other: "_GraphContent | _TextContent") -> bool:
        return isinstance(other, _GraphContent) and self._premises == other._premises


class _TextContent:
    """This compares word problems. A twin keeps most words or, if it is a translation, the numbers or the answer."""

    def __init__(self, problem: WordProblem, answer: Answer | None) -> None:
        self._text = f" {' '.join([*problem.sentences, problem.question]).lower()} "
        self._words = Counter(_WORD.findall(self._text))
        self._numbers = Counter(re.sub("[.,]", "", number) for number in _NUMBER.findall(self._text))
        self._answer = answer

    def likeness(self, other: "_GraphContent | _TextContent") -> float:
        if not isinstance(other, _TextContent):
            return 0
        words, numbers = _overlap(self._words, other._words), _overlap(self._numbers, other._numbers)
        same_answer = self._has_answer_of(other)
        if words >= _ALIKE or same_answer or (numbers and self._numbers == other._numbers):
            return words + numbers + same_answer
        return 0

    def rewords(self, other: "_GraphContent | _TextContent") -> bool:
        """Return whether the two differ only as one problem does in two prompts."""
        if not isinstance(other, _TextContent):
            return False
        if self._text in other._text or other._text in self._text:
            return self._answer == other._answer or None in (self._answer, other._answer)
        alike = _overlap(self._words, other._words) >= _ALIKE
        return alike and self._has_answer_of(other) and _overlap(self._numbers, other._numbers) == 1

    def _has_answer_of(self, other: "_TextContent") -> bool:
        return self._answer is not None and self._answer == other._answer


def _overlap(one: Counter[Any], other: Counter[Any]) -> float:
    """Return the share of the smaller that the larger has too."""
    return (one & other).total() / min(one.total(), other.total()) if one and other else 0
