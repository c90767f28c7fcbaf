"""The final answer in plain text."""

import re
from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate

from astray.reading.asides import REFUSAL, sentence_start, without_asides
from astray.reading.markup import BOLD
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
_OPERATOR = re.compile(r"[ %)]*+(?:[^\W\d_][^\W\d]{0,20}(?:/[a-z]{1,20})?[ )]++){0,3}?[-+*/][ (]*+\d")
_PREPOSITION = r"\b(?:for|of|on|after|in|over|per|at|with|from|across|during|among|between)"
_KNOWN = re.compile(rf"{_PREPOSITION} (?:the|his|her|their|its|all|these|those|each of) $", re.IGNORECASE)
_CIRCUMSTANCE = re.compile(rf"(?<!total )(?<!sum ){_PREPOSITION} $", re.IGNORECASE)
_EQUATED = re.compile(r"(?:\b(?:which|that) (?:is|makes|equals)|\b(?:comes to|total of|totaling)|=) ?$")
_LAST_EQUALS = re.compile(r".*=[ (]*+(?=-?\.?\d)", re.DOTALL)
_OPENING_WORD = re.compile(r"([a-z-]++)(?: (?!of\b|hundred|thousand|million)[a-z]++)?\W*+$")
_PLAIN_ENDING = re.compile(r"\banswer is -?\d[\d,.]*+\s*+\Z")
_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_TAIL = 2000


Restates = Callable[[str], bool]


def final_answer(marked: str, likely: float | None, restates: Restates) -> float | None:
    """The last answer that is declared as one; else `likely`; else the number that the reply ends on."""
    reply = _AnswerFinder(marked, restates)
    declared, answer = reply.declared()
    if declared:
        return answer
    return reply.closing_number() if likely is None else likely


def declared_answer(marked: str) -> float | None:
    return _AnswerFinder(marked, lambda _: False).declared()[1] if _MARK.search(marked) else None


class _AnswerFinder:
    def __init__(self, marked: str, restates: Restates) -> None:
        self.restates = restates
        # Most replies end on a plain declaration, which nothing before it can change.
        ending = _PLAIN_ENDING.search(marked, max(0, len(marked) - 40))
        parts = (ending[0] if ending else without_asides(marked)).split(BOLD)
        self.text = "".join(parts)
        self.bold = set(accumulate(map(len, parts[:-1])))
        """Where bold numbers end."""
        digits = _LAST_DIGIT.match(self.text)
        self.last_digit = digits.end() if digits else 0

    def declared(self) -> tuple[bool, float | None]:
        text = self.text
        marks = list(_MARK.finditer(text))
        first_sure = next((mark.start() for mark in marks if mark["sure"]), len(text))
        equals = text.find("="), text.rfind("=")
        end, refused = len(text), False
        for mark in reversed(marks):
            found = _SENTENCE.match(text, mark.end(), end)
            assert found is not None
            sentence, end = found[1], mark.start()
            last = found.end() >= self.last_digit
            if quantity := _QUANTITY.search(text, *found.span(1)):
                opens = not text[found.start(1) : quantity.start()].strip(" (")
                alone = opens and not _OPERATOR.match(text, quantity.end()) and "=" not in sentence
                in_prose = text[max(0, end - 4) : end].lower() == "the "
                if mark["sure"]:
                    labelled = not in_prose and text.startswith((":", "\n", " \n"), mark.end())
                    stands = " is" in mark[0] or mark[0] == "\\boxed" or last
                    stands |= labelled and (equals[1] < found.end() or "\n" not in found[0])
                else:
                    # `Answer:` also opens whole solutions, `####` is also a heading, and prose speaks of answers.
                    after_work = mark[0] != "####" and 0 <= equals[0] < end and equals[1] < found.end()
                    stands = (last or after_work) and not (in_prose and first_sure < end)
                    stands = stands and (alone or not self.restates(sentence))
                if alone or stands:
                    return True, self._named(found, quantity, opens=opens, boxed=mark[0] == "\\boxed")
            elif (word := _OPENING_WORD.match(sentence.lower())) and word[1] in SPELLED:
                return True, SPELLED[word[1]]
            elif mark["sure"] and last and not mark[0].lower().endswith("answer"):
                # "The answer is unknown": the number before it is not the answer.
                refused = True
        return refused, None

    def _named(self, found: re.Match[str], first: re.Match[str], *, opens: bool, boxed: bool) -> float | None:
        """The answer among the numbers of a declaring sentence."""
        text, end = self.text, found.end()
        chosen = first
        if not opens and not boxed and end - first.start() < _TAIL:
            numbers = self._likeliest(list(_QUANTITY.finditer(text, first.start(), end)))
            computed = self._computed(end)
            chosen = (
                [one for one in numbers if computed is not None and _value(one) == computed]
                or [one for one in numbers if self._follows(_EQUATED, one)][-1:]
                or [one for one in numbers if not self._follows(_CIRCUMSTANCE, one)]
                or numbers
            )[0]
        return _result(text[:end], chosen, boxed=boxed)

    def closing_number(self) -> float | None:
        text = self.text
        # A number that the window cuts in two is too long to be read anyway.
        window = max(0, self.last_digit - _TAIL)
        numbers = list(_QUANTITY.finditer(text, window))
        while len(numbers) > 1 and _ASIDE.match(text, numbers[-1].end()):
            numbers.pop()
        if not numbers:
            return None
        start = sentence_start(text, window, numbers[-1].start())
        rest = _SENTENCE.match(text, numbers[-1].start())
        assert rest is not None
        if REFUSAL.search(text, start) or self.restates(text[start : min(rest.end(), start + 2 * _TAIL)]):
            return None
        # What stands before an equals sign is no result.
        start = max(start, text.rfind("=", start, numbers[-1].start()))
        numbers = self._likeliest([one for one in numbers if one.start() >= start])
        kept = len(numbers)
        while kept > 1 and self._follows(_CIRCUMSTANCE, numbers[kept - 1]):
            kept -= 1
        if kept < len(numbers) and _value(numbers[kept - 1]) == self._computed(len(text)):
            return _value(numbers[kept - 1])
        return _value(numbers[-1])

    def _likeliest(self, numbers: list[re.Match[str]]) -> list[re.Match[str]]:
        """Keep the numbers that do not refer back, as `for the 3 hats` does; the bold ones, if any."""
        numbers = [
            one
            for one in numbers
            if not self._follows(_KNOWN, one) and not _ASIDE.match(self.text, one.end())
        ] or numbers
        return [one for one in numbers if one.end() in self.bold] or numbers

    def _follows(self, words: re.Pattern[str], quantity: re.Match[str]) -> bool:
        return words.search(self.text, max(0, quantity.start() - 24), quantity.start()) is not None

    def _computed(self, end: int) -> float | None:
        """The result of the last calculation before `end`."""
        equals = _LAST_EQUALS.match(self.text, max(0, end - _TAIL), end)
        result = equals and _QUANTITY.match(self.text, equals.end())
        return _value(result) if result else None


def _result(sentence: str, quantity: re.Match[str], *, boxed: bool) -> float | None:
    """The first number, or if a calculation starts there, its result."""
    while _OPERATOR.match(sentence, quantity.end()) or (quantity["under"] and not boxed):
        equation = _SUM.match(sentence, quantity.start())
        result = equation and _QUANTITY.search(sentence, equation.end())
        if not result:
            return _value(quantity) if quantity["under"] else None
        quantity = result
    return _value(quantity)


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
