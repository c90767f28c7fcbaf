"""The errors that a user is meant to see. Each message names the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class AstrayError(Exception):
    """Work failed or is incomplete. The command line exits with 1."""


class UsageError(AstrayError):
    """The input is wrong. The command line exits with 2."""


class BudgetSpentError(AstrayError):
    """Going on would pass `--max-cost`."""


class WindowFullError(AstrayError):
    """A prompt does not fit the model's window."""


class PromptTooLongError(WindowFullError, UsageError):
    """The same, found before anything was asked."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name outside a fixed set, with the nearest right one."""
    choices = list(known)
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def missing_extra(what: str, extra: str) -> UsageError:
    """The error for a feature whose optional dependencies are not installed."""
    return UsageError(
        f'{what} needs the "{extra}" extra. In the astray checkout, run: pip install ".[{extra}]"\n'
        f'If you installed a wheel or a git URL, run: pip install "astray[{extra}] @ ITS_URL"'
    )
