"""Which requests of an attempt may have been billed. Each counts from before it is sent, until it proves free."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx2

from astray.models.remote.bounds import uncounted
from astray.models.remote.budget import Account, Bill, Tokens
from astray.models.remote.client import Usage

_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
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
            with uncounted():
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
