"""This module decides when a request goes out: within the rate limit, and again after a failure that may pass.

A service that is down or busy is waited for, up to the run's patience. A request that fails while the service is up
gets only a few more attempts, since each may be billed.
"""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from astray.models.remote.client import FatalError, TransientError

T = TypeVar("T")

PATIENCE = 600.0
_RETRIES, _RETRIES_OF_A_WRONG_ADDRESS = 7, 2
_FAILURES_BEFORE_A_CHECK = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 20.0
_WORTH_A_WARNING = 10
"""An outage is logged once it has lasted this many seconds."""

log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The run is ending, and this request was not sent."""


class Gate:
    """This lets requests through with a gap between them."""

    def __init__(self, gap: float = 0) -> None:
        self._gap, self._next = gap, 0.0
        self._lock = threading.Lock()

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def take_turn(self) -> float:
        """Return zero if the caller may send now, and otherwise how long to wait before asking again."""
        with self._lock:
            now = time.monotonic()
            if now < self._next:
                return self._next - now
            self._next = now + self._gap
            return 0.0


_GATES: WeakValueDictionary[tuple[str, float], Gate] = WeakValueDictionary()


def gate_of(url: str, per_minute: float | None) -> Gate:
    """Models that are asked at the same time share the rate limit of their address."""
    return _GATES.setdefault((url, per_minute), Gate(60 / per_minute)) if per_minute else Gate()


class Pacer:
    """This applies the rate limit and the retries to one model's requests. All its threads share one."""

    def __init__(
        self,
        gate: Gate,
        retries: int | None = None,
        patience: float = PATIENCE,
        scrub: Callable[[str], str] = str,
        service: str = "the service",
    ) -> None:
        """With `retries`, a request gets just so many further attempts, whatever the failure."""
        self._gate, self._retries, self._patience, self._scrub = gate, retries, patience, scrub
        self._service = service
        self._told_to_wait = Gate()
        self._stopped = threading.Event()
        self._checking = threading.Lock()
        self._answers = 0
        self._has_warned = False
        self.waiting_for = ""
        """During an outage, this is its cause."""

    def stop(self) -> None:
        """Stop sending requests, and wake every thread that is waiting."""
        self._stopped.set()

    def go_on(self) -> None:
        self._stopped = threading.Event()

    def raise_if_stopped(self) -> None:
        self._sleep(0)

    def note_answer(self) -> None:
        """Note that the service has answered, which shows that its address is right and that it is up."""
        self._answers += 1
        self.waiting_for, self._has_warned = "", False

    def call(self, send: Callable[[], T], check: Callable[[], object] | None = None) -> T:
        """Send until it works. `check` sends a tiny request, which tells an outage from a request that always fails."""
        failures = strikes = 0
        since, answers = 0.0, 0
        while True:
            try:
                return self._attempt(send)
            except TransientError as error:
                if not failures:
                    since, answers = time.monotonic(), self._answers
                failures += 1
                if self._retries is None and (error.is_busy or (error.is_unreached and self._answers)):
                    self._bear(error, since, answers)
                else:
                    strikes += 1
                    if strikes > self._most_retries(error):
                        raise
                    if (
                        check
                        and self._retries is None
                        and self._answers
                        and strikes >= _FAILURES_BEFORE_A_CHECK
                    ):
                        self._wait_until_up(check)
                self._pause(error, failures)

    def _most_retries(self, error: TransientError) -> int:
        if self._retries is not None:
            return self._retries
        return _RETRIES_OF_A_WRONG_ADDRESS if error.is_unreached else _RETRIES

    def _wait_until_up(self, check: Callable[[], object]) -> None:
        """One thread checks for all, so that an outage is not paid for with whole trials."""
        answers = self._answers
        with self._checking:
            since, failures = time.monotonic(), 0
            while answers == self._answers:
                try:
                    self._attempt(check)
                    return
                except TransientError as error:
                    failures += 1
                    self._bear(error, since, answers)
                    self._pause(error, failures)

    def _bear(self, error: TransientError, since: float, answers: int) -> None:
        """Note that a request has waited `since` then, and give up if that is past the patience."""
        waited, cause = time.monotonic() - since, self._scrub(str(error))[:200].rstrip(".")
        if waited >= self._patience:
            if self.waiting_for and answers == self._answers:
                raise FatalError(
                    f"{cause}. That has lasted {waited:,.0f} s. To wait longer, raise --patience."
                )
            raise error
        self.waiting_for = cause
        if waited >= _WORTH_A_WARNING and not self._has_warned:
            self._has_warned = True
            log.warning("Waiting for %s, for up to %s s: %s.", self._service, f"{self._patience:,.0f}", cause)

    def _pause(self, error: TransientError, failures: int) -> None:
        if not error.retry_after:
            self._sleep(random.uniform(0, min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(failures - 1, 10))))

    def _attempt(self, send: Callable[[], T]) -> T:
        while wait := self._told_to_wait.take_turn() or self._gate.take_turn():
            self._sleep(wait)
        self.raise_if_stopped()
        try:
            return send()
        except TransientError as error:
            if error.retry_after and error.retry_after > max(self._patience, _LONGEST_PAUSE):
                raise FatalError(
                    f"{error} It asks for a pause of {error.retry_after:,.0f} s; wait that long."
                ) from None
            if error.retry_after:
                # The limit is the account's, so every thread waits.
                self._told_to_wait.hold(error.retry_after)
            raise

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise StoppedError
