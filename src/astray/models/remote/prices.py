"""What tokens cost, in US dollars."""

from collections.abc import Callable
from importlib.util import find_spec

from astray.models.remote.client import Usage

Price = Callable[[Usage], float]

_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google"}


def given_price(input_per_million: float, output_per_million: float) -> Price:
    return lambda usage: (usage.input * input_per_million + usage.output * output_per_million) / 1e6


def listed_price(kind: str, model: str) -> Price | None:
    """A model's list price, from the table bundled with `genai-prices`. Nothing is downloaded."""
    if kind not in _PROVIDERS or find_spec("genai_prices") is None:
        return None
    import genai_prices

    def counted(usage: Usage) -> genai_prices.Usage:
        read = min(usage.cache_read, usage.input)
        return genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=read,
            cache_write_tokens=min(usage.cache_write, usage.input - read),
        )

    try:
        found = genai_prices.calc_price(counted(Usage(1, 1)), model, provider_id=_PROVIDERS[kind])
    except LookupError:
        return None
    return lambda usage: float(found.model.calc_price(counted(usage), found.provider).total_price)
