"""Calls through a service's own SDK, each on a connection of its own, and their failures."""

import re
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import httpx2
from pydantic_core import from_json

from astray.models.remote.bounds import BoundedClient, unanswered
from astray.models.remote.endpoint import Address
from astray.models.remote.statuses import in_one_line

Sdk = TypeVar("Sdk")
T = TypeVar("T")


class StatusError(Exception):
    """A reply with an error status, before a client has decided what it means."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str]) -> None:
        super().__init__(f"HTTP {status}")
        self.status, self.body, self.headers = status, body, headers
        self.fields: dict[str, Any] = {}
        # Unlike the standard parser, this one refuses deep nesting and lone surrogates.
        with suppress(ValueError):
            found = from_json(body)
            found = found.get("error", found) if isinstance(found, dict) else found
            self.fields = found if isinstance(found, dict) else {}
        self.message = str(self.fields.get("message") or body or httpx2.codes.get_reason_phrase(status))
        # A router keeps its provider's own words apart.
        if isinstance(more := self.fields.get("metadata"), dict) and more.get("raw"):
            self.message += f": {more['raw']}"

    @property
    def said(self) -> str:
        return in_one_line(self.status, self.message)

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
                raise StatusError(response.status_code, response.text, response.headers) from None
            raise unanswered(error, self._timeout) from None
        finally:
            self._idle.append(sdk)

    def _open(self) -> Sdk:
        http = BoundedClient(self._timeout, verify=self.trust, auth=self._login)
        weakref.finalize(self, http.close)
        return self._open_sdk(http)
