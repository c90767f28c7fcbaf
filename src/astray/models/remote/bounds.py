"""The HTTP client of every service. It bounds a whole attempt's time, and a reply's size and depth."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2

from astray.models.remote.client import TransientError

_REPLY_BYTES = 16 * 2**20
_REPLY_BYTES_A_BYTE_SENT = 100
"""An echo gives figures for every token that was sent, so the limit grows with the request."""
_REPLY_DEPTH = 256
"""This is past the 200 levels at which replies count as garbled, and far short of the interpreter's stack."""
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<opens>[\[{])|(?P<closes>[\]}])', re.DOTALL)

_deadline: ContextVar[float] = ContextVar("deadline")


class TooLargeError(httpx2.HTTPError):
    """A reply passed the limit on its size, and the rest was not read."""


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Give all requests in the block this much time together. An enclosing block's deadline still holds."""
    end = time.monotonic() + seconds
    token = _deadline.set(min(end, _deadline.get(end)))
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def uncounted() -> Iterator[None]:
    """Stop the attempt's clock while it waits for another of our own."""
    started = time.monotonic()
    yield
    if (end := _deadline.get(None)) is not None:
        _deadline.set(end + time.monotonic() - started)


def unanswered(error: BaseException, timeout: float) -> TransientError:
    """Return the error for a request that got no whole reply. An SDK gives the HTTP library's as its cause."""
    for cause in (error, error.__cause__):
        if isinstance(cause, httpx2.TimeoutException):
            return TransientError(f"Timed out after {timeout:g} s.")
        if isinstance(cause, TooLargeError):
            return TransientError(str(cause))
    cause = error.__cause__ or error
    return TransientError(f"No reply: {type(cause).__name__}: {' '.join(str(cause).split())}")


class BoundedClient(httpx2.Client):
    """This reads each reply whole. The library's own time-out starts again with every byte that arrives.

    It follows no redirect, which could take a key to another host.
    """

    def __init__(self, timeout: float, **settings: Any) -> None:
        super().__init__(timeout=timeout, **settings)
        self._seconds = timeout

    def send(self, request: httpx2.Request, **settings: Any) -> httpx2.Response:
        limit = _REPLY_BYTES + _REPLY_BYTES_A_BYTE_SENT * len(request.read())
        body = bytearray()
        settings |= {"stream": True, "follow_redirects": False}
        with within(self._seconds):
            request.extensions = {
                **request.extensions,
                "timeout": httpx2.Timeout(_seconds_left()).as_dict(),
                "trace": _bound_new_connection,
            }
            with closing(super().send(request, **settings)) as response:
                for part in response.iter_bytes():
                    body += part
                    if len(body) > limit:
                        raise TooLargeError(f"The reply is larger than {limit // 2**20:,} MiB.")
        # The body is unpacked by now, and JSON is UTF-8 whatever charset a server names.
        response.headers.pop("content-encoding", None)
        whole = httpx2.Response(
            response.status_code, headers=response.headers, content=_shallow(bytes(body)), request=request
        )
        whole.encoding = "utf-8"
        return whole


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
