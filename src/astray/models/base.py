"""What every backend offers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

PRUNED_PROBABILITY = 0.01
"""The most probability that all the pruned candidates of a request hold together."""
REASONING_TOKENS = 16_384
"""A model that thinks gets this many tokens on top of the default limit on its reply."""


class Prompt(NamedTuple):
    """One user turn, `shared + user`, and the forced start of the reply."""

    shared: str
    """The opening that many prompts have in common (instruction and worked examples). May be empty."""
    user: str
    prefill: str = ""
    """Never ends in a space: the space belongs to the token that follows."""

    @property
    def plain(self) -> str:
        """The text for a model without a chat template."""
        return f"{self.shared}{self.user}\n{self.prefill}"

    @property
    def size(self) -> int:
        """In bytes of UTF-8, which tell more of its tokens than characters do in a script such as Japanese."""
        return len(self.plain.encode(errors="replace"))


class ScoreRequest(NamedTuple):
    """Asks how probable each candidate is as the text that comes right after the prefill."""

    prompt: Prompt
    candidates: tuple[str, ...]
    prunable: tuple[tuple[str, ...], ...] = ()
    """Groups of candidates that need no exact score if they are improbable. All others are exact.

    A backend may prune whole groups, each less probable than some exact candidate. The pruned scores add up
    to no less than the true ones, and to at most `PRUNED_PROBABILITY`.
    """


class Sampling(NamedTuple):
    temperature: float
    """Above zero."""
    seed: int
    """Of this one reply, below 2**31. Where the backend allows it, the same request gives the same reply."""


class GenerateRequest(NamedTuple):
    """Asks for the continuation of the prefill."""

    prompt: Prompt
    max_tokens: int
    stop: tuple[str, ...] = ()
    """The reply ends before the first of these that stands outside a think block."""
    sampling: Sampling | None = None
    """Without it, the reply is greedy if the model allows that."""


class Completion(NamedTuple):
    text: str
    """Without the prefill and without the stop string."""
    finish_reason: Literal["stop", "length", "refused", "restarted"]
    """The last two come from remote models: a filter or refusal, and a reply that ignored the prefill."""
    thinking_tokens: int | None = None
    """Of the thinking in `text`, from a backend that counts them itself. None if it has no thinking."""


Request = ScoreRequest | GenerateRequest


class Model(Protocol):
    """All that an experiment needs."""

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        """Each candidate's log-probability in nats, in the order asked. Independent of earlier calls."""

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        """Each request's reply, in the order asked."""


class Backend(Model, Protocol):
    """A model in this process. Opening one is quick; `prepare` does the slow part."""

    @property
    def identity(self) -> Mapping[str, str]:
        """All that decides its replies, such as revision and dtype. A run resumes only on the same."""

    @property
    def details(self) -> Mapping[str, str]:
        """Facts worth storing that may differ on resume, such as the device. Complete after `prepare`."""

    def refusal(self, protocol: str) -> str | None:
        """Why it cannot serve this protocol, if it cannot. The run uses the first that it can."""

    def prepare(self, requests: Iterable[Request]) -> None:
        """Refuse the run if any of its requests cannot be served, then load and check the model."""
