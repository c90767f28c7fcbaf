"""Requests, tokens and dollars."""

from collections.abc import Sequence

from pydantic import BaseModel

from astray.models.remote.client import Usage
from astray.models.remote.prices import Price


class Spent(BaseModel):
    """As the service reported it. An attempt whose reply was lost reports nothing, and is not in it."""

    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    dollars: float | None = None

    @classmethod
    def on(cls, usages: Sequence[Usage], price: Price | None) -> "Spent":
        return cls(
            requests=len(usages),
            input_tokens=sum(usage.input for usage in usages),
            cached_tokens=sum(usage.cache_read for usage in usages),
            output_tokens=sum(usage.output for usage in usages),
            reasoning_tokens=sum(usage.reasoning for usage in usages),
            dollars=sum(map(price, usages)) if price else None,
        )

    def __add__(self, other: "Spent") -> "Spent":
        """The cost of a sum is unknown if that of any requests in it is."""
        counts = {name: value + getattr(other, name) for name, value in self if name != "dollars"}
        costs = [one.dollars for one in (self, other) if one.requests]
        known = costs and None not in costs
        return Spent(**counts, dollars=sum(filter(None, costs)) if known else None)
