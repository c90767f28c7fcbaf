"""Follows a reply from value to value. A premise is used when its subject gets a number, and not when it is quoted."""

import re
from collections.abc import Sequence
from itertools import pairwise

from astray.reading.graph import graph_of, operand, result_of
from astray.reading.names.sentences import NAME, SentenceShape, shapes_of
from astray.reading.names.walk import Walk

NUMBER = re.compile(r"(?<![\d.,])\d{1,15}+(?![.,]\d)")
_CALCULATION = re.compile(
    r"(?<![\d.,])(\d{1,15}+)[^\d=+*/-]{0,12}?[-+*/] ?(\d{1,15}+)[^\d=+*/-]{0,12}?= ?(-?\d{1,15}+)"
)


def follow_values(sentences: Sequence[SentenceShape], walk: Walk) -> None:
    """Follow a reply from value to value. A premise is used when its subject gets a number, not when it is quoted."""
    recent: list[str] = []
    for sentence in sentences:
        quoted = _quoted(sentence, walk)
        walk.stated |= dict.fromkeys(quoted)
        recent = [*sentence.names[::-1], *recent[:3]]
        if shapes_of(walk.domain.step_opening)[-1].match(sentence.shape):
            _read_opening(sentence, walk)
        end = 0
        for found in _CALCULATION.finditer(sentence.shape):
            _read_lone_numbers(sentence, end, found.start(), quoted, walk)
            first, second, result = map(int, found.groups())
            _read_calculation(first, second, result, recent, walk)
            end = found.end()
        _read_lone_numbers(sentence, end, len(sentence.shape), quoted, walk)


def _quoted(sentence: SentenceShape, walk: Walk) -> list[int]:
    pairs = (pair for one, other in pairwise(sentence.names) for pair in ((one, other), (other, one)))
    return list(dict.fromkeys(walk.linking[pair] for pair in pairs if pair in walk.linking))


def _read_opening(sentence: SentenceShape, walk: Walk) -> None:
    """Record a step in the domain's own form, which has made its pick even if the premise gives no result."""
    if len(sentence.names) != 3:
        return
    _, subject, reference = sentence.names
    if (index := walk.linking.get((reference, subject))) is None:
        if subject not in walk.reached:
            walk.take(None, reference, subject)
    elif walk.premises[index].negated and subject not in walk.reached and walk.can_start_from(reference):
        walk.take(index, reference, subject)
        walk.concluded.append(index)


def _start_value(index: int, walk: Walk) -> float | None:
    reference = walk.reference(index) or ""
    return walk.values.get(reference, graph_of(walk.problem).truth.get(reference))


def _expected(index: int, walk: Walk) -> float | None:
    premise, start = walk.premises[index], _start_value(index, walk)
    if premise.reference is None:
        return premise.amount
    return None if start is None else result_of(start, premise)


def _read_calculation(first: int, second: int, result: int, recent: Sequence[str], walk: Walk) -> None:
    """Give a calculation to the nearest subject with that amount, or else to the only premise with both its numbers."""
    named = [index for name in recent for index in walk.about.get(name, ()) if walk.reference(index)]
    graph = graph_of(walk.problem)
    fitting = [
        index
        for index in (*named, *(i for name in graph.truth for i in graph.following.get(name, ())))
        if {_start_value(index, walk), operand(walk.premises[index])} == {first, second}
    ]
    near = [i for i in named if i in fitting] or [i for i in named if operand(walk.premises[i]) == second]
    if near or len(set(fitting)) == 1:
        results = first + second, first - second, first * second, first / (second or 1)
        _give_value((near or fitting)[0], result, walk, slip=result not in results)
    elif recent and recent[0] in walk.reached:
        walk.values[recent[0]] = result
    else:
        walk.unexplained.add(recent[0] if recent else "")


def _read_lone_numbers(
    sentence: SentenceShape, start: int, end: int, quoted: Sequence[int], walk: Walk
) -> None:
    """Take a number on its own as the value of the subject before it, unless a premise that is quoted has it."""
    amounts = {operand(walk.premises[index]) for index in quoted}
    numbers = [int(number) for number in NUMBER.findall(sentence.shape)]
    for found in NUMBER.finditer(sentence.shape, start, end):
        before, number = sentence.shape[: found.start()], int(found[0])
        names = sentence.names[: before.count(NAME)][::-1][:3]
        if not names:
            continue
        # A value may equal an amount of the same sentence, which then has the number twice.
        is_both = numbers.count(number) > 1 and any(
            _expected(index, walk) == number for index in walk.about.get(names[0], ())
        )
        if number in amounts and not is_both and not before.rstrip().endswith("="):
            continue
        owners = [i for name in names for i in walk.about.get(name, ()) if _expected(i, walk) == number]
        if owners:
            _give_value(owners[0], number, walk)
        elif names[0] not in walk.reached and not any(
            operand(walk.premises[index]) == number for index in walk.about.get(names[0], ())
        ):
            walk.unexplained.add(names[0])


def _give_value(index: int, value: float, walk: Walk, *, slip: bool = False) -> None:
    subject, reference = walk.premises[index].subject, walk.reference(index)
    walk.values[subject] = value
    if subject in walk.reached:
        return
    if walk.can_start_from(reference):
        walk.take(index, reference, subject, slip=slip)
        walk.concluded.append(index)
    else:
        walk.unexplained.add(subject)
        walk.stated[index] = None
