"""The one interface through which a run asks any model, and its simplest case: a model in this process."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from astray.experiments.trials import Key, Reply, Trial, ask, known_requests
from astray.models.base import LocalModel, Request

if TYPE_CHECKING:
    from astray.models.remote.budget import Account, Price

GO_ON = "Finished results are kept: run the same command again to go on."

_Count = Annotated[int, Field(ge=0, lt=2**63)]
_Dollars = Annotated[float, Field(ge=0, lt=1e18)]

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """The trials of one arm that a local model answers in one call."""

    arm: int
    """The arm's place in the run's settings."""
    protocol: str
    examples: str
    """The instruction and worked examples that open all its prompts."""
    trials: dict[int, list[Trial]]
    """The trials of each problem, by its index."""
    asked_before: frozenset[Key] = frozenset()
    """The trials whose earlier reply was lost."""

    def requests(self) -> Iterator[Request]:
        """Yield the requests that are known before any reply has come."""
        for trials in self.trials.values():
            for trial in trials:
                yield from known_requests(trial, self.protocol)


class Spent(BaseModel):
    """The requests that may have been billed, and their tokens as the service reported them."""

    model_config = ConfigDict(extra="forbid")

    requests: _Count = 0
    input_tokens: _Count = 0
    cached_tokens: _Count = 0
    output_tokens: _Count = 0
    reasoning_tokens: _Count = 0
    dollars: _Dollars | None = None
    """This is None in a folder of an earlier release, if the price was unknown."""
    unconfirmed_dollars: _Dollars = 0
    """The part of `dollars` that is the worst case of requests whose cost is unknown."""

    def __add__(self, other: "Spent") -> "Spent":
        """The cost of a sum is unknown if that of any requests in it is."""
        counts = {name: value + getattr(other, name) for name, value in self if name != "dollars"}
        costs = [one.dollars for one in (self, other) if one.requests]
        is_known = costs and None not in costs
        return Spent.model_construct(**counts, dollars=sum(filter(None, costs)) if is_known else None)


class Result(BaseModel):
    """Some replies to one problem. A run saves each result as one line."""

    model_config = ConfigDict(extra="forbid")

    run: str = ""
    """The run's key, which the run fills in."""
    arm: int
    index: int
    replies: list[Reply]
    spent: Spent | None = None
    bill: str | None = None
    """This names what was spent, so that neither the ledger nor a merge counts it twice."""
    seconds: Annotated[float, Field(ge=0, lt=1e9)] | None = None
    """A service took this long, without the waits for it. The forecast after a pilot rests on that."""


Save = Callable[[Result], None]


class Backend(ABC):
    """A model in this process, behind a service, or on Dask workers. Opening one is quick and costs nothing."""

    price: "Price | None" = None
    """What its requests cost. This is None for a model that is no service."""

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, str]:
        """All that decides its replies, such as revision and dtype. A run resumes only on the same."""

    @abstractmethod
    def try_protocol(self, protocol: str) -> str | None:
        """Get ready to serve the protocol, or return why that cannot be done. A service bills the attempt."""

    @abstractmethod
    def prepare(self, requests: Iterable[Request]) -> Mapping[str, str]:
        """Load the model, and raise an error if it cannot serve these requests.

        Returns the facts that are worth storing but may differ on resume, such as the device.
        """

    @abstractmethod
    def answer(self, batches: Iterable[Batch], save: Save) -> None:
        """Ask every trial, and hand each result to `save` as soon as it is there, in the caller's thread."""

    def charge_to(self, account: "Account") -> None:  # noqa: B027
        """Draw on this account for every later request. Only a backend with a price needs one."""

    @property
    def waiting_for(self) -> str:
        """During an outage, this is its cause."""
        return ""

    def interrupt(self) -> None:  # noqa: B027
        """Make the call that another thread is in end as after Ctrl-C. Only a service is asked from such a thread."""

    def close(self) -> None:  # noqa: B027
        """Release what the model holds."""


class LocalBackend(Backend):
    """A model in this process, which answers one batch after another."""

    def __init__(self, model: LocalModel) -> None:
        self.model = model

    @cached_property
    def identity(self) -> Mapping[str, str]:
        return self.model.identity

    def try_protocol(self, protocol: str) -> str | None:
        return self.model.refusal(protocol)

    def prepare(self, requests: Iterable[Request]) -> Mapping[str, str]:
        self.model.prepare(requests)
        return self.model.details

    def answer(self, batches: Iterable[Batch], save: Save) -> None:
        for batch in batches:
            every_trial = [trial for trials in batch.trials.values() for trial in trials]
            replies = iter(ask(self.model, every_trial, batch.protocol))
            # A result holds all that its problem lacked, so a resumed run makes the calls of an unbroken one.
            for index, trials in batch.trials.items():
                save(Result(arm=batch.arm, index=index, replies=[next(replies) for _ in trials]))

    def close(self) -> None:
        # Only a model with weights counts its tokens.
        if counts := getattr(self.model, "tokens", None):
            log.info("%s tokens went through the model.", f"{counts.total():,}")
