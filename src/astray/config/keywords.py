"""Options as the keywords of a function, where `help`, Typer and Inspect look for them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from astray.config.options import Option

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
