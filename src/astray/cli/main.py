"""The entry point: notices to stderr, and each way of ending to its message and exit code."""

import functools
import gc
import logging
import sys
from collections.abc import Callable
from typing import NoReturn

from astray.cli.commands import app
from astray.errors import AstrayError, UsageError


class _Notices(logging.Handler):
    """Looks `sys.stderr` up at each notice, because a live progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def _stop(message: str, code: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would turn Ctrl-C into a silent exit with code 130."""

    @functools.wraps(command)
    def wrapped(**arguments: object) -> None:
        try:
            command(**arguments)
        except KeyboardInterrupt:
            _stop("Stopped. Run the same command again to go on.", 1)

    return wrapped


def main() -> None:
    # At the default of 700, the collector takes time that a run of many small requests has no room for.
    gc.set_threshold(50_000)
    logger = logging.getLogger("astray")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notices())
    logger.propagate = False
    for command in app.registered_commands:
        assert command.callback is not None
        command.callback = _interruptible(command.callback)
    try:
        app(prog_name="astray")
    except AstrayError as error:
        _stop(f"Error: {error}", 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        _stop(f"Error: {error}", 1)
