"""This module defines a row of a user's file, and the checks that every row passes."""

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

from astray.errors import UsageError
from astray.reading.numerals import MOST_DIGITS

MOST_FILE_BYTES = 2_000_000_000
MOST_ROW_CHARACTERS = 4_000_000
MOST_DEPTH = 100
TOO_LONG = f"it is longer than the limit of {MOST_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"it is nested deeper than the limit of {MOST_DEPTH} levels"
TOO_LARGE = f"it has a number of over {MOST_DIGITS} digits"
_NOT_TEXT = "it is not UTF-8 text, or has half of a surrogate pair; save the file with the UTF-8 encoding"
_SURROGATE = re.compile("[\ud800-\udfff]")
_LARGEST = 10**MOST_DIGITS
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT = object()


class NoHeaderError(UsageError):
    """The file is a table, but no line near its top names a known column."""


class Row(NamedTuple):
    """This is one row of a user's file, whatever the format. Its `fault` says why it cannot be used, if it cannot."""

    line: int
    fields: dict[str, Any]
    """These are the row's fields, keyed by `key_of` each name. There are none if the row could not be parsed."""
    fault: str = ""
    decimal_comma: bool = False
    """This says whether the file suggests that a comma in a number may be its decimal mark."""
    labels: tuple[tuple[str, object], ...] = ()
    """This is what else is known of the row, such as its model or epoch, to be shown with its grade."""

    def get(self, name: str) -> Any:
        """Return a field, or None if it is absent.

        `a.b` is a field inside a field, and `a.0` or `a[0]` an item of a list.
        """
        return None if (value := _find(self.fields, name)) is _ABSENT else value

    def has(self, name: str) -> bool:
        """Return whether the field is there, even if it is null."""
        return _find(self.fields, name) is not _ABSENT


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """Normalize a column name, so that names match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def row_of(line: int, value: object) -> Row:
    """Return a parsed record as a row. NaN, which is how pandas writes a missing value, becomes None."""
    if not isinstance(value, dict):
        return Row(line, {}, "it is not a JSON object")
    if fault := fault_in(value):
        return Row(line, {}, fault)
    fields = {
        key_of(name): None if isinstance(field, float) and math.isnan(field) else field
        for name, field in value.items()
    }
    if len(fields) < len(value):
        return Row(line, {}, "two of its fields have the same name")
    return Row(line, fields)


def fault_in(value: object) -> str:
    """Return why a parsed value cannot be worked with or written out again. The result is empty if it can."""
    level, characters = [value], 0
    for _ in range(MOST_DEPTH):
        inner: list[object] = []
        for one in level:
            if isinstance(one, str):
                characters += len(one)
                if not one.isascii() and _SURROGATE.search(one):
                    return _NOT_TEXT
            elif isinstance(one, dict):
                inner += [*one, *one.values()]
            elif isinstance(one, list | tuple):
                inner += one
            elif isinstance(one, int) and abs(one) >= _LARGEST:
                return TOO_LARGE
        if not (level := inner):
            return TOO_LONG if characters > MOST_ROW_CHARACTERS else ""
    return TOO_DEEP


def _find(fields: dict[str, Any], name: str) -> Any:
    if (key := key_of(name)) in fields:
        return fields[key]
    return _inside(fields, re.sub(r"\[(-?\d+)\]", r".\1", name)) if "." in name or "[" in name else _ABSENT


def _inside(value: object, path: str) -> Any:
    first, _, rest = path.partition(".")
    if isinstance(value, dict):
        named = {key_of(str(name)): field for name, field in value.items()}
        if key_of(path) in named:
            return named[key_of(path)]
        value = named.get(key_of(first), _ABSENT)
    elif isinstance(value, list) and _INDEX.fullmatch(first) and -len(value) <= int(first) < len(value):
        value = value[int(first)]
    else:
        return _ABSENT
    return _inside(value, rest) if rest else value
