"""Keeping keys and passwords out of all that is stored or shown."""

import base64
import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from astray.errors import UsageError

_KEY_VARIABLE = re.compile(r"(_KEY|_TOKEN)$")
_SHORTEST_KEY = 8
# A service may quote a wrong key with only its middle hidden.
_KEY_OR_LOGIN = re.compile(r"\b(?:sk-|AIza)[\w*-]{8,}|(?<=://)[^/\s]*(?=@)")
_HIDDEN = "[hidden]"


def check_url(url: str) -> None:
    """Refuse a malformed base URL. The error never quotes it, because a password in it could not be hidden."""
    try:
        parts = urlsplit(url)
        good = (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and "@" not in parts.path + parts.query + parts.fragment
        )
    except ValueError:
        good = False
    if not good:
        raise UsageError(
            "The base URL must look like http://HOST:PORT/v1, with special characters in a password percent-encoded."
        )


def shown(url: str) -> str:
    """Return the URL without its login and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


class Scrubber:
    def __init__(self, url: str, key_variable: str = "") -> None:
        parts = urlsplit(url)
        key = os.environ.get(key_variable, "").strip()
        found = [value.strip() for name, value in os.environ.items() if _KEY_VARIABLE.search(name)]
        found += [value for _, value in parse_qsl(parts.query)]
        login = [parts.password or parts.username or ""]
        if login[0]:
            basic = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            found.append(base64.b64encode(basic.encode()).decode())
            login.append(unquote(login[0]))
        self._long = sorted(
            {one for one in [*found, *login, key] if len(one) >= _SHORTEST_KEY}, key=len, reverse=True
        )
        self._short = [one for one in (*login, key) if one]

    def reply(self, text: str) -> str:
        """Hide long secrets in a model's reply. A short password may be one of the reply's own words, so it stays."""
        for secret in self._long:
            text = text.replace(secret, _HIDDEN)
        return text

    def message(self, text: str) -> str:
        text = _KEY_OR_LOGIN.sub(_HIDDEN, self.reply(text))
        for secret in self._short:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
        return text
