"""Keeping `--max-cost` however long a model thinks: a request goes out only if its whole token limit is covered."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from astray.errors import BudgetSpentError
from astray.models.base import GenerateRequest
from astray.models.remote.backend import Exchange, Remote
from astray.models.remote.client import LimitTooLowError, Usage, Written

_FEWEST_BYTES_A_TOKEN = 2.5
_LOWEST_LIMIT = 1024


class Purse:
    """What is spent, and what the requests in flight could still cost. All threads of a round share one."""

    def __init__(self, remote: Remote, spent: float) -> None:
        self._cap, self._price, self._spent = remote.limits.max_cost, remote.price, spent
        self._held: list[float] = []
        self._longest = 0
        self._is_closed = False
        self._changed = threading.Condition()

    def close(self) -> BudgetSpentError:
        """Cover no more requests, and give the error that says why."""
        self._is_closed = True
        return BudgetSpentError(
            f"Stopped at ${self._spent:,.4f}, to stay within --max-cost: what is left may not pay for "
            "a whole reply. Raise it."
        )

    @contextmanager
    def covering(self, request: GenerateRequest, usages: list[Usage]) -> Iterator[int]:
        """Waits until the cap has room for the request, gives its limit, and then charges what it adds to `usages`.

        A request that would not fit even alone gets a lower limit, if that is twice the longest reply so far.
        """
        cap, price, limit = self._cap, self._price, request.max_tokens
        if cap is None or price is None:
            yield limit
            return
        read, before = int(request.prompt.size / _FEWEST_BYTES_A_TOKEN), len(usages)

        def worst(tokens: int) -> float:
            return price(Usage(read, tokens, cache_write=read))

        with self._changed:
            self._changed.wait_for(
                lambda: not self._held or self._spent + sum(self._held) + worst(limit) <= cap
            )
            if self._spent + worst(limit) > cap:
                limit = bisect_right(range(limit), cap - self._spent, key=worst) - 1
            if self._is_closed or limit < min(request.max_tokens, max(_LOWEST_LIMIT, 2 * self._longest)):
                raise self.close()
            self._held.append(held := worst(limit))
        try:
            yield limit
        finally:
            with self._changed:
                self._held.remove(held)
                self._spent += sum(map(price, usages[before:]))
                self._longest = max([self._longest, *(one.output for one in usages[before:])])
                self._changed.notify_all()


class CoveredExchange(Exchange):
    """The calls of one trial, each of which the purse must cover."""

    def __init__(self, remote: Remote, purse: Purse) -> None:
        super().__init__(remote)
        self._purse = purse

    def written(self, request: GenerateRequest, *, forced: bool) -> Written:
        try:
            with self._purse.covering(request, self.usages) as limit:
                if limit == request.max_tokens:
                    return super().written(request, forced=forced)
                # A reply that the lower limit cuts is not the model's answer.
                with suppress(LimitTooLowError):
                    written = super().written(request._replace(max_tokens=limit), forced=forced)
                    if written.finish_reason != "length":
                        return written
            raise self._purse.close()
        except BudgetSpentError:
            # The trial is given up, but its calls were billed. They are saved like probes.
            self._remote.probes.usages.extend(self.usages)
            raise
