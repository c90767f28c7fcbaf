"""The cap on cost that a command runs under, and the command that goes on once it is reached."""

import re
import shlex
from collections.abc import Sequence
from contextvars import ContextVar

from astray.config.run import RunOptions
from astray.config.service import DEFAULT_MAX_COST

command_line: ContextVar[Sequence[str] | None] = ContextVar("command_line", default=None)
"""The arguments of the `astray` command, or None in a call from Python."""

_FLAG = "--max-cost"
_LOGIN = re.compile(r"(?<=://)[^/]*(?=@)")


def cap_of(options: RunOptions) -> float:
    """For this process. Shards cannot see each other's spending, so each has its share of the default."""
    if options.max_cost:
        return options.max_cost
    return DEFAULT_MAX_COST / options.shard[1] if options.shard else DEFAULT_MAX_COST


def how_to_go_on(arguments: Sequence[str] | None, cap: float) -> str:
    """The user's own command with this cap. A password in a URL is not repeated."""
    if arguments is None:
        return f"To go on, make the same call with max_cost={cap:.15g}."
    kept = [
        _LOGIN.sub("USER:PASSWORD", word)
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before != _FLAG and word.partition("=")[0] != _FLAG
    ]
    return f"To go on, run:\n{shlex.join(['astray', *kept, _FLAG, f'{cap:.15g}'])}"
