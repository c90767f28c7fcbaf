"""Tells what a reply only restates from the problem apart from what it adds."""

import re

from astray.reading.graph import Graph, graph_of
from astray.reading.markup import plain_text
from astray.reading.name_finder import NameFinder, is_first_name
from astray.reading.numerals import SPELLED, UNSIGNED, exact_value
from astray.reading.steps.claims import Claim, parse_sentences
from astray.task.problem import Problem
from astray.task.words import WordProblem

_AMOUNT = re.compile(
    rf"{UNSIGNED}(?! (?:facts|premises|statements|sentences|steps|clues|people)\b)", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d_]++")
_CALCULATION = re.compile(r"\d[ )]*+=")
_CONCLUDES = frozenset(("so", "thus", "therefore", "hence"))
_NOBODY = NameFinder(())


class ProblemText:
    """This holds a problem's words and numbers, to tell what a reply only restates from what it adds."""

    def __init__(self, problem: Problem | WordProblem) -> None:
        self._goal: set[str] | None = None
        self._numbers: set[object]
        if isinstance(problem, Problem):
            self._goal = _words(problem.goal)
            self._numbers = {abs(premise.amount) for premise in problem.premises}
            self._words = _words(" ".join(f"{one.subject} {one.reference or ''}" for one in problem.premises))
        else:
            whole = plain_text(" ".join([*problem.sentences, problem.question]))
            self._words = _words(whole)
            self._numbers = {*map(exact_value, re.findall(UNSIGNED, whole))}
            self._numbers |= {SPELLED[word] for word in self._words if word in SPELLED}

    def is_copy(self, heading: str, line: str) -> bool:
        words = _words(line)
        if self._has_new_number(line):
            return False
        if self._goal is None:
            return 2 * len(words & self._words) >= len(words)
        return bool(words & self._words) if heading.lower() == "context" else self._goal <= words

    def is_work(self, text: str) -> bool:
        return bool(_CALCULATION.search(text)) or self._has_new_number(text)

    def is_another(self, line: str) -> bool:
        """Return whether a heading's line brings new people or numbers. A calculation in it is the solution's."""
        if calculation := _CALCULATION.search(line):
            line = line[: calculation.start()].rpartition(". ")[0]
        if self._has_new_number(line):
            return True
        names = [word for word in _WORD.findall(line) if word.istitle() and is_first_name(word)]
        names += [one.named.partition("'")[0] for one in parse_sentences(line, _NOBODY) if one.named]
        return any(name.lower() not in self._words for name in names)

    def is_restated(self, sentence: str, reply: str) -> bool:
        words = _words(sentence)
        return (
            3 * len(words & self._words) >= 2 * len(words) > 0
            and _CONCLUDES.isdisjoint(words)
            and (len(words) > 1 or ":" in sentence)
            and not self.is_work(reply)
        )

    def _has_new_number(self, text: str) -> bool:
        return any(exact_value(number[0]) not in self._numbers for number in _AMOUNT.finditer(text))


def restates(problem: Problem | WordProblem | None, reply: str, sentence: str) -> bool:
    """Return whether a sentence of the reply only gives premises again, so that its numbers answer nothing."""
    if not isinstance(problem, Problem):
        return problem is not None and ProblemText(problem).is_restated(sentence, reply)
    graph = graph_of(problem)
    claims = [claim for one in parse_sentences(sentence, graph.names) for claim in one.claims]
    return bool(claims) and all(_is_premise(claim, graph) for claim in claims)


def _is_premise(claim: Claim, graph: Graph) -> bool:
    if claim.subject is None or claim.operands:
        return False
    if claim.compares:
        return claim.value is None
    index = graph.premise_of(claim.subject, None, claim.negated)
    return index is not None and claim.subject != graph.goal and claim.value == graph.premises[index].amount


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
