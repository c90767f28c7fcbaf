"""What a problem gives and asks for, as evidence of which number answers it. The right answer is never used."""

import re
from functools import cached_property

from astray.reading.answers.quantities import MEASURES, SMALL_WORDS, Quantity, quantities, stem
from astray.reading.markup import plain_text
from astray.reading.name_finder import is_first_name
from astray.reading.numerals import UNSIGNED, as_number, exact_value
from astray.task.problem import Problem
from astray.task.words import WordProblem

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
        text = plain_text(self.text)
        return quantities(text, 0, len(text))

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
