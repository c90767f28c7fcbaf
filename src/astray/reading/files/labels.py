"""A row's id, condition and model, however they were typed."""

import math
import unicodedata
from collections.abc import Iterable

from astray.reading.files.rows import Row, key_of
from astray.task.heuristics import BASE, HEURISTICS

# As pandas, R and spreadsheets write a missing value.
MISSING = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL")


def label_in(row: Row, name: str) -> str | int | None:
    """Return a field that names something, without padding, or None if it is missing. `3.0` becomes `3`."""
    value = row.get(name)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() else str(value)
    if value is None or isinstance(value, int):
        return value
    text = str(value).strip()
    # A condition may well be called "None".
    return None if text in MISSING or (text == "None" and name == "id") else text


class Spellings:
    """This gives one spelling to names that were only typed differently: the known one, or else the first."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spelled = {_folded(name): name for name in known}

    def of(self, name: str | int | None) -> str | int | None:
        return self._spelled.setdefault(_folded(name), name) if isinstance(name, str) else name


def _folded(name: str) -> str:
    return key_of(unicodedata.normalize("NFKC", name).rstrip("."))


def condition_spellings() -> Spellings:
    return Spellings((BASE, *HEURISTICS))
