"""Requests, tokens and dollars."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from astray.models.remote.client import Usage
from astray.models.remote.prices import Price

Tally = Annotated[int, Field(ge=0, lt=2**63)]


class Spent(BaseModel):
    """As the service reported it. An attempt whose reply was lost reports nothing, and is not in it."""

    model_config = ConfigDict(extra="forbid")

    requests: Tally = 0
    input_tokens: Tally = 0
    cached_tokens: Tally = 0
    output_tokens: Tally = 0
    reasoning_tokens: Tally = 0
    dollars: Annotated[float, Field(ge=0, lt=1e18)] | None = None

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
        return Spent.model_construct(**counts, dollars=sum(filter(None, costs)) if known else None)
