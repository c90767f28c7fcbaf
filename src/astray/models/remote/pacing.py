"""When requests may go: the cap on their rate, and the one layer of retries."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from astray.models.remote.client import FatalError, TransientError

T = TypeVar("T")

LONGEST_RETRY_AFTER = 300
_BACKOFF = wait_random_exponential(multiplier=0.25, max=20)


class StoppedError(Exception):
    """The run is ending, and this request was not sent."""


class Pacer:
    """This applies the rate limit and the retries to requests. All threads of a run share one."""

    def __init__(self, per_minute: float | None, retries: int) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(retries + 1),
            wait=self._backoff,
            sleep=self._sleep,
            reraise=True,
        )
        self._lock = threading.Lock()
        self._next = 0.0
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Stop sending requests, and wake every thread that is waiting."""
        self._stopped.set()

    def raise_if_stopped(self) -> None:
        self._sleep(0)

    def call(self, send: Callable[[], T]) -> T:
        return self._retrying(lambda: self._attempt(send))

    def _attempt(self, send: Callable[[], T]) -> T:
        while wait := self._take_turn():
            self._sleep(wait)
        self.raise_if_stopped()
        try:
            return send()
        except TransientError as error:
            if error.retry_after and error.retry_after > LONGEST_RETRY_AFTER:
                raise FatalError(
                    f"{error} It asks for a pause of {error.retry_after:,.0f} s; wait that long."
                ) from None
            if error.retry_after:
                # The limit is the account's, so every thread waits.
                with self._lock:
                    self._next = max(self._next, time.monotonic() + error.retry_after)
            raise

    def _take_turn(self) -> float:
        """Return zero if the caller may send now, and otherwise how long to wait before asking again."""
        with self._lock:
            now = time.monotonic()
            if now < self._next:
                return self._next - now
            self._next = now + self._gap
            return 0.0

    @staticmethod
    def _backoff(state: RetryCallState) -> float:
        told = state.outcome and getattr(state.outcome.exception(), "retry_after", None)
        return 0.0 if told else _BACKOFF(state)

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise StoppedError
