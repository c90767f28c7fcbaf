"""What a model's tokens cost on a host, in US dollars. List prices come from the table inside `genai-prices`."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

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
