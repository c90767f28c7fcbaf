"""This module finds the quantities in a text, and those that a problem gives and asks for.

They are the evidence of which number in a reply is its answer. The right answer is never used.
"""

import re
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from astray.reading.name_finder import is_first_name
from astray.reading.text import SIGNED, SPELLED, UNSIGNED, as_number, exact_value, plain_text
from astray.task.english import words
from astray.task.problem import Problem, WordProblem

SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
# Each measure's kind, and its size within the kind where that is fixed.
MEASURES: dict[str, tuple[str, int | None]] = {
    "second": ("time", 1), "minute": ("time", 60), "hour": ("time", 3600), "day": ("time", 86400),
    "week": ("time", 604800), "month": ("age", 1), "year": ("age", 12), "cent": ("money", 1),
    "dollar": ("money", 100), "inch": ("length", 1), "foot": ("length", 12), "yard": ("length", 36),
    "mile": ("length", 63360), "centimeter": ("metric", 1), "meter": ("metric", 100),
    "kilometer": ("metric", 100000), "ounce": ("weight", 1), "pound": ("weight", 16), "gram": ("mass", 1),
    "kilogram": ("mass", 1000), "milliliter": ("volume", 1), "liter": ("volume", 1000),
    "percent": ("share", None), "dozen": ("count", None),
}  # fmt: skip
_SAME = {
    "%": "percent", "percentage": "percent", "sec": "second", "min": "minute", "h": "hour", "hr": "hour",
    "¢": "cent", "euro": "dollar", "usd": "dollar", "feet": "foot", "ft": "foot", "inche": "inch", "cm": "centimeter",
    "m": "meter", "km": "kilometer", "oz": "ounce", "lb": "pound", "g": "gram", "kg": "kilogram",
    "ml": "milliliter", "l": "liter", "people": "person", "children": "child", "k": "thousand",
}  # fmt: skip
COMPARATIVES = frozenset(("more", "fewer", "less"))
SMALL_WORDS = words(
    "a an the and or but so of to in on at for by from with per each than as if is are was were be been do does did "
    "has have had will would can could should must it he she they them his her their its this that these those "
    "there what which who how many much more fewer less after before when while because since about"
)
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_SHORT_SCALES = {"M": "million", "B": "billion", "bn": "billion"}
_SPELLED = "|".join(sorted(SPELLED, key=len, reverse=True))
_NUMBER = re.compile(
    r"(?<!\w)(?<!\d[.,])(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)(?![\d:])|"
    rf"(?P<first>-?\d{{1,3}}(?: \d{{3}}(?![\d/]))++(?:\.\d++)?|{SIGNED})"
    r"(?:(?:(?: and | )(?P<part>\d{1,3}))?/(?P<under>\d++(?:,\d{3})*+(?:\.\d++)?)|[eE](?P<power>[-+]?\d++))?"
    r"(?P<odd>(?:(?:[.,:]| : )\d++)++| ?[√π±]| ?\^ ?-?\d|\.\.\.(?= ?[a-z]))?|"
    rf"(?P<spelled>(?i:(?:{_SPELLED}|a(?= (?:{'|'.join(SCALES)})))"
    rf"(?:(?:(?<=hundred) and)? (?:{_SPELLED}|{'|'.join(SCALES)})\b){{0,9}}))"
    rf"(?:(?:-| (?=\w++ of\b))(?P<named>{'|'.join(_PARTS)})s?)?(?![\w-]))"
    r"(?P<half> and a half\b)?(?P<ordinal>(?:st|nd|rd|th)\b)?"
)
_UNIT = re.compile(r" ?([%¢])|[ -]?((?:[^\W\d_]{1,20}+ ?){1,4})")
_NO_QUANTITY = re.compile(r"(?:[\^_] ?|(?<!#)#|\[\^?(?=\d\]))$")
_WORDS = r"(?:/[a-z]{1,20}+)?[ %)]*+(?P<words>(?:\(?[^\W\d_]{1,20}+(?:/[a-z]{1,20}+)?[ )]*+){1,4}?)??"
_OPERATOR = re.compile(rf"{_WORDS}(?P<sign>[-+*/]|\b(?:x|times|plus|minus|divided by|multiplied by) )[ (]*+")
_AFTER_SIGN = re.compile(r"(?:[+*]|[\w)] ?/|[=(] ?[^\W\d]\w{0,20} ?-|\) ?-)[ (]*+$")
_BEFORE_SIGN = re.compile(r"[ )]*+[+*] ?[\w(]|\([\d.][-+*/\d. ]*+\) ?=")
_AFTER_EQUALS = re.compile(r"(?:[=≈]>?|->|\bequals)[ (~]*+$")
_BEFORE_EQUALS = re.compile(r"(?: [a-z]{1,20})?[ )]*+[=≈]")
_YIELDS = re.compile(r"(?: [a-z]{1,20})?,? (?:(?:which|that) )?(?:is|gives|makes|leaves)(?: us)? ")
_NO_ONE_VALUE = re.compile(r"(?:[√±∓]|\+/-|plus or minus) ?$")
_NEGATIVE = re.compile(r"\bnegative $")
_BELOW_ZERO = re.compile(r"(?: ?°[CF]?| degrees?)? below zero")
_AND = re.compile(r" ?[a-z]{1,12},?(?: and)? ")


class Quantity(NamedTuple):
    """This is a number in a text, with its unit and its role in a calculation."""

    start: int
    end: int
    value: float | None
    """This is None if no one number stands for the quantity, as for `3:30`, `2√3`, `±63` or `1/0`."""
    units: tuple[str, ...] = ()
    """These are the stems of the words after it, up to the first small word."""
    spelled: bool = False
    ordinal: bool = False
    inputs: tuple[float | None, ...] = ()
    """This is what it feeds into a calculation: its value, or both numbers of `36/6 =`.

    It is empty if it is no operand.
    """
    result: bool = False
    """This says whether it follows an equals sign, and is no operand."""
    converted: tuple[tuple[str, float | None], ...] = ()
    """For a quantity such as `2 hours and 15 minutes`, this holds its value in each of the two units."""

    @property
    def operand(self) -> bool:
        return bool(self.inputs)


def stem(word: str) -> str:
    """Return one form for a word's singular, plural and short form."""
    word = word.lower()
    if len(word) > 2 and word not in _SAME and not word.endswith("ss"):
        word = word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")
    word = word.replace("metre", "meter").replace("litre", "liter")
    return _SAME.get(word, word)


def quantities(text: str, start: int, end: int) -> list[Quantity]:
    """Return the quantities between two places of a text. Exponents, subscripts and footnote marks are none."""
    numbers = [
        one for one in _NUMBER.finditer(text, start, end) if not follows(text, _NO_QUANTITY, one.start())
    ]
    found = [
        Quantity(*one.span(), _value(one), _units(text, one, end), bool(one["spelled"]), bool(one["ordinal"]))
        for one in numbers
    ]
    operands = set()
    for left, right in pairwise(one for one in found if not one.spelled):
        between = _OPERATOR.fullmatch(text, left.end, right.start)
        # After words, a dash is a minus sign only in an equation.
        if between and (not between["words"] or between["sign"] != "-" or "=" in text[right.end : end]):
            operands |= {left.start, right.start}
    joined: list[Quantity] = []
    for one, number in zip(found, numbers, strict=True):
        divided = (
            tuple(_written_number(number[part]) for part in ("first", "under")) if number["under"] else ()
        )
        if (
            one.start in operands
            or follows(text, _AFTER_SIGN, one.start)
            or _BEFORE_SIGN.match(text, one.end)
            or (divided and _BEFORE_EQUALS.match(text, one.end))
        ):
            joined.append(one._replace(inputs=(one.value, *divided)))
        elif joined and (whole := _compound(text, joined[-1], one)):
            joined[-1] = whole
        else:
            in_words = joined and joined[-1].operand and _YIELDS.fullmatch(text, joined[-1].end, one.start)
            joined.append(one._replace(result=bool(in_words) or follows(text, _AFTER_EQUALS, one.start)))
    return joined


# Several replies to one problem are often read in a row.
@lru_cache(maxsize=32)
def _quantities_of_problem(problem: str) -> list[Quantity]:
    text = plain_text(problem)
    return quantities(text, 0, len(text))


def follows(text: str, words: re.Pattern[str], place: int) -> bool:
    """Return whether a pattern that ends in `$` matches right before `place`."""
    return any(found.end() == place for found in words.finditer(text, max(0, place - 32), place))


def _compound(text: str, large: Quantity, small: Quantity) -> Quantity | None:
    """Join quantities such as `2 hours` and `15 minutes` into one. Return None if they do not belong together."""
    if not (large.units and small.units and _AND.fullmatch(text, large.end, small.start)) or large.operand:
        return None
    kind, size = MEASURES.get(large.units[0], ("", None))
    other, part = MEASURES.get(small.units[0], ("", None))
    if kind != other or not size or not part or size <= part:
        return None
    if large.value is None or small.value is None:
        return large._replace(end=small.end, value=None)
    if small.value * part >= size:
        return None
    total = Fraction(str(large.value)) * size + Fraction(str(small.value)) * part
    converted = ((large.units[0], as_number(total / size)), (small.units[0], as_number(total / part)))
    return large._replace(end=small.end, value=None, units=(), converted=converted)


def _units(text: str, number: re.Match[str], end: int) -> tuple[str, ...]:
    found = _UNIT.match(text, number.end(), end)
    if found and not found[0].startswith(" ") and (scale := _SHORT_SCALES.get(found[0].split()[0])):
        return (scale,)
    units = ["fraction"] if (number["under"] and not number["part"]) or number["named"] else []
    for word in (found[1] or found[2]).lower().split() if found else ():
        if word in SMALL_WORDS - COMPARATIVES:
            break
        units.append(stem(word))
    return tuple(units)


def _value(number: re.Match[str]) -> float | None:
    if number["hour"]:
        return int(number["hour"]) if number["minute"] == "00" else None
    value = (
        _spelled(number["spelled"]) if number["spelled"] else exact_value(number["first"].replace(" ", ""))
    )
    if value is None or number["odd"] or follows(number.string, _NO_ONE_VALUE, number.start()):
        return None
    if follows(number.string, _NEGATIVE, number.start()) or _BELOW_ZERO.match(number.string, number.end()):
        value = -value if value > 0 else value
    if number["named"]:
        return as_number(Fraction(value, _PARTS[number["named"]]))
    if number["power"]:
        return as_number(value * Fraction(10) ** int(number["power"])) if len(number["power"]) < 4 else None
    part = Fraction(1, 2) if number["half"] else Fraction(0)
    if number["under"]:
        if not (under := exact_value(number["under"])):
            return None
        if not number["part"]:
            return as_number(Fraction(value) / under)
        part = Fraction(int(number["part"])) / under
    return as_number(value - part if value < 0 else value + part)


def _written_number(written: str) -> float | None:
    value = exact_value(written.replace(" ", ""))
    return None if value is None else as_number(value)


def _spelled(written: str) -> int:
    total = group = 0
    for word in written.lower().split():
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        elif word != "and":
            group += SPELLED.get(word, 1)
    return total + group


# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]++")
_SUBJECT = re.compile(r"\b([A-Z][a-z]++)(?:'s| is| has| had)\b")
_ASKS = re.compile(r"\b(?:how|what|calculate|find|determine|compute)\b", re.IGNORECASE)
_COUNTED = re.compile(
    r"\b(?:how (?:many|much)|number of|what|which) (?:more |fewer |less )?((?:[a-z]{1,20}+ ?){1,3})",
    re.IGNORECASE,
)
_COMPARISON = re.compile(r"\bhow (?:many|much) (more|less|[a-z]{1,20}er)\b", re.IGNORECASE)
_MEASURED = re.compile(r"\b(?:in|as an?|nearest|the) (?:square |cubic |whole )?([a-z]++)", re.IGNORECASE)
_MONEY = re.compile(
    r"how much|cost|price|money|profit|pay|spen[dt]|earn|salary|income|amount|bill|worth|value"
)
_NO_MONEY = re.compile(r"how (?:long|old|far|fast|much (?:time|longer))|number of")
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:dollar|euro)")
_PRICE = re.compile(rf"[$€£¥₹][ *]{{0,3}}({UNSIGNED})(?! ?\$)|({UNSIGNED}) ?[€£]")
_IRREGULAR = {
    "paid": "pay", "spent": "spend", "made": "make", "sold": "sell", "bought": "buy", "took": "take", "ran": "run",
    "ate": "eat", "got": "get", "gave": "give", "remain": "left", "remaining": "left", "altogether": "total",
    "all": "total", "together": "total", "combined": "total",
}  # fmt: skip
_REACH = 4000


class Question:
    """This is what a problem gives and asks for.

    It is worked out only when a reply leaves a choice of numbers. The right answer is never used.
    """

    def __init__(self, problem: Problem | WordProblem | None, reply: str = "") -> None:
        self._problem, self._reply = problem, reply

    @cached_property
    def text(self) -> str:
        """Return the whole problem. Of a graph, only the amounts and the question are kept."""
        problem = self._problem
        if isinstance(problem, Problem):
            amounts = "".join(f"{abs(premise.amount)}. " for premise in problem.premises)
            return f"{amounts}How many {problem.topic} does {problem.goal} have?"
        return " ".join([*problem.sentences, problem.question])[-_REACH:] if problem else ""

    @cached_property
    def _asking(self) -> str:
        """Return the words that ask: from the `How` or `What` of the last sentence that has one."""
        sentences = re.split(r"(?<=[.?!])(?<!Mr\.)(?<!Mrs\.)(?<!Ms\.) ", self.text.strip())
        asking = next((found for one in reversed(sentences) if (found := _ASKS.search(one))), None)
        if asking is None:
            return sentences[-1]
        opening = re.match(r"(?i)in \w+, ", asking.string)
        return (opening[0] if opening else "") + re.split(r" if | given ", asking.string[asking.start() :])[0]

    @cached_property
    def _quantities(self) -> list[Quantity]:
        return _quantities_of_problem(self.text)

    @cached_property
    def given(self) -> set[float | None]:
        return {one.value for one in self._quantities} - {None}

    @cached_property
    def units(self) -> set[str]:
        """Return the stems of what is asked for: `bag`, `minute`, `percent`, or `dollar` for any money."""
        counted = _COUNTED.search(self._asking)
        units = set()
        for word in counted[1].lower().split() if counted else ():
            if word in SMALL_WORDS:
                break
            units.add(stem(word))
        if not units & MEASURES.keys() and "how many" not in self._asking.lower():
            units |= {
                unit
                for found in _MEASURED.finditer(self._asking)
                if (unit := stem(found[1])) in MEASURES and (unit == "percent" or found[0][:3] != "the")
                if found[1].endswith("s") or unit in ("percent", "foot") or "nearest" in found[0]
            }
            if "nearest cent" in self._asking or (
                not units & MEASURES.keys()
                and _MONEY.search(self._asking.lower())
                and not _NO_MONEY.search(self._asking.lower())
                and _CURRENCY.search(self.text)
            ):
                units = units - {"cent"} | {"dollar"}
        compared = re.search(r"(?i)how (?:many|much) (more|fewer|less)\b", self._asking)
        return (units | {compared[1].lower()} if compared else units) - {"total"}

    @cached_property
    def preposition(self) -> str | None:
        found = re.search(r"(?i)\b(in|after|for|by|at) (?:how (?:many|much)|what)\b", self.text)
        return found[1].lower() if found else None

    @cached_property
    def _prices(self) -> set[float | None]:
        """Return the values that the reply writes with a currency sign, which plain text has lost."""
        values = (exact_value("".join(found)) for found in _PRICE.findall(self._reply[-2 * _REACH :]))
        return {as_number(value) for value in values if value is not None}

    @cached_property
    def _words(self) -> set[str]:
        return _content(self._asking)

    @cached_property
    def _key_words(self) -> set[str]:
        asked, _ = self._names
        # In `How many cups remain`, the verb is taken for part of the unit.
        return self._words - _content(" ".join((self.units - {"remain"}) | asked))

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """Return whom the question is about, and the problem's other people."""
        asked = {word for word in _WORD.findall(self._asking)[1:] if word.istitle()}
        whole, problem = self.text, self._problem
        if isinstance(problem, Problem):
            whole = " ".join(premise.subject for premise in problem.premises)
        named = {word for word in _WORD.findall(whole) if word.istitle() and is_first_name(word)}
        named |= {word for word in _SUBJECT.findall(whole) if word.lower() not in SMALL_WORDS}
        return asked, named - asked if asked else set()

    def about(self, words: str) -> int:
        """Return 1 if the words name whom the question is about, -1 if they name only others, and else 0."""
        asked, others = self._names
        named = set(_WORD.findall(words))
        if named & asked:
            return 1
        return -1 if named & others else 0

    def is_price(self, quantity: Quantity) -> bool:
        return quantity.value in self._prices or "dollar" in quantity.units[:1]

    def is_echo(self, quantity: Quantity) -> bool:
        """Return whether the problem has this number with this unit, as in `for the next 28 days`."""
        return any(
            (one.value, one.converted) == (quantity.value, quantity.converted)
            and (set(one.units) & set(quantity.units) or one.units == quantity.units)
            for one in self._quantities
        )

    def has_unit(self, quantity: Quantity) -> bool:
        """Return whether it is in the unit that is asked for."""
        if "dollar" in self.units and self.is_price(quantity):
            return True
        units = quantity.units[:1] if MEASURES.keys() & quantity.units[:1] else quantity.units
        return not self.units.isdisjoint([*units, *dict(quantity.converted)])

    def has_other_unit(self, quantity: Quantity) -> bool:
        """Return whether it measures in another unit than the one that is asked for."""
        measured = quantity.converted or MEASURES.keys() & quantity.units[:1] or self.is_price(quantity)
        if "how much" in self._asking.lower() and MEASURES.keys().isdisjoint(self.units):
            # `How much water` may be answered in any measure.
            measured = self.is_price(quantity)
        return bool(self.units and measured) and not self.has_unit(quantity)

    def is_foreign(self, words: str) -> bool:
        """Return whether these are several words, none of which the problem has."""
        own = _content(words)
        return bool(self.text) and len(own) > 2 and own.isdisjoint(_content(self.text) | self._names[1])

    def states(self, words: str, worked_out: set[float | None]) -> bool:
        """Return whether the words only say what the problem does, with its numbers or ones that were worked out."""
        numbers = [one for one in quantities(words, 0, len(words)) if not one.spelled]
        known = all(self.is_echo(one) or one.value in worked_out - self.given for one in numbers)
        own = _content(words)
        return known and 3 * len(own & _content(self.text)) > 2 * len(own)

    def fit(self, words: str) -> float:
        """Return the share of the question's own words that are among these."""
        return len(self._words & _content(words)) / len(self._words) if self._words else 0

    def shared_words(self, words: str) -> int:
        """Return how many of the question's own words are among these, not counting its unit or its people."""
        return len(self._key_words & _content(words))

    def is_answered_by(self, words: str) -> bool:
        """Return whether these have all the words with which it says what it asks for, and are about no one else."""
        # `She ran 28 km` does not say how much farther she must run.
        comparison = _COMPARISON.search(self._asking)
        if comparison and comparison[1].lower() not in words.lower():
            return False
        return 0 < len(self._key_words) == self.shared_words(words) and self.about(words) >= 0


def _content(text: str) -> set[str]:
    words = (_IRREGULAR.get(word, word) for word in _WORD.findall(text.lower()) if word not in SMALL_WORDS)
    return {
        re.sub(r"(?<=...)(?:ing|ed|e)$", "", stem(word))
        for word in words
        if len(word) > 1 or not word.isascii()
    }
