"""Reads and checks a client's settings: its key, its address and the reasoning effort."""

import os
from collections.abc import Sequence

import httpx2

from astray.errors import UsageError, unknown


def find_key(variable: str) -> str:
    """The API key in this environment variable, or an empty string if it is not set."""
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
