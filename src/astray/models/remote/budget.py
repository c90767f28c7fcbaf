"""This module prices a model's tokens in US dollars, and keeps a run within its cap.

The cap has one rule: a request goes out only if what is left covers its worst case. What is left is the cap, less
all that was spent and the worst cases of the requests in flight. When a request ends, its worst case is replaced by
its real cost, if that is known. List prices come from the table inside `genai-prices`.
"""

import math
import re
import threading
import uuid
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from astray.errors import BudgetSpentError
from astray.models.base import Request, ScoreRequest
from astray.models.remote.client import Usage
from astray.models.remote.endpoint import Address

if TYPE_CHECKING:
    from genai_prices.types import Provider

Price = Callable[[Usage], float]

_PAID_FAMILIES = {
    "openai": r"gpt-[3-9]|chatgpt|o[1-9](?!\w)",
    "anthropic": r"claude",
    "google": r"gemini",
    "x-ai": r"grok-[3-9]",
    "deepseek": r"deepseek-(chat|reasoner)$",
    "mistral": r"[a-z]+stral-(\w+-)?latest$",
}
"""For each provider, this holds how the names start of the models that nobody else can run."""


def given_price(input_per_million: float, output_per_million: float) -> Price:
    return lambda usage: (usage.input * input_per_million + usage.output * output_per_million) / 1e6


TAKEN_AS_FREE = given_price(0, 0)
"""This is the price of a model on the user's own network, for which none is given."""


def is_paid(price: Price) -> bool:
    return price(Usage(1000, 1000)) > 0


def in_dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def price_at(address: Address, model: str) -> Price | None:
    """Return the price of this model at this address, or None if it is unknown.

    A private address is free, unless the model's name shows that it is a proxy for a paid one.
    """
    if not address.is_private:
        hosts = [provider for provider in _providers() if _is_host(provider, address)]
        return _listed(hosts[0], model) if hosts else None
    if found := maker_of(model):
        maker, own_name = found
        makers = [provider for provider in _providers() if provider.id == maker]
        return _listed(makers[0], own_name) if makers else None
    return TAKEN_AS_FREE


def maker_of(model: str) -> tuple[str, str] | None:
    """Return the provider whose paid model this is by its name, and the provider's own name for it."""
    for maker, family in _PAID_FAMILIES.items():
        # A proxy may put a route before the name, as in `openai/gpt-4.1` and `us.anthropic.claude-opus-5`.
        if found := re.search(rf"(?:^|(?<=[/.:]))(?:ft:)?(?:{family})", model, re.IGNORECASE):
            return maker, model[found.start() :]
    return None


def _providers() -> list["Provider"]:
    if find_spec("genai_prices") is None:
        return []
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().providers


def _is_host(provider: "Provider", address: Address) -> bool:
    """Return whether the provider's pattern matches the whole host. A pattern may stop anywhere in a name."""
    found = re.match(provider.api_pattern, address.bare)
    return found is not None and address.host in found[0]


def _listed(provider: "Provider", model: str) -> Price | None:
    import genai_prices

    listed = provider.find_model(model.lower(), all_providers=_providers())
    if listed is None:
        return None

    def price(usage: Usage) -> float:
        read = min(usage.cache_read, usage.input)
        counts = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=read,
            cache_write_tokens=min(usage.cache_write, usage.input - read),
        )
        return float(listed.calc_price(counts, provider).total_price)

    # The table also lists models whose price it does not know, such as a router's choice of the day.
    return price if is_paid(price) or model.endswith(":free") else None


_FEWEST_BYTES_A_TOKEN = 2
"""Our densest prompts, those of the domain `code`, have 2.5."""
_TEMPLATE_TOKENS = 32
_TOOL_TOKENS = 800
"""A service explains tools to its model in a prompt of its own, and bills that."""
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
        if request.prompt.tools:
            prompt += _TOOL_TOKENS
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


class ShareSpentError(Exception):
    """A model of a study has spent its share of what was left. It goes on if the others leave some."""


class Account:
    """One model's draw on the budget. `record` is given a bill at each change, and before its request is sent."""

    def __init__(
        self, price: Price, budget: Budget | None = None, record: Callable[[Bill], None] = lambda bill: None
    ) -> None:
        self._price, self._budget, self._record = price, budget or Budget(), record
        self.highest_rate = 1.0
        """The tier that is asked for may be billed at this multiple of the price."""
        self._longest_reply = 0
        self._share = math.inf
        """What it may still spend before the other models of its study have had their turn."""
        self._in_flight: set[Bill] = set()
        self._excess = 0.0
        """The most that the service has billed beyond a worst case, as one does that ignores the token limit."""

    def allow(self, share: float) -> None:
        self._share = share

    def worst_case(self, tokens: Tokens) -> float:
        return self._at_the_limit(tokens) + self._excess

    def _at_the_limit(self, tokens: Tokens) -> float:
        return self.highest_rate * self._price(Usage(tokens.read, tokens.written, cache_write=tokens.read))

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
            budget.changed.wait_for(lambda: self._is_decided(self.worst_case(tokens)))
            if self.worst_case(tokens) > self._left_of_the_share:
                raise ShareSpentError
            covered = tokens if self.worst_case(tokens) <= budget.left else self._shortened(tokens)
            if covered != tokens and not (
                may_shorten and covered.written >= max(_LOWEST_LIMIT, 2 * self._longest_reply)
            ):
                raise self.exhausted(tokens)
            bill.reserved = self.worst_case(covered)
            budget.in_flight.add(bill)
            self._in_flight.add(bill)
        self._record(bill)
        return covered

    @property
    def _left_of_the_share(self) -> float:
        return self._share - sum(bill.reserved for bill in self._in_flight)

    def _is_decided(self, needed: float) -> bool:
        """Say whether a request is covered, or no request in flight could still change that."""
        if needed > self._left_of_the_share:
            return not self._in_flight
        return needed <= self._budget.left or not self._budget.in_flight

    def _shortened(self, tokens: Tokens) -> Tokens:
        affordable = bisect_right(
            range(tokens.written),
            self._budget.left,
            key=lambda limit: self.worst_case(Tokens(tokens.read, limit)),
        )
        return Tokens(tokens.read, affordable - 1)

    def settle(self, bill: Bill, tokens: Tokens, usage: Usage | None, *, is_confirmed: bool) -> None:
        """End the bill's request. A `usage` of None means that it cost nothing."""
        cost = self._price(usage) * usage.rate if usage else 0.0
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
            self._share -= cost
            self._in_flight.discard(bill)
            self._budget.in_flight.discard(bill)
            self._budget.changed.notify_all()
        self._record(bill)
