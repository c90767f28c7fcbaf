"""Decimal marks, thousands marks and words such as "Millionen", from Babel's data on each language."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cache, lru_cache

from astray.reading.answers.languages.headings import HEADINGS
from astray.reading.answers.quantities import SCALES
from astray.reading.numerals import MOST_DIGITS

# Spaces and apostrophes only ever mark thousands. LaTeX sets a decimal comma in braces.
_MARKED_NUMBER = re.compile(
    r"(?<!\d)(?:\d{1,3}(?:[ \u00a0\u202f'’]\d{3}(?!\d))++|\d++(?=[.,{]))(?:(?:[.,]|\{[.,]\})\d++)*+"
)
_AFTER_NUMBER = re.compile(r"(?<=\d[ \u00a0])([^\W\d_]{3,}+(?: [^\W\d_]{3,}+)?)")
NO_VALUE = ".0.0"
"""This is the ending of a number in doubt. With two points, it is still seen as a number but has no value."""
_EITHER_NOTATION = ("en", "de")
"""These are one language with a decimal point, and one with a decimal comma."""


def with_english_numbers(text: str, languages: Sequence[str]) -> str:
    """Write each number with a decimal point and no thousands mark, unless it has two values in these languages."""

    def translated(number: re.Match[str]) -> str:
        values = values_of(re.sub(r"[^\d.,]", "", number[0]), tuple(languages))
        if len(values) > 1:
            return f"{int(max(values))}{NO_VALUE}"
        return f"{values[0]:f}" if values else number[0]

    return _MARKED_NUMBER.sub(translated, text)


@lru_cache(maxsize=1024)
def values_of(written: str, languages: tuple[str, ...]) -> tuple[Decimal, ...]:
    """Return what a number may mean in these languages or, if none of them writes it so, in either common notation."""
    for candidates in (languages, _EITHER_NOTATION):
        values = {_value_in(written, language) for language in candidates}
        if found := tuple(value for value in values if value is not None):
            return found
    return ()


def _value_in(written: str, language: str) -> Decimal | None:
    from babel import numbers

    group, point = numbers.get_group_symbol(language), numbers.get_decimal_symbol(language)
    if len(written) > MOST_DIGITS or not set(re.findall(r"\D", written)) <= {group, point}:
        return None
    try:
        return numbers.parse_decimal(written, language, strict=True)
    except (numbers.NumberFormatError, ArithmeticError):
        return None


def with_english_scales(text: str, language: str | None) -> str:
    """Rewrite `1.8 Millionen` as `1.8 million`, and the German `2 Billionen` as `2 trillion`."""

    def translated(following: re.Match[str]) -> str:
        scales = _scales(language)
        first, space, second = following[0].partition(" ")
        if following[0].lower() in scales:
            return scales[following[0].lower()]
        return scales.get(first.lower(), first) + space + second

    return _AFTER_NUMBER.sub(translated, text)


@cache
def _scales(language: str | None) -> dict[str, str]:
    """Return the English for each word of scale in a language, or in all whose headings are known."""
    from babel import Locale

    english = {size: name for name, size in SCALES.items()}
    scales = {}
    for code in [language] if language else HEADINGS:
        for plurals in Locale.parse(code).compact_decimal_formats.values():
            for patterns in plurals.values():
                for size, pattern in patterns.items():
                    zeros, *word = pattern.pattern.lower().replace("'", "").rstrip(".").split()
                    if zeros == "0" and word and int(size) in english:
                        scales[" ".join(word)] = english[int(size)]
    # Unless the user names the language, "billion" keeps its English sense.
    return scales if language else {word: name for word, name in scales.items() if word not in SCALES}
