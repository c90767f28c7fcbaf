"""This module carries one attempt at a request to a service.

`BoundedClient` limits its silence and the reply's size. Each request counts as billed from before it is sent
until it proves free. A hosted service is called through its SDK, and `HostedClient` learns from its complaints
which settings the model accepts.
"""

import json
import re
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import httpx2
from pydantic_core import from_json

from astray.models.base import GenerateRequest
from astray.models.remote.budget import Account, Bill, Tokens
from astray.models.remote.client import (
    Connection,
    FatalError,
    ServiceError,
    TransientError,
    Usage,
    Written,
    garbled,
    in_one_line,
    merged,
    refused_temperature,
)
from astray.models.remote.endpoint import Address, ApiKey

_REPLY_BYTES = 16 * 2**20
_REPLY_BYTES_A_BYTE_SENT = 100
"""An echo gives figures for every token that was sent, so the limit grows with the request."""
_STREAM_BYTES = 128 * 2**20
"""A stream takes a few hundred bytes for each token."""
_CONNECT_SECONDS, _LONGEST_STREAM_SECONDS = 15, 6 * 3600
_REPLY_DEPTH = 256
"""This is past the 200 levels at which replies count as garbled, and far short of the interpreter's stack."""
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<opens>[\[{])|(?P<closes>[\]}])', re.DOTALL)

_deadline: ContextVar[float] = ContextVar("deadline")


class TooLargeError(httpx2.HTTPError):
    """A reply passed the limit on its size, and the rest was not read."""


_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)


def unanswered(error: Exception, timeout: float) -> TransientError:
    """Return the error for a request that got no whole reply. An SDK gives the HTTP library's as its cause."""
    cause = next(
        (one for one in (error, error.__cause__) if isinstance(one, httpx2.HTTPError | OSError)), None
    )
    if cause is None:
        return garbled(error)
    if isinstance(cause, httpx2.TimeoutException):
        meaning = TransientError(f"Timed out after {timeout:g} s of silence.")
    elif isinstance(cause, TooLargeError):
        meaning = TransientError(str(cause))
    else:
        meaning = TransientError(f"No reply: {type(cause).__name__}: {' '.join(str(cause).split())}")
    meaning.is_unreached = isinstance(cause, _NOT_CONNECTED)
    return meaning


def is_streamed(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "")
    return response.is_success and kind.startswith(("text/event-stream", "application/x-ndjson"))


class BoundedClient(httpx2.Client):
    """This limits the silence before a reply and between the parts of a stream, and the size of the whole.

    The library's own time-out would start again with every byte, also of a reply that never gets anywhere.
    It follows no redirect, which could take a key to another host.
    """

    def __init__(self, timeout: float, **settings: Any) -> None:
        super().__init__(timeout=timeout, **settings)
        self._seconds = timeout

    def send(self, request: httpx2.Request, **settings: Any) -> httpx2.Response:
        limit = _REPLY_BYTES + _REPLY_BYTES_A_BYTE_SENT * len(request.read())
        _deadline.set(time.monotonic() + self._seconds)
        request.extensions = {
            **request.extensions,
            "timeout": httpx2.Timeout(self._seconds, connect=min(self._seconds, _CONNECT_SECONDS)).as_dict(),
            "trace": _bound_new_connection,
        }
        settings.update(stream=True, follow_redirects=False)
        response = super().send(request, **settings)
        # The body is unpacked as it is read.
        headers = [pair for pair in response.headers.multi_items() if pair[0] != "content-encoding"]
        if is_streamed(response):
            body: dict[str, Any] = {"stream": _Parts(response, _STREAM_BYTES, self._seconds)}
        else:
            with closing(_Parts(response, limit)) as parts:
                body = {"content": _shallow(b"".join(parts))}
        bounded = httpx2.Response(response.status_code, headers=headers, request=request, **body)
        bounded.encoding = "utf-8"  # JSON is UTF-8 whatever charset a server names.
        return bounded


class _Parts(httpx2.SyncByteStream):
    """These are the bytes of a reply. In a stream, each part that is not blank allows so much more `silence`."""

    def __init__(self, response: httpx2.Response, limit: int, silence: float = 0) -> None:
        self._response, self._limit, self._silence = response, limit, silence

    def __iter__(self) -> Iterator[bytes]:
        size, end = 0, time.monotonic() + _LONGEST_STREAM_SECONDS
        for part in self._response.iter_bytes():
            size += len(part)
            if size > self._limit:
                raise TooLargeError(f"The reply is larger than {self._limit // 2**20:,} MiB.")
            if self._silence and part.strip():
                _deadline.set(min(end, time.monotonic() + self._silence))
            yield part

    def close(self) -> None:
        self._response.close()


def _shallow(body: bytes) -> bytes:
    """Return the body, cut where it is nested too deep.

    The SDKs' parser would fill the stack, and any finalizer that ran just then would fail.
    """
    depth = 0
    for found in _STRING_OR_BRACKET.finditer(body):
        if found.lastgroup == "opens":
            depth += 1
        elif found.lastgroup == "closes":
            depth -= 1
        if depth > _REPLY_DEPTH:
            return body[: found.start()]
    return body


def _seconds_left() -> float:
    if (seconds := _deadline.get() - time.monotonic()) <= 0:
        raise httpx2.TimeoutException("The attempt's time is up.")
    return seconds


def _bound_new_connection(event: str, facts: Mapping[str, Any]) -> None:
    """Make each read and write end at the deadline of the request that then uses the connection."""
    if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
        stream = facts["return_value"]
        read, write = stream.read, stream.write
        stream.read = lambda max_bytes, timeout=None: read(max_bytes, _seconds_left())
        stream.write = lambda buffer, timeout=None: write(buffer, _seconds_left())


_TIMED_OUT = (408, 499)
_OVERLOADED = (503, 529)


class MeteredAttempt:
    """This is one attempt at a request, whose worst case is set aside until it ends."""

    def __init__(self, account: Account, bill: Bill, tokens: Tokens) -> None:
        self._account, self._bill = account, bill
        self.tokens = tokens
        """This says what is covered. Near the cap, that is a lower limit than the one asked for."""
        self.billable_requests = 0
        self._usage: Usage | None = None
        self._is_confirmed = False

    def reserve(self, *, may_shorten: bool) -> None:
        self.tokens = self._account.reserve(self._bill, self.tokens, may_shorten=may_shorten)

    def report(self, usage: Usage, *, is_whole: bool) -> None:
        """Take the service's counts. If they lack a part, the request still counts at its worst case."""
        self._usage, self._is_confirmed = usage, is_whole

    def settle(self) -> None:
        usage = self._usage or (Usage() if self.billable_requests else None)
        self._account.settle(self._bill, self.tokens, usage, is_confirmed=self._is_confirmed)
        self.billable_requests = 0


_attempt: ContextVar[MeteredAttempt | None] = ContextVar("attempt", default=None)


@contextmanager
def metered(account: Account, bill: Bill, tokens: Tokens, *, may_shorten: bool) -> Iterator[MeteredAttempt]:
    """Wait until the budget covers an attempt, and charge the bill for it however the block ends."""
    attempt = MeteredAttempt(account, bill, tokens)
    token = _attempt.set(attempt)
    try:
        attempt.reserve(may_shorten=may_shorten)
        yield attempt
    finally:
        _attempt.reset(token)
        attempt.settle()


def will_send(*, whole_request: bool) -> None:
    """Count a request that the service may bill. It is a `whole_request`, or one of the calls that a score takes.

    A client may send a whole request again in another form. If the first may have been billed, it is charged at its
    worst case, and the second must be covered anew.
    """
    if attempt := _attempt.get():
        if whole_request and attempt.billable_requests:
            attempt.settle()
            attempt.reserve(may_shorten=False)
        attempt.billable_requests += 1


def was_answered(status: int) -> None:
    """Note a reply's status.

    A request that was turned away is free, but after a time-out or a 5xx the model may have run.
    """
    if status in _OVERLOADED or (300 <= status < 500 and status not in _TIMED_OUT):
        _was_free()


def was_unanswered(error: BaseException) -> None:
    """Note a request without a reply. It is free if no connection was made, which an SDK's error shows in its cause."""
    if isinstance(error, _NOT_CONNECTED) or isinstance(error.__cause__, _NOT_CONNECTED):
        _was_free()


def _was_free() -> None:
    if attempt := _attempt.get():
        attempt.billable_requests -= 1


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

    usage: Usage | None = None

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

    def settled_as(self, meaning: ServiceError) -> ServiceError:
        """Return what a client takes it to mean, with what it was billed."""
        meaning.usage = self.usage
        return meaning


class LateError(StatusError):
    """This is an error inside a reply that began as a success. Its request may have been billed."""

    def __init__(self, error: object, usage: Usage | None) -> None:
        error = error.get("error", error) if isinstance(error, dict) else error
        fields = error if isinstance(error, dict) else {"message": str(error)}
        code = str(fields.get("code"))
        is_refusal = re.search(r"invalid_prompt|policy", code)
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 400 if is_refusal else 502
        super().__init__(status, json.dumps({"error": fields}), {})
        self.usage = usage

    def settled_as(self, meaning: ServiceError) -> ServiceError:
        """Whatever its code says, the request was not turned away for free, so it is not simply sent until it works."""
        if isinstance(meaning, TransientError):
            meaning.is_busy = False
        return super().settled_as(meaning)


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
        key_headers: Mapping[str, str] | None,
        open_sdk: Callable[[httpx2.Client], Sdk],
    ) -> None:
        """With `key_headers`, the host is not the provider's, and gets only those and the plain ones."""
        self._address = address
        self._key_headers = key_headers
        self._timeout = timeout
        self._open_sdk = open_sdk
        self.trust = httpx2.create_ssl_context()
        self._idle: list[Sdk] = []

    def call(self, send: Callable[[Sdk], T], *, is_billed: bool = True) -> T:
        """Run `send` on an idle SDK client, which reads the reply too. Only astray's own errors are raised."""
        try:
            sdk = self._idle.pop()
        except IndexError:
            sdk = self._open()
        if is_billed:
            will_send(whole_request=True)
        try:
            return send(sdk)
        except (StatusError, ServiceError):
            raise
        # The SDKs share no base class, and let errors of the HTTP library and of decoding through.
        except Exception as error:
            response = getattr(error, "response", None)
            if isinstance(response, httpx2.Response) and not response.is_success:
                if is_billed:
                    was_answered(response.status_code)
                raise StatusError(response.status_code, response.text, response.headers) from None
            if body := getattr(error, "body", None) or getattr(error, "details", None):
                raise LateError(body, None) from None
            if is_billed:
                was_unanswered(error)
            raise unanswered(error, self._timeout) from None
        finally:
            self._idle.append(sdk)

    def _open(self) -> Sdk:
        settings = {"verify": self.trust, "auth": self._address.login}
        if self._key_headers is None:
            http = BoundedClient(self._timeout, **settings)
        else:
            http = _ForeignClient(self._timeout, self._key_headers, **settings)
        weakref.finalize(self, http.close)
        return self._open_sdk(http)


class UnwantedError(Exception):
    """The request should be made again without this optional setting."""

    def __init__(self, setting: str) -> None:
        super().__init__(setting)
        self.setting = setting


class HostedClient(ABC, Generic[Sdk]):
    """This is the base class of the OpenAI, Anthropic and Gemini clients.

    It remembers the settings that were refused.
    """

    def __init__(self, connection: Connection, address: Address, pool: Pool[Sdk], key: ApiKey) -> None:
        self.key = key
        self._model = connection.model
        self._effort = connection.reasoning_effort
        self._tier, self._extra_body = connection.service_tier, connection.extra_body
        self._pool = pool
        self.url = address.url
        self._unwanted: frozenset[str] = frozenset()
        self._has_thought = False
        """A reply sets this for a model that is not known by name to think. Its summaries are then asked for."""
        self._lock = threading.Lock()

    def identity(self) -> Mapping[str, str]:
        return {}

    @abstractmethod
    def write(self, request: GenerateRequest) -> Written: ...

    def force(self, request: GenerateRequest) -> Written:
        """Write as usual. The reasoning effort is these services' only switch for thinking, and the user sets it."""
        return self.write(request)

    def _with_extras(self, sent: Mapping[str, Any]) -> dict[str, Any]:
        return merged(sent, self._extra_body)

    def _raise_for_tier(self, error: StatusError) -> None:
        """A tier is never dropped, since the run would cost twice what was planned."""
        if self._tier and (objects_to(error, "service_tier") or objects_to(error, self._tier)):
            raise FatalError(
                f"{error.said} The model has no --service-tier {self._tier}: leave it out."
            ) from None

    def _negotiate(self, attempt: Callable[[frozenset[str]], T]) -> T:
        """Call `attempt` with the settings to leave out, adding each one that the service refuses, until it works."""
        unwanted = self._unwanted
        while True:
            try:
                result = attempt(unwanted)
            except UnwantedError as error:
                unwanted |= {error.setting}
                continue
            # Only success shows that the setting was at fault. Otherwise one odd error that happened to
            # quote the temperature would turn the rest of the run from greedy to sampled.
            with self._lock:
                self._unwanted |= unwanted
            return result


def objects_to(error: StatusError, setting: str) -> bool:
    """Return whether the service objects to this setting, spelled in snake case or camel case."""
    words = "[_ ]?".join(setting.split("_"))
    complaint = f"{error.fields.get('param') or ''} {error.message}"
    return error.is_invalid and re.search(rf"(?<![a-z]){words}(?![a-z])", complaint, re.I) is not None


def raise_if_unsampled(error: StatusError, request: GenerateRequest) -> None:
    """Stop the run if the service objects to a temperature that the user asked for."""
    if request.sampling and objects_to(error, "temperature"):
        raise refused_temperature(error.said) from None


def check_default_temperature(request: GenerateRequest, why: str) -> None:
    """Stop the run if the user asked for a temperature other than 1, for a model that always samples at 1."""
    if request.sampling and request.sampling.temperature != 1:
        raise refused_temperature(why)


def raise_if_unwanted(error: StatusError, optional: Iterable[str]) -> None:
    """Raise `UnwantedError` for the first of these settings that the service objects to."""
    for setting in optional:
        if objects_to(error, setting):
            raise UnwantedError(setting)
