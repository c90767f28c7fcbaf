"""Calls through a service's own SDK, each on a connection of its own, and their failures."""

import json
import re
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import httpx2

from astray.models.remote.client import TransientError
from astray.models.remote.endpoint import Address

Sdk = TypeVar("Sdk")
T = TypeVar("T")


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

    def call(self, send: Callable[[Sdk], T]) -> T:
        """Run `send` on an idle SDK client. Raises only `StatusError` or `TransientError`."""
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
