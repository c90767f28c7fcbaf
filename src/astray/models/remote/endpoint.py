"""Reads and checks a client's settings: its key, its address and the reasoning effort."""

import os
import re
from collections.abc import Sequence

import httpx2

from astray.errors import UsageError, unknown

_PLAIN_NAME = re.compile(r"[A-Z_]{1,40}\d{0,2}")


def find_key(chosen: str | None, *usual: str) -> tuple[str, str]:
    """The variable that holds the API key, and the key, which is empty if no usual variable is set.

    A variable that the user has chosen is the only one read, so that no other service's key is sent.
    """
    if chosen is None:
        return next(((name, key) for name in usual if (key := _key_in(name))), (usual[0], ""))
    if not (key := _key_in(chosen)):
        # Any other word may be the key itself.
        which = chosen if _PLAIN_NAME.fullmatch(chosen) else "The variable that --key-variable names"
        raise UsageError(
            f"{which} is not set. Put the key in an environment variable, and give --key-variable its name."
        )
    return chosen, key


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    # Left to the HTTP library, the error would quote the key.
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has. Copy the key again.")
    return key


def missing_key(what: str, variable: str) -> UsageError:
    return UsageError(f"{what} needs a key. Set the environment variable {variable}.")


def check_effort(effort: str | None, known: Sequence[str]) -> None:
    if effort is not None and effort not in known:
        raise unknown("--reasoning-effort", effort, known)


class Address:
    """Where requests go: the user's URL, else the one in the SDK's variable, else the service's own."""

    def __init__(self, given: str | None, variable: str | None, default: str) -> None:
        self.url = given or (variable and os.environ.get(variable)) or default
        try:
            parsed = httpx2.URL(self.url)
        except (httpx2.InvalidURL, ValueError):
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host or parsed.query or parsed.fragment:
            source = "--base-url" if given else variable
            raise UsageError(f"{source} must be an http or https URL with no query, such as {default}")
        self.bare = str(parsed.copy_with(userinfo=b""))
        """The URL without its login, because the HTTP library logs each URL."""
        self.login = (parsed.username, parsed.password) if parsed.userinfo else None
        home = httpx2.URL(default)
        self.is_official = parsed.netloc == home.netloc or parsed.host.endswith(f".{home.host}")
