"""This module decides where requests go and which key goes with them, and hides keys from all that is shown."""

import base64
import ipaddress
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import httpx2

from astray.errors import UsageError, unknown

_PLAIN_NAME = re.compile(r"[A-Z_]{1,40}\d{0,2}")
_PRIVATE_NAME = re.compile(r"[a-z][\w-]*|.+\.(localhost|local|internal|lan|home\.arpa)")
"""This is a name of one word, or one with an ending that the public DNS does not serve."""
_API_VERSION = "api-version"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Provider:
    """This is a kind of service: its own address, and the environment variables that its users set."""

    default_url: str
    key_variables: tuple[str, ...]
    """The first of these variables that is set holds the key."""
    url_variable: str | None = None
    cloud_url: str | None = None
    """This says where the maker of a server hosts it, and takes the same key."""


class Address:
    """This says where requests go: the user's URL, else the one in the provider's variable, else the provider's own."""

    def __init__(self, given: str | None, provider: Provider) -> None:
        self.provider = provider
        named = os.environ.get(provider.url_variable) if provider.url_variable else None
        self.url = given or named or provider.default_url
        parsed = _parsed(self.url)
        self.query = dict(parsed.params)
        """This can hold only the version of Azure's API."""
        is_plain = self.query.keys() <= {_API_VERSION} and not parsed.fragment
        if parsed.scheme not in _DEFAULT_PORTS or not parsed.host or not is_plain:
            source = "--base-url" if given else provider.url_variable
            raise UsageError(
                f"{source} must be an http or https URL with no query but {_API_VERSION}, "
                f"such as {provider.default_url}"
            )
        self.host = parsed.host
        self.machine = _origin(parsed)[1]
        """This is the host, with one name for all the ways to write this machine."""
        self.bare = str(parsed.copy_with(userinfo=b"", query=None))
        """This is the URL without its query and login, because the HTTP library logs each URL."""
        self.login = (parsed.username, parsed.password) if parsed.userinfo else None
        home = _parsed(provider.default_url)
        is_regional = parsed.scheme == "https" and parsed.host.endswith(f".{home.host}")
        self.is_official = is_regional or _origin(parsed) == _origin(home)
        others = [_origin(_parsed(url)) for url in (named, provider.cloud_url) if url]
        self.is_providers = self.is_official or _origin(parsed) in others
        """This says whether the provider's key, and its SDK's other settings in the environment, may be sent here."""

    @property
    def is_private(self) -> bool:
        """Return whether this is a loopback or private address. No name is looked up."""
        with suppress(ValueError):
            number = ipaddress.ip_address(self.host)
            return not (getattr(number, "ipv4_mapped", None) or number).is_global
        return _PRIVATE_NAME.fullmatch(self.host) is not None


def _parsed(url: str) -> httpx2.URL:
    try:
        return httpx2.URL(url)
    except (httpx2.InvalidURL, ValueError):
        return httpx2.URL()


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    host = "localhost" if url.host in _THIS_MACHINE else url.host
    return url.scheme, host, url.port or _DEFAULT_PORTS.get(url.scheme)


@dataclass(frozen=True)
class ApiKey:
    variable: str
    secret: str = field(repr=False)
    """The secret is empty if no key is sent."""
    advice: str
    """This says what to do if the service does not accept the request's key."""


def find_key(chosen: str | None, address: Address) -> ApiKey:
    """Return the key for this address.

    The provider's own key goes to no other host, unless the user has `chosen` it.
    """
    if chosen is not None:
        if not (secret := _key_in(chosen)):
            # Any other word may be the key itself.
            which = chosen if _PLAIN_NAME.fullmatch(chosen) else "The variable that --key-variable names"
            raise UsageError(
                f"{which} is not set. Put the key in an environment variable, and give --key-variable its name."
            )
        return ApiKey(chosen, secret, f"Check the key in {chosen}.")
    usual = address.provider.key_variables
    if not address.is_providers:
        return ApiKey(
            usual[0],
            "",
            f"No key was sent, because {usual[0]} goes only to its provider. "
            "Put this host's key in an environment variable, and name it with --key-variable.",
        )
    variable = next(filter(_key_in, usual), usual[0])
    return ApiKey(variable, _key_in(variable), f"Check the key in {variable}.")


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
    """Return the URL without its login, and with nothing of its query but the version of the API."""
    parts = urlsplit(url)
    version = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] == _API_VERSION])
    plain = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
    return f"{plain}?{version}" if version else plain


class Scrubber:
    def __init__(self, url: str, key_variable: str = "") -> None:
        parts = urlsplit(url)
        key = os.environ.get(key_variable, "").strip()
        found = [value.strip() for name, value in os.environ.items() if _KEY_VARIABLE.search(name)]
        found += [value for name, value in parse_qsl(parts.query) if name != _API_VERSION]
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
