"""The cap on cost. It has one rule: a request goes out only if what is left covers its worst case.

What is left is the cap, less all that was spent and the worst cases of the requests in flight. When a request ends,
its worst case is replaced by its real cost, if that is known. If it is not known, the worst case stays.
"""

import math
import threading
import uuid
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from astray.errors import BudgetSpentError
from astray.models.base import Request, ScoreRequest
from astray.models.remote.client import Usage
from astray.models.remote.prices import Price, in_dollars

_FEWEST_BYTES_A_TOKEN = 2
"""Our densest prompts, those of the domain `code`, have 2.5."""
_TEMPLATE_TOKENS = 32
_LOWEST_LIMIT = 1024


@dataclass(eq=False)
class Bill:
    """What the requests of one trial, or of one probe, have cost."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    usages: list[Usage] = field(default_factory=list)
    """One for each request that has ended and may have been billed."""
    dollars: float = 0
    unconfirmed_dollars: float = 0
    """The part of `dollars` that is the worst case of requests whose cost is unknown."""
    reserved: float = 0
    """The worst case of the request in flight, which is not in `dollars` yet."""


class Tokens(NamedTuple):
    """The most that a request can be billed for."""

    read: int
    written: int

    @classmethod
    def of(cls, request: Request) -> "Tokens":
        prompt = request.prompt.size // _FEWEST_BYTES_A_TOKEN + _TEMPLATE_TOKENS
        if not isinstance(request, ScoreRequest):
            return cls(prompt, request.max_tokens)
        # A service may read the prompt again for each candidate.
        endings = sum(len(candidate.encode(errors="replace")) for candidate in request.candidates)
        return cls(prompt * len(request.candidates) + endings, endings)


@dataclass
class Budget:
    """The cap of a run or study. All its models and threads share one."""

    cap: float = math.inf
    spent: float = 0
    how_to_go_on: Callable[[float], str] = lambda cap: ""
    """The words that tell the user how to go on under this higher cap."""
    in_flight: set[Bill] = field(default_factory=set)
    changed: threading.Condition = field(default_factory=threading.Condition)

    @property
    def left(self) -> float:
        return self.cap - self.spent - sum(bill.reserved for bill in self.in_flight)

    def exhausted(self, needed: float) -> BudgetSpentError:
        """The error for a request whose worst case, of `needed` dollars, is not covered."""
        higher = float(f"{max(2 * self.cap, 2 * self.spent, self.spent + 8 * needed):.2g}")
        return BudgetSpentError(
            f"Stopped at {in_dollars(self.spent)}, to stay within the --max-cost of {in_dollars(self.cap)}: the next "
            f"request could cost {in_dollars(needed)}. Finished results are kept. {self.how_to_go_on(higher)}"
        )


class Account:
    """One model's draw on the budget. `record` is given a bill at each change, and before its request is sent."""

    def __init__(
        self, price: Price, budget: Budget | None = None, record: Callable[[Bill], None] = lambda bill: None
    ) -> None:
        self._price, self._budget, self._record = price, budget or Budget(), record
        self._longest_reply = 0
        self._excess = 0.0
        """The most that the service has billed beyond a worst case, as one does that ignores the token limit."""

    def worst_case(self, tokens: Tokens) -> float:
        return self._at_the_limit(tokens) + self._excess

    def _at_the_limit(self, tokens: Tokens) -> float:
        return self._price(Usage(tokens.read, tokens.written, cache_write=tokens.read))

    def exhausted(self, tokens: Tokens) -> BudgetSpentError:
        return self._budget.exhausted(self.worst_case(tokens))

    def reserve(self, bill: Bill, tokens: Tokens, *, may_shorten: bool) -> Tokens:
        """Wait until the budget covers the request, and set its worst case aside. Gives the tokens that are covered.

        A request that is not covered even alone gets a lower limit, if that leaves twice the longest reply so far.
        """
        budget = self._budget
        if not self.worst_case(tokens):
            return tokens
        with budget.changed:
            budget.changed.wait_for(lambda: not budget.in_flight or self.worst_case(tokens) <= budget.left)
            covered = tokens if self.worst_case(tokens) <= budget.left else self._shortened(tokens)
            if covered != tokens and not (
                may_shorten and covered.written >= max(_LOWEST_LIMIT, 2 * self._longest_reply)
            ):
                raise self.exhausted(tokens)
            bill.reserved = self.worst_case(covered)
            budget.in_flight.add(bill)
        self._record(bill)
        return covered

    def _shortened(self, tokens: Tokens) -> Tokens:
        affordable = bisect_right(
            range(tokens.written),
            self._budget.left,
            key=lambda limit: self.worst_case(Tokens(tokens.read, limit)),
        )
        return Tokens(tokens.read, affordable - 1)

    def settle(self, bill: Bill, tokens: Tokens, usage: Usage | None, *, is_confirmed: bool) -> None:
        """End the bill's request. A `usage` of None means that it cost nothing."""
        cost = self._price(usage) if usage else 0.0
        with self._budget.changed:
            if usage:
                self._excess = max(self._excess, cost - self._at_the_limit(tokens))
                self._longest_reply = max(self._longest_reply, usage.output)
                if not is_confirmed:
                    cost = max(cost, bill.reserved)
                    bill.unconfirmed_dollars += cost
                bill.usages.append(usage)
            bill.dollars += cost
            bill.reserved = 0
            self._budget.spent += cost
            self._budget.in_flight.discard(bill)
            self._budget.changed.notify_all()
        self._record(bill)
