"""The entry point: notices to stderr, and each way of ending to its message and exit code."""

import functools
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from astray.cli.commands import app
from astray.config.service import command_line
from astray.errors import AstrayError, UsageError, printable


class _Notices(logging.Handler):
    """Looks `sys.stderr` up at each notice, because a live progress bar swaps it."""

    def __init__(self) -> None:
        super().__init__()
        self.warned: set[str] = set()
        """A run reads its results several times, and a damaged line is named once."""

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if message not in self.warned:
            print(message, file=sys.stderr)
        if record.levelno >= logging.WARNING and record.name == "astray.runs.results":
            self.warned.add(message)


def _stop(message: str, code: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(code)


def _interruptible(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that Ctrl-C ends it with a message. Typer would exit silently with code 130."""

    @functools.wraps(command)
    def wrapped(**arguments: object) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            _stop("Stopped. Run the same command again to go on.", 1)

    return wrapped


def main() -> None:
    """Run the command line. Notices go to stderr, and each way of ending gets its message and exit code."""
    # At the default of 700, the collector takes time that a run of many small requests has no room for.
    gc.set_threshold(50_000)
    # An unbuffered stream drops what a full disk does not take, and raises nothing.
    sys.stdout = os.fdopen(
        sys.stdout.fileno(), "w", -1, sys.stdout.encoding, "backslashreplace", closefd=False
    )
    logging.captureWarnings(True)  # A library's warning may quote a file's text.
    for logger in map(logging.getLogger, ("astray", "py.warnings")):
        logger.setLevel(logging.INFO)
        logger.addHandler(_Notices())
        logger.propagate = False
    for command in app.registered_commands:
        assert command.callback is not None
        command.callback = _interruptible(command.callback)
    command_line.set(sys.argv[1:])
    try:
        app(prog_name="astray")
    except AstrayError as error:
        _stop(f"Error: {error}", 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        # Python would otherwise try to write its buffer again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _stop(f"Error: {error}. Any output is incomplete.", 1)
