"""Whether the solution of a word problem has its distractor's numbers, and whether it calculates with them."""

import re

from astray.reading.numerals import UNSIGNED, as_number, exact_value
from astray.task.words import WordProblem

_NUMBER = re.compile(UNSIGNED)
_UNIT = r"[ %)]*+(?:(?:/(?=[^\W\d]))?[^\W\d_][\w']{0,20}+[ )]*+){0,4}?"
_SIGN = r"(?:[-+*/^]|\b(?:x|times|plus|minus|multiplied by|divided by)\b)"
_BEFORE_SIGN = re.compile(rf"{_UNIT}{_SIGN}[ (]*+(?:-?\.?\d|[a-z]\b(?! [a-z]))|% of\b")
_AFTER_SIGN = re.compile(
    rf"(?:\d{_UNIT}{_SIGN}|\b[a-z] ?[-+*/]|(?:%|\bhalf|/\d{{1,3}}) of|\btwice|"
    rf"\b(?:add|subtract|multiply|divide|dividing|adding|subtracting|multiplying|(?:sum|product) of)"
    rf"(?: the)?(?: [\d.,]{{1,20}}{_UNIT}(?:and|to|from|by)(?: the)?)?)[ (]*+$",
    re.IGNORECASE,
)
_REACH = 70
_LAST_WORD = re.compile(
    r"(?:[-+*/^]|\b(?:x|times|plus|minus|by|of|twice|and|to|from|the|add\w*|subtract\w*|multiply\w*|divid\w*))"
    r"[ (]*+$",
    re.IGNORECASE,
)
_CALCULATION = re.compile(
    rf"\d(?!/\d++(?! ?=))(?:{_BEFORE_SIGN.pattern})|\b(?:twice|half of|sum of|product of|"
    r"(?:add|subtract|multiply|divide|dividing)(?:ing)?)(?: the)? \d",
    re.IGNORECASE,
)


def calculates(text: str) -> bool:
    """Return whether any number is an operand. A fraction on its own is only a number."""
    return _CALCULATION.search(text) is not None


def distractor_in(text: str, problem: WordProblem, answer: float | None) -> tuple[bool, bool]:
    """Return whether the distractor is used, and whether any of its numbers occurs: the paper's count (App. A.2)."""
    wanted = {exact_value(number) for written in problem.numbers for number in _NUMBER.findall(written)} - {
        None
    }
    if answer != problem.answer and any(
        number is not None and as_number(number) == answer for number in wanted
    ):
        return True, True
    mentioned = False
    verdicts: dict[str, bool] = {}
    tried: set[tuple[str, str]] = set()
    for number in _NUMBER.finditer(text):
        if (hit := verdicts.get(number[0])) is None:
            hit = verdicts[number[0]] = exact_value(number[0]) in wanted
        if hit:
            # A looping reply sets the number in the same words again and again.
            start, end = number.span()
            around = text[max(0, start - _REACH) : start], text[start : end + _REACH]
            if around not in tried and _is_operand(text, number):
                return True, True
            tried.add(around)
            mentioned = True
    return False, mentioned


def _is_operand(text: str, number: re.Match[str]) -> bool:
    start, end = number.span()
    if _BEFORE_SIGN.match(text, end, end + _REACH):
        return True
    return bool(
        _LAST_WORD.search(text, max(0, start - 14), start)
        and _AFTER_SIGN.search(text, max(0, start - _REACH), start)
    )
