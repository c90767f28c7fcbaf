"""Keeping `--max-cost` however long a model thinks: a request goes out only if its whole token limit is covered."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from astray.errors import BudgetSpentError
from astray.models.base import GenerateRequest
from astray.models.remote.backend import Exchange, Remote
from astray.models.remote.client import Usage, Written

_FEWEST_CHARACTERS_A_TOKEN = 3


class Purse:
    """What is spent, and what the requests in flight could still cost. All threads of a round share one."""

    def __init__(self, remote: Remote, spent: float) -> None:
        self._cap, self._price, self._spent = remote.limits.max_cost, remote.price, spent
        self._held: list[float] = []
        self._refused: float | None = None
        self._changed = threading.Condition()

    @contextmanager
    def covering(self, request: GenerateRequest, usages: list[Usage]) -> Iterator[None]:
        """Waits until the cap has room for the request, and then charges what it adds to `usages`."""
        if self._cap is None or self._price is None:
            yield
            return
        read, before = len(request.prompt.plain) // _FEWEST_CHARACTERS_A_TOKEN, len(usages)
        worst = self._price(Usage(read, request.max_tokens, cache_write=read))
        with self._changed:
            while self._refused is None and self._spent + sum(self._held) + worst > self._cap:
                if self._held:
                    self._changed.wait()
                else:
                    self._refused = worst
            if self._refused is not None:
                raise BudgetSpentError(
                    f"Stopped at ${self._spent:,.4f}, to stay within --max-cost: at its token limit, the next "
                    f"reply would cost ${self._refused:,.4f}. Raise it."
                )
            self._held.append(worst)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(worst)
                self._spent += sum(map(self._price, usages[before:]))
                self._changed.notify_all()


class CoveredExchange(Exchange):
    """The calls of one trial, each of which the purse must cover."""

    def __init__(self, remote: Remote, purse: Purse) -> None:
        super().__init__(remote)
        self._purse = purse

    def written(self, request: GenerateRequest, *, forced: bool) -> Written:
        try:
            with self._purse.covering(request, self.usages):
                return super().written(request, forced=forced)
        except BudgetSpentError:
            # The trial is given up, but its earlier calls were billed. They are saved like probes.
            self._remote.probes.usages.extend(self.usages)
            raise
