"""Calls through a service's own SDK, each on a connection of its own, and their failures."""

import re
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

import httpx2
from pydantic_core import from_json

from astray.models.remote import metering
from astray.models.remote.bounds import BoundedClient, unanswered
from astray.models.remote.endpoint import Address
from astray.models.remote.statuses import in_one_line

Sdk = TypeVar("Sdk")
T = TypeVar("T")

NO_KEY = "none"
"""The SDKs insist on a key, even for a server that wants none. Given none, they would look for one themselves."""
_PLAIN_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
    "anthropic-version",
)


class StatusError(Exception):
    """This is a reply with an error status, before a client has decided what it means."""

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
        """Return whether the service objects to what the request holds."""
        return self.status in (400, 422)

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.body, re.IGNORECASE) is not None


class _ForeignClient(BoundedClient):
    """This is the HTTP client for a host that is not the provider's.

    An SDK adds an organisation, a project and custom headers from the environment, and these may hold keys.
    Only the headers that every request needs are let through, with the key that is meant for this host.
    """

    def __init__(self, timeout: float, key_headers: Mapping[str, str], **settings: Any) -> None:
        super().__init__(timeout, **settings)
        self._key_headers = key_headers

    def send(self, request: httpx2.Request, **settings: Any) -> httpx2.Response:
        plain = {name: request.headers[name] for name in _PLAIN_HEADERS if name in request.headers}
        request.headers = httpx2.Headers({**plain, **self._key_headers})
        return super().send(request, **settings)


class Pool(Generic[Sdk]):
    """This lends each call an SDK client with a connection of its own.

    One shared client would scan all its connections under a lock twice a request, at a cost that grows
    with the concurrency.
    """

    def __init__(
        self,
        address: Address,
        timeout: float,
        key_headers: Mapping[str, str],
        open_sdk: Callable[[httpx2.Client], Sdk],
    ) -> None:
        self._address = address
        self._key_headers = key_headers
        self._timeout = timeout
        self._open_sdk = open_sdk
        self.trust = httpx2.create_ssl_context()
        self._idle: list[Sdk] = []

    def call(self, send: Callable[[Sdk], T]) -> T:
        """Run `send` on an idle SDK client. Only `StatusError` or `TransientError` is raised."""
        try:
            sdk = self._idle.pop()
        except IndexError:
            sdk = self._open()
        metering.will_send(whole_request=True)
        try:
            return send(sdk)
        # The SDKs share no base class, and let errors of the HTTP library and of decoding through.
        except Exception as error:
            if isinstance(response := getattr(error, "response", None), httpx2.Response):
                metering.was_answered(response.status_code)
                raise StatusError(response.status_code, response.text, response.headers) from None
            metering.was_unanswered(error)
            raise unanswered(error, self._timeout) from None
        finally:
            self._idle.append(sdk)

    def _open(self) -> Sdk:
        settings = {"verify": self.trust, "auth": self._address.login}
        if self._address.is_providers:
            http = BoundedClient(self._timeout, **settings)
        else:
            http = _ForeignClient(self._timeout, self._key_headers, **settings)
        weakref.finalize(self, http.close)
        return self._open_sdk(http)
