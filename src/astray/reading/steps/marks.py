"""Reduces a sentence in any notation to its numbers, people and variables. Layout is thrown away."""

import re
from typing import NamedTuple

from astray.reading.name_finder import TOKEN, NameFinder
from astray.reading.numerals import MOST_DIGITS, SPELLED
from astray.task.english import words


class Symbol(NamedTuple):
    """This is a number, a person or a variable."""

    number: float | None = None
    """This is the number without its sign."""
    person: str | None = None
    variable: str = ""
    sign: str = ""
    """This is the operation that is written with it: `+` for `+ 16`, `add 16` and `16 more`."""
    joined: bool = False
    """This says whether that operation has the symbol before it as its left side."""
    given: bool = False
    """This says whether it stands where a result would: after `=`, an arrow, `gives` or the edge of a cell."""
    assigned: bool = False
    """This says whether `=` follows it."""
    close: bool = False
    """This says whether no word of substance stands between it and the symbol before, or the start."""


_TOKEN = re.compile(rf"{TOKEN.pattern}|\|")
_SUBSCRIPT = re.compile(r"(?<=\b[A-Za-z])_ ?(?=[A-Za-z]{1,2}\b)|(?<=[A-Za-z])_ ?(?=\d)")
_OPERATORS = {**{sign: sign for sign in "+-*/"}, "plus": "+", "minus": "-", "times": "*", "divided": "/"}
_BEFORE = {
    **dict.fromkeys(words("add adds adding added gain gains up increase"), "+"),
    **dict.fromkeys(words("subtract subtracts subtracting take taking remove lose down decrease less"), "-"),
    **dict.fromkeys(words("multiply multiplying multiplied"), "*"),
    **dict.fromkeys(words("divide dividing"), "/"),
}
_AFTER = {"more": "+", "fewer": "-", "less": "-"}
_BY_TWO = {
    **dict.fromkeys(words("twice double doubled doubling"), "*"),
    **dict.fromkeys(words("half halve halved halving"), "/"),
}
_GIVES = words("= => -> | : is equals gives giving makes making get gets leaves leaving yields so has")
_FILLERS = words("a an the another by it of off on away to fee discount extra")
_ROW_NUMBER = re.compile(r"^ ?\| ?\d{1,4}\.? ?(?=\| ?[^\W\d_][^\d]*+\d)")
_BREAKS = words(", ; and then but")


def symbols_in(text: str, names: NameFinder) -> list[Symbol]:
    """Reduce a sentence in any notation to its numbers, people and variables, and throw its layout away."""
    text = _ROW_NUMBER.sub("", text)
    tokens = _TOKEN.findall(_SUBSCRIPT.sub("", text) if "_" in text else text)
    lowered = [*map(str.lower, tokens), ""]
    found: list[Symbol] = []
    sign, skip = "", 0
    joined = given = adjacent = False
    close = True
    for place, word in enumerate(lowered[:-1]):
        if place < skip:
            continue
        number, name, variable = None, None, ""
        if word in names.first_tokens and (person := names.person_at(tokens, lowered, place)):
            name, skip = person
        elif word[-1].isdigit() and not word[0].isalpha():
            number = float(word[:MOST_DIGITS].replace(",", ""))
            if number < 0:
                number, sign, joined = -number, "-", adjacent
            elif number == 0.5:
                number, sign = 2, "/"
        elif word in SPELLED and (sign or given or lowered[place + 1] in _AFTER):
            number = SPELLED[word]
        elif word in _BY_TWO:
            number, sign = 2, _BY_TWO[word]
        elif word in _OPERATORS:
            sign, joined = _OPERATORS[word], adjacent
        elif word in _AFTER and adjacent and found[-1].number is not None and not found[-1].sign:
            found[-1] = found[-1]._replace(sign=_AFTER[word])
        elif word in _BEFORE:
            sign, joined = _BEFORE[word], False
        elif word in _GIVES or word in _BREAKS:
            if word == "=" and adjacent:
                found[-1] = found[-1]._replace(assigned=True)
            if word != "=" or lowered[place - 1] not in _OPERATORS:
                sign, joined = "", False
            given, adjacent = word in _GIVES, False
        elif _is_variable(tokens, lowered, place, names) and not (adjacent and not sign):
            variable = tokens[place]
        elif word not in _FILLERS:
            sign, close = sign if joined else "", False
        if number is not None or name or variable:
            found.append(Symbol(number, name, variable, sign, joined, given, close=close))
            sign = ""
            joined = given = False
            adjacent = close = True
    return found


def _is_variable(tokens: list[str], lowered: list[str], place: int, names: NameFinder) -> bool:
    """Return whether a word stands for a quantity: an initial, or a word beside an operator that labels no name."""
    word, after = tokens[place], lowered[place + 1]
    if not word[0].isalpha() or after in names.first_tokens:
        return False
    if after == "=" or after in _OPERATORS or (len(word) <= 2 and word.isupper()):
        return True
    return place > 0 and lowered[place - 1] in ("+", "*") and (after in ("", ";", ",") or len(word) == 1)
