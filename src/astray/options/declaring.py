"""This module says how an option is declared, how its value is checked, and how it becomes a keyword."""

import inspect
import math
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from astray.errors import UsageError, unknown

T = TypeVar("T")
Parser = Callable[[str, Any], Any]
"""A parser turns what was given for a flag into its value, or raises an error that names the fix."""


@dataclass(frozen=True)
class Whole:
    """This accepts a whole number from `low` to `high`, both included."""

    low: int
    high: int

    def __call__(self, flag: str, value: object) -> int:
        if isinstance(value, str) and value.isdecimal() and len(value) < 100:
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int) or not self.low <= value <= self.high:
            raise UsageError(
                f"{flag} must be a whole number from {self.low:,} to {self.high:,}, not {reprlib.repr(value)}."
            )
        return value


@dataclass(frozen=True)
class Amount:
    """This accepts a positive number up to a million, and zero too if `zero` is set."""

    zero: bool = False

    def __call__(self, flag: str, value: Any) -> float:
        number = _number(value)
        if not (0 < number <= 1e6 or (self.zero and number == 0)):
            lowest = "from" if self.zero else "above"
            raise UsageError(
                f"{flag} must be a number {lowest} 0 up to 1,000,000, not {reprlib.repr(value)}."
            )
        return number


@dataclass(frozen=True)
class Between:
    """This accepts a number from `low` to `high`, both included."""

    low: float
    high: float
    example: str

    def __call__(self, flag: str, value: Any) -> float:
        if not self.low <= (number := _number(value)) <= self.high:
            raise UsageError(
                f"{flag} must be a number from {self.low:g} to {self.high:g}, such as {self.example}, "
                f"not {reprlib.repr(value)}."
            )
        return number


def _number(value: Any) -> float:
    """Return the value as a number. Anything else becomes NaN, which lies in no range."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def one_of(kind: str, known: Collection[str]) -> Parser:
    """Return a parser that accepts the names in `known`, which may be a registry that plugins add to."""

    def parse(flag: str, name: object) -> str:
        if not isinstance(name, str) or name not in known:
            raise unknown(kind, str(name), known)
        return name

    return parse


def text(flag: str, value: object) -> str:
    if not str(value).isprintable():
        raise UsageError(f"{flag} holds a character that is not text. Remove it.")
    return str(value)


def path(flag: str, value: Any) -> Path | None:
    if not isinstance(value, str | PathLike) or "\0" in fsdecode(value):
        raise UsageError(f"{flag} must be a path, not {reprlib.repr(value)}.")
    return Path(value) if value else None


@dataclass(frozen=True)
class Option(Generic[T]):
    """An option is an attribute of an `Options` class. On an instance it reads as the checked value or the default."""

    default: T
    metavar: str
    help: str
    parse: Parser = text
    _: KW_ONLY
    flag: str = ""
    """This is needed only if the flag is not the attribute's name with dashes."""
    several: Literal["commas", "repeats", None] = None
    """This says how the command line gives several values. Python and study files may give a list."""
    study: Literal["key", "factor", None] = "key"
    """This says where the option stands in a study file. With None, a study file cannot have it."""

    def __get__(self, options: object, owner: object = None) -> T:
        return self.default

    def flag_of(self, name: str) -> str:
        return self.flag or flag(name)

    def value_of(self, name: str, given: object) -> Any:
        named = self.flag_of(name)
        if not self.several:
            return self.parse(named, given)
        if isinstance(given, str):
            words = [word.strip() for word in given.split(",")] if self.several == "commas" else [given]
            given = list(filter(None, words))
        values = list(given) if isinstance(given, Iterable) else [given]
        if not values and self.parse is not path:
            raise UsageError(f"{named} is empty. Give at least one value, or leave it out.")
        return tuple(self.parse(named, value) for value in values)


Count = Option[int | None]
Counts = Option[tuple[int, ...]]
Number = Option[float | None]
Name = Option[str | None]
Names = Option[tuple[str, ...]]
File = Option[Path | None]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Options:
    """This is a group of checked options. `vars` of an instance has only those that the user gave."""

    panel: ClassVar[str | None] = None
    """In `--help`, the options that this class declares stand under this heading."""

    def __init__(self, **values: object) -> None:
        vars(self).update(values)

    @classmethod
    def declared(cls) -> dict[str, Option[Any]]:
        attributes = [pair for base in reversed(cls.__mro__) for pair in vars(base).items()]
        return {name: one for name, one in attributes if isinstance(one, Option)}

    @classmethod
    def parse(cls, given: Mapping[str, object], also: Collection[str] = ()) -> Self:
        """Check what a user gave, in which None stands for the default. Names in `also` are passed over."""
        declared = cls.declared()
        for name in given:
            if name not in declared and name not in also:
                raise unknown("option", name, [*declared, *also, "progress"])
        named = [name for name in declared if given.get(name) is not None]
        return cls(**{name: declared[name].value_of(name, given[name]) for name in named})

    def given(self, group: type["Options"]) -> dict[str, Any]:
        """Return the options of a group that the user gave."""
        return {name: value for name, value in vars(self).items() if name in group.declared()}

    def replace(self, **values: object) -> Self:
        return type(self)(**vars(self) | values)


Function = TypeVar("Function", bound=Callable[..., Any])


def takes(
    options: Mapping[str, Option[Any]],
    annotate: Callable[[str, Option[Any]], object] = lambda *_: Any,
    *,
    open_ended: bool = False,
) -> Callable[[Function], Function]:
    """Show these options, each None by default, in place of a function's `**options` or, if open-ended, beside it."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        added = [
            rest.replace(name=name, kind=rest.KEYWORD_ONLY, default=None, annotation=annotate(name, one))
            for name, one in options.items()
        ]
        parameters = [*own, *added, rest] if open_ended else [*own, *added]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__annotations__ |= {one.name: one.annotation for one in added}
        return function

    return decorate
