"""These are the errors that a user is meant to see. Each message names the fix."""

import json
import re
import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.metadata import distribution, version
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

# Control characters but the tab and the line feed, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Make text from a file or a server safe for a terminal, by escaping whatever could steer it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class AstrayError(Exception):
    """Work failed or is incomplete. The command line exits with 1."""

    def __init__(self, message: str = "", report: Any = None) -> None:
        super().__init__(message)
        self.report = report
        """This is the report, if one was written all the same."""

    def __str__(self) -> str:
        return printable(super().__str__())


class UsageError(AstrayError):
    """The input is wrong. The command line exits with 2."""


class BudgetSpentError(AstrayError):
    """Going on would pass `--max-cost`."""


class WindowFullError(AstrayError):
    """A prompt does not fit the model's window."""


class PromptTooLongError(WindowFullError, UsageError):
    """A prompt does not fit the model's window, and that was found before anything was asked."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """Return the error for a name outside a fixed set. It suggests the nearest right name."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def missing_extra(what: str, extra: str) -> UsageError:
    """Return the error for a feature whose optional dependencies are not installed."""
    return UsageError(f'{what} needs the "{extra}" extra. To install it, run: {install_line(extra)}')


def install_line(extra: str) -> str:
    """Return the command that adds an extra to this very install, from wherever astray itself came.

    The name alone would not do, since a package of that name on an index need not be this one.
    """
    origin = json.loads(distribution("astray").read_text("direct_url.json") or "{}")
    wanted = [f"astray[{extra}]=={version('astray')}"]
    if "vcs_info" in origin:
        source = origin["vcs_info"]
        wanted = [f"astray[{extra}] @ {source['vcs']}+{origin['url']}@{source['commit_id']}"]
    elif origin.get("dir_info", {}).get("editable"):
        from urllib.request import url2pathname  # It would slow the start of every command.

        wanted = ["--editable", f"{url2pathname(urlsplit(origin['url']).path)}[{extra}]"]
    elif origin:
        wanted = [f"astray[{extra}] @ {origin['url']}"]
    # An environment that uv made has no pip.
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
