"""The final answer of a reply that is read by names: a number, a route, or one of two options."""

import re
from collections.abc import Sequence
from itertools import pairwise

from astray.reading.names.links import ARROW, NEGATION
from astray.reading.names.sentences import NAME, SentenceShape, shapes_of
from astray.reading.names.values import NUMBER
from astray.reading.names.walk import Walk
from astray.task.domains.prosqa import ProsQA
from astray.task.problem import Answer

_SIGNED = re.compile(rf"-?{NUMBER.pattern}")
_BOXED = re.compile(r"\\boxed ?(.*)")
_LABELLED = re.compile(r"\S{1,20}: ?-?\d+ ?\S{0,12}")
_CLAUSE = re.compile(r",|\bbut\b|\band\b|(?=\b(?:rather than|instead of)\b)")
_PASSED_OVER = re.compile(r"rather than|instead of")
_UNDECIDED = re.compile(r"\b(?:or|whether|if)\b")


def answer_in(sentences: Sequence[SentenceShape], walk: Walk) -> Answer | None:
    """Return the final answer, which is a number, a route or one of two options."""
    if isinstance(walk.domain, ProsQA):
        return _option(sentences, walk, walk.domain.options(walk.problem))
    declaring = shapes_of(walk.domain.conclusion)[0]
    if walk.problem.counts:
        return _number(sentences, walk, declaring)
    return _route(sentences, walk, declaring)


def _number(sentences: Sequence[SentenceShape], walk: Walk, declaring: re.Pattern[str]) -> float | None:
    """Return the last number that is declared, said of the goal or worked out for it, or else a reply's only number."""
    goal = walk.problem.goal
    for sentence in reversed(sentences):
        found = declaring.search(sentence.shape) or _BOXED.search(sentence.shape)
        words = found[1] if found else sentence.shape
        labelled = sentence is sentences[-1] and _LABELLED.fullmatch(words)
        alone = sentence.names == [goal] or (not sentence.names and (len(sentences) == 1 or labelled))
        if (found or alone) and len(numbers := _SIGNED.findall(words.rpartition("=")[2])) == 1:
            return int(numbers[0])
        if "=" in words and goal in walk.values:
            break
    return walk.values.get(goal)


def _route(sentences: Sequence[SentenceShape], walk: Walk, declaring: re.Pattern[str]) -> str | None:
    """Return the route that is declared, or else that of the steps. Any sound route counts as the problem's own."""
    problem = walk.problem
    route, sound = walk.route, problem.goal in walk.known
    for sentence in reversed(sentences):
        arrows = len(sentence.names) > 2 and all(map(ARROW.fullmatch, sentence.gaps[1:-1]))
        if len(sentence.names) > 1 and (
            declaring.search(sentence.shape) or (arrows and sentence is sentences[-1])
        ):
            route = list(dict.fromkeys(sentence.names))
            if sound and set(route) <= walk.known & walk.steps_left.keys():
                break  # It sums up the steps, in whatever order and however briefly.
            links = [walk.linking.get(pair) for pair in pairwise(route)]
            given = {one.subject for one in walk.premises if one.reference is None}
            starts = route[0] in given or any((name, route[0]) in walk.linking for name in given)
            sound = starts and route[-1] == problem.goal
            sound &= all(index is not None and not walk.premises[index].negated for index in links)
            break
    if sound:
        return str(walk.domain.answer(problem))
    return ", ".join(route) if len(route) > 1 else None


def _option(sentences: Sequence[SentenceShape], walk: Walk, options: Sequence[str]) -> str | None:
    """Return the last option affirmed in a sentence about no other category, or else the one that the steps reach."""
    person = walk.premises[-1].subject
    for sentence in reversed(sentences):
        if set(sentence.names) <= {person, *options} and not _UNDECIDED.search(sentence.shape):
            names, affirmed = iter(sentence.names), set[str]()
            for clause in _CLAUSE.split(sentence.shape):
                own = {next(names) for _ in range(clause.count(NAME))} - {person}
                if not NEGATION.search(clause) and not _PASSED_OVER.search(clause):
                    affirmed |= own
            if len(affirmed) == 1:
                return affirmed.pop()
    reached = [option for option in options if option in walk.reached]
    return reached[0] if len(reached) == 1 else None
