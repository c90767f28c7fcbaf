"""How a client reaches a service through its SDK: the key, the address, and the connections."""

import json
import os
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import httpx2

from astray.errors import UsageError
from astray.models.remote.client import TransientError

Sdk = TypeVar("Sdk")
Result = TypeVar("Result")


def find_key(*variables: str) -> str:
    """The first of these that is set, or an empty string."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            # Left to the HTTP library, the error would quote the key.
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a character that no key has. Copy the key again.")
            return key
    return ""


def missing_key(what: str, variable: str) -> UsageError:
    return UsageError(f"{what} needs a key. Set the environment variable {variable}.")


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
        """Without the password, because the HTTP library logs each URL."""
        self.login = (parsed.username, parsed.password) if parsed.userinfo else None
        home = httpx2.URL(default)
        self.is_official = parsed.netloc == home.netloc or parsed.host.endswith(f".{home.host}")


class StatusError(Exception):
    """A reply with an error status, before a client has decided what it means."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"HTTP {response.status_code}")
        self.status = response.status_code
        self.headers = response.headers
        self.body = response.text
        self.fields: dict[str, Any] = {}
        with suppress(ValueError):
            found = json.loads(self.body)
            found = found.get("error", found) if isinstance(found, dict) else found
            self.fields = found if isinstance(found, dict) else {}
        self.message = str(self.fields.get("message") or self.body or response.reason_phrase)

    @property
    def said(self) -> str:
        return f"HTTP {self.status}: {' '.join(self.message.split()).rstrip('.')}."

    @property
    def is_invalid(self) -> bool:
        """Whether the service objects to what the request holds."""
        return self.status in (400, 422)

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.body, re.IGNORECASE) is not None


class Pool(Generic[Sdk]):
    """Lends each call an SDK client with a connection of its own.

    One shared client would scan all its connections under a lock twice a request, at a cost that grows
    with the concurrency.
    """

    def __init__(self, address: Address, timeout: float, open_sdk: Callable[[httpx2.Client], Sdk]) -> None:
        self._login = address.login
        self._timeout = timeout
        self._open_sdk = open_sdk
        self.trust = httpx2.create_ssl_context()
        self._idle: list[Sdk] = []

    def call(self, send: Callable[[Sdk], Result]) -> Result:
        """Raises only `StatusError` or `TransientError`."""
        try:
            sdk = self._idle.pop()
        except IndexError:
            sdk = self._open()
        try:
            return send(sdk)
        # The SDKs share no base class, and let errors of the HTTP library and of decoding through.
        except Exception as error:
            if isinstance(response := getattr(error, "response", None), httpx2.Response):
                raise StatusError(response) from None
            raise self._unanswered(error.__cause__ or error, error) from None
        finally:
            self._idle.append(sdk)

    def _open(self) -> Sdk:
        http = httpx2.Client(verify=self.trust, timeout=self._timeout, auth=self._login)
        weakref.finalize(self, http.close)
        return self._open_sdk(http)

    def _unanswered(self, cause: BaseException, error: Exception) -> TransientError:
        if isinstance(cause, httpx2.TimeoutException) or isinstance(error, httpx2.TimeoutException):
            return TransientError(f"Timed out after {self._timeout:g} s.")
        return TransientError(f"No reply: {type(cause).__name__}: {' '.join(str(cause).split())}")
