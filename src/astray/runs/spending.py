"""Requests, tokens and dollars."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from astray.models.remote.budget import Bill

Tally = Annotated[int, Field(ge=0, lt=2**63)]
Dollars = Annotated[float, Field(ge=0, lt=1e18)]


class Spent(BaseModel):
    """The requests that may have been billed, and their tokens as the service reported them."""

    model_config = ConfigDict(extra="forbid")

    requests: Tally = 0
    input_tokens: Tally = 0
    cached_tokens: Tally = 0
    output_tokens: Tally = 0
    reasoning_tokens: Tally = 0
    dollars: Dollars | None = None
    """None in a folder of an earlier release, if the price was unknown."""
    unconfirmed_dollars: Dollars = 0
    """The part of `dollars` that is the worst case of requests whose cost is unknown."""

    @classmethod
    def of(cls, bill: Bill) -> "Spent":
        """A request that is still in flight counts at its worst case."""
        usages = bill.usages
        return cls(
            requests=len(usages) + bool(bill.reserved),
            input_tokens=sum(usage.input for usage in usages),
            cached_tokens=sum(usage.cache_read for usage in usages),
            output_tokens=sum(usage.output for usage in usages),
            reasoning_tokens=sum(usage.reasoning for usage in usages),
            dollars=bill.dollars + bill.reserved,
            unconfirmed_dollars=bill.unconfirmed_dollars + bill.reserved,
        )

    def __add__(self, other: "Spent") -> "Spent":
        """The cost of a sum is unknown if that of any requests in it is."""
        counts = {name: value + getattr(other, name) for name, value in self if name != "dollars"}
        costs = [one.dollars for one in (self, other) if one.requests]
        known = costs and None not in costs
        return Spent.model_construct(**counts, dollars=sum(filter(None, costs)) if known else None)
