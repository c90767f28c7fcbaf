"""Checks of single arguments."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from astray.errors import UsageError, unknown
from astray.files import read_text
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE, HEURISTICS
from astray.task.remedies import NO_REMEDY, REMEDIES

MOST_SHOTS_BYTES = 1_000_000

Names = str | Sequence[str]
Numbers = int | str | Sequence[int]
Fields = dict[str, Any]


def listed(option: str, given: object) -> list[Any]:
    """One value, a sequence, or words joined by commas."""
    if isinstance(given, str):
        given = [word.strip() for word in given.split(",") if word.strip()]
    values = list(given) if isinstance(given, Sequence) else [given]
    if not values:
        raise UsageError(f"{option} is empty. Give at least one value, or leave it out.")
    return values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def whole(option: str, value: object, low: int, high: int) -> int:
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise UsageError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return value


def amount(option: str, value: Any, *, zero: bool = False) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (0 < number <= 1e6 or (zero and number == 0)):
        raise UsageError(
            f"{option} must be a number {'from' if zero else 'above'} 0 up to 1,000,000, not {value!r}."
        )
    return number


def named(kind: str, name: object, known: Iterable[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise unknown(kind, str(name), known)
    return name


def conditions_in(given: object) -> tuple[str, ...]:
    """In a fixed order, and always with `base`, against which every cue is measured."""
    known = [BASE, *HEURISTICS]
    names = {named("condition", name, known) for name in listed("--conditions", given)}
    return tuple(name for name in known if name == BASE or name in names)


def _shots(given: str | Path) -> Fields:
    if given in ("generated", "none"):
        return {"shots": given}
    examples = read_text(Path(given), "file of worked examples", MOST_SHOTS_BYTES).strip()
    if not examples or "\0" in examples:
        raise UsageError(f"{given} holds no UTF-8 text. Put worked examples in it, or use --shots none.")
    return {"shots": "file", "shots_text": examples}


FACTORS: dict[str, Callable[[Any], Fields]] = {
    "domain": lambda value: {"domain": named("domain", value, DOMAINS)},
    "shots": _shots,
    "history": lambda value: {"history": whole("--history", value, 0, 10)},
    "branches": lambda value: {"branches": whole("--branches", value, 2, 8)},
    "max_distance": lambda value: {"max_distance": whole("--max-distance", value, 2, 20)},
    "remedy": lambda value: {"remedy": named("remedy", value, REMEDIES)},
}
"""For each factor, from one of its values to the fields of an arm."""


def levels_of(name: str, given: object) -> list[Fields]:
    # A file's name may hold a comma.
    values = [given] if name == "shots" and isinstance(given, str) else listed(flag(name), given)
    # A remedy is measured against its absence.
    return [FACTORS[name](value) for value in ([NO_REMEDY, *values] if name == "remedy" else values)]
