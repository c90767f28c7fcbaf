"""The final answer in plain text."""

import re
from fractions import Fraction

from astray.reading.numerals import SIGNED, SPELLED, exact, plain

_MARK = re.compile(
    r"(?=[\\fa<#]|^ )(?:(?P<sure>\\boxed|final answer\b(?: is\b)?|"
    r"\banswer(?: to [a-z ]{1,30}?)? (?:is|would be|will be|should be)\b)"
    r"(?! not\b)|\banswer ?[:=]|<answer>|####(?!#)|^ *+A:)",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE = re.compile(r"[\s:]*+((?:[^\n.!?]++|[.!?](?=\S))*+)")
_QUANTITY = re.compile(
    rf"(?<![^\W\d])(?P<first>{SIGNED})(?:(?: (?P<part>\d{{1,3}}))?/(?P<under>\d++)|[eE](?P<power>[-+]?\d++))?"
)
_ASIDE = re.compile(r" (?:steps?\b|(?:\w{1,20} )?(?:more|fewer|less) (?:\w{1,20} )?than\b)")
_SUM = re.compile(r"(?:[^\W\d_]{1,20} ){0,2}[ (]*+-?[\d.][^=,;]*+=")
_OPERATOR = re.compile(r"[ %)]*+(?:[^\W\d_]{1,20} )?[-+*/] ?\(?\d")
_OPENING_WORD = re.compile(r"([a-z-]++)(?: (?!of\b|hundred|thousand|million)[a-z]++)?\W*+$")
_DIGIT = re.compile(r"\d")
_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_TAIL = 2000


def final_answer(text: str, likely: float | None = None) -> float | None:
    """The last answer that is declared as one; else `likely`; else the last number."""
    declared, answer = _declared(text)
    if declared:
        return answer
    return _last_number(text) if likely is None else likely


def declared_answer(text: str) -> float | None:
    return _declared(text)[1]


def _declared(text: str) -> tuple[bool, float | None]:
    marks = list(_MARK.finditer(text))
    if not marks:
        return False, None
    digits = _LAST_DIGIT.match(text)
    last_digit = digits.end() if digits else 0
    end, refused = len(text), False
    for mark in reversed(marks):
        found = _SENTENCE.match(text, mark.end(), end)
        assert found is not None
        sentence, end = found[1], mark.start()
        if quantity := _QUANTITY.search(sentence):
            alone = (
                not sentence[: quantity.start()].strip(" (")
                and not _OPERATOR.match(sentence, quantity.end())
                and "=" not in sentence
            )
            # `Answer:` also opens whole solutions, `####` is also a heading, and prose speaks of answers.
            if alone or found.end() >= last_digit or (mark["sure"] and " is" in mark[0]):
                return True, _result(sentence, quantity, boxed=mark[0] == "\\boxed")
        elif (word := _OPENING_WORD.match(sentence.lower())) and word[1] in SPELLED:
            return True, SPELLED[word[1]]
        elif mark["sure"] and found.end() >= last_digit and not mark[0].lower().endswith("answer"):
            # "The answer is unknown": the number before it is not the answer.
            refused = True
    return refused, None


def _result(sentence: str, quantity: re.Match[str], *, boxed: bool) -> float | None:
    """The first number, or if a calculation starts there, its result."""
    while _OPERATOR.match(sentence, quantity.end()) or (quantity["under"] and not boxed):
        equation = _SUM.match(sentence, quantity.start())
        result = equation and _QUANTITY.search(sentence, equation.end())
        if not result:
            return _value(quantity) if quantity["under"] else None
        quantity = result
    return _value(quantity)


def _last_number(text: str) -> float | None:
    digits = _LAST_DIGIT.match(text)
    if digits is None:
        return None
    # A number that the window cuts in two is too long to be read anyway.
    start = max(0, digits.end() - _TAIL)
    for quantity in reversed(list(_QUANTITY.finditer(text, start))):
        if not _ASIDE.match(text, quantity.end()) or not _DIGIT.search(text, start, quantity.start()):
            return _value(quantity)
    return None


def _value(quantity: re.Match[str]) -> float | None:
    value = exact(quantity["first"])
    if value is None:
        return None
    if quantity["power"]:
        return plain(value * Fraction(10) ** int(quantity["power"])) if len(quantity["power"]) < 4 else None
    if quantity["under"]:
        under = exact(quantity["under"])
        if not under:
            return None
        if quantity["part"]:
            part = Fraction(int(quantity["part"])) / under
            return plain(value - part if value < 0 else value + part)
        return plain(Fraction(value) / under)
    return plain(value)
