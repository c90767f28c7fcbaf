"""The options of a hosted or served model: its address, key, pace and price."""

import os
import re
from collections.abc import Sequence
from contextvars import ContextVar

from astray.config.options import Amount, Count, Name, Number, Option, Options, Whole
from astray.errors import UsageError

command_line: ContextVar[Sequence[str] | None] = ContextVar("command_line", default=None)
"""The arguments of the `astray` command, which a stop at the cap repeats. It is None in a call from Python."""
DEFAULT_MAX_COST = 10.0
"""This is in dollars. The option reads as None unless it is given, because a cap that is given needs a price."""


def _price(flag: str, given: object) -> tuple[float, ...]:
    rates = given.split(",") if isinstance(given, str) else given
    if not isinstance(rates, Sequence) or len(rates) != 2:
        raise UsageError(f"{flag} takes the dollars for a million tokens in and out, such as 0.5,2.")
    return tuple(Amount(zero=True)(flag, rate) for rate in rates)


def _variable(flag: str, given: object) -> str:
    """Accept the name of an environment variable.

    Many keys are valid names too, so the name must be set or look like a variable's. The error never quotes it.
    """
    name = str(given)
    if not (
        name.isidentifier()
        and (name in os.environ or re.fullmatch(r"[A-Z0-9]{0,19}(_[A-Z0-9]{0,19})*", name))
    ):
        raise UsageError(
            f"{flag} takes the name of an environment variable, such as MY_KEY, and not the key itself. "
            "Put the key in a variable, and give its name."
        )
    return name


class ServiceOptions(Options):
    panel = "Hosted models and servers"
    base_url = Name(None, "URL", "The server's address, such as http://127.0.0.1:8000/v1.")
    key_variable = Name(
        None,
        "NAME",
        "The environment variable that holds the key. Needed for any host but the provider's.",
        _variable,
    )
    concurrency = Count(None, "N", "Requests in flight. Default: 8 hosted, 4 on a server.", Whole(1, 512))
    per_minute = Number(None, "N", "The most requests a minute. Default: no cap.", Amount())
    retries = Option(7, "N", "Further attempts after a passing failure.", Whole(0, 20))
    timeout = Number(None, "SECONDS", "For one attempt (default: 300), or to find a worker (60).", Amount())
    price = Option[tuple[float, ...]](
        (), "IN,OUT", "Dollars for a million tokens. Default: as listed for the model on its host.", _price
    )
    max_cost = Number(
        None,
        "DOLLARS",
        f"Stop, resumably, before the run or study has cost this much in all. Default: {DEFAULT_MAX_COST:g}.",
        Amount(),
    )
