"""Declared options as those of a Typer command. Values pass through as text, so every check has one wording."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from astray.config.keywords import Function, takes
from astray.config.options import Option, Options
from astray.experiments.arms import takers_of


def flags(group: type[Options], factors: Mapping[str, Option[Any]] = {}) -> Callable[[Function], Function]:
    def annotate(name: str, option: Option[Any]) -> object:
        takers = takers_of(name) if name in factors and "n" in group.declared() else []
        owner = next((base for base in group.mro() if name in vars(base)), None)
        panel, default = (
            getattr(owner, "panel", "Factors (several values, as A,B, are crossed)"),
            option.default,
        )
        usual = (
            ",".join(map(str, default))
            if isinstance(default, tuple)
            else ""
            if default is None
            else str(default)
        )
        repeats = option.several == "repeats"
        words = f"{takers[0]} only. " if len(takers) == 1 else ""
        words += option.help + " May repeat." * repeats + f" Default: {usual}." * bool(usual)
        flag = typer.Option(option.flag_of(name), metavar=option.metavar, help=words, rich_help_panel=panel)
        return Annotated[list[str] | None, flag] if repeats else Annotated[str | None, flag]

    return takes({**group.declared(), **factors}, annotate)
