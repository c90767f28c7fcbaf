"""Declared options as those of a Typer command. Values pass through as text, so every check has one wording."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from astray.config.keywords import Function, takes
from astray.config.options import Option, Options
from astray.experiments.arms import takers_of


def flags(group: type[Options], factors: Mapping[str, Option[Any]] = {}) -> Callable[[Function], Function]:
    """Give a command a flag for each option and factor. Values pass as text, so each is checked in one place."""

    def annotate(name: str, option: Option[Any]) -> object:
        words = _help_of(option)
        names_an_experiment = "n" in group.declared()
        if name in factors and names_an_experiment and len(takers := takers_of(name)) == 1:
            words = f"{takers[0]} only. {words}"
        owner = next((base for base in group.mro() if name in vars(base)), None)
        panel = getattr(owner, "panel", "Factors (several values, as A,B, are crossed)")
        flag = typer.Option(option.flag_of(name), metavar=option.metavar, help=words, rich_help_panel=panel)
        if option.several == "repeats":
            return Annotated[list[str] | None, flag]
        return Annotated[str | None, flag]

    return takes({**group.declared(), **factors}, annotate)


def _help_of(option: Option[Any]) -> str:
    words = option.help
    if option.several == "repeats":
        words += " May repeat."
    if option.default not in (None, (), ""):
        values = option.default if isinstance(option.default, tuple) else [option.default]
        words += f" Default: {','.join(map(str, values))}."
    return words
