"""This module defines the requests, the replies and the interface that every kind of model offers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from astray.tool_use import Tool, ToolCall, Turn

PRUNED_PROBABILITY = 0.01
"""This is the most probability that all the pruned candidates of a request hold together."""
REASONING_TOKENS = 16_384
"""A model that thinks gets this many tokens on top of the default limit on its reply."""
TOOL_CALLING, SYSTEM_PROMPT = "tool calling", "system prompt"
"""A model is asked whether it can serve these, as it is asked about a protocol."""


class Prompt(NamedTuple):
    """This is one user turn, `shared + user`, and the forced start of the reply or the turns so far."""

    shared: str
    """This is the opening that many prompts have in common (instruction and worked examples). It may be empty."""
    user: str
    prefill: str = ""
    """A prefill never ends in a space, because the space belongs to the token that follows."""
    tools: tuple[Tool, ...] = ()
    turns: tuple[Turn, ...] = ()
    """The model has had these turns with the tools already. A prompt with tools has no prefill."""
    system: str = ""

    @property
    def opening(self) -> "Prompt":
        """Return the part that many prompts have in common, with a placeholder for the rest."""
        return Prompt(self.shared, MARK, system=self.system)

    def with_turns_in_words(self) -> "Prompt":
        """Return the prompt for a model on which no turn can be forced. It is told of them in the user's turn."""
        done = ["", "You have made these calls already:", *map(str, self.turns)] if self.turns else []
        return self._replace(user="\n".join([self.user, *done]), turns=())

    @property
    def is_worth_caching(self) -> bool:
        """Whether other prompts start as this one does. A service puts the tools first, and those differ."""
        return bool(self.shared.strip()) and not self.tools

    @property
    def plain(self) -> str:
        """Return the whole prompt as one text, as a model without a chat template gets it."""
        text = f"{self.shared}{self.user}\n{self.prefill}"
        if self.system:
            text = f"{self.system}\n\n{text}"
        if not self.tools:
            return text
        return "\n".join(["Tools:", *map(str, self.tools), "", text, *map(str, self.turns)])

    @property
    def size(self) -> int:
        """Return the size in bytes of UTF-8, which predicts tokens better than characters do in Japanese."""
        schemas = json.dumps([tool.schema for tool in self.tools]) if self.tools else ""
        signed = sum(len(turn.native) for turn in self.turns)
        return len(self.plain.encode(errors="replace")) + len(schemas) + signed


class ScoreRequest(NamedTuple):
    """This asks how probable each candidate is as the text that comes right after the prefill.

    If the prompt has tools, each candidate is the name of one, and stands for a reply that starts by calling it.
    """

    prompt: Prompt
    candidates: tuple[str, ...]
    prunable: tuple[tuple[str, ...], ...] = ()
    """These groups of candidates need no exact score if they are improbable. All others are exact.

    A backend may prune whole groups, each less probable than some exact candidate. The pruned scores add up
    to no less than the true ones, and to at most `PRUNED_PROBABILITY`.
    """


class Sampling(NamedTuple):
    temperature: float
    """The temperature is above zero."""
    seed: int
    """Each reply has its own seed, below 2**31. Where the backend allows it, the same request gives the same reply."""


class GenerateRequest(NamedTuple):
    """This asks for the continuation of the prefill."""

    prompt: Prompt
    max_tokens: int
    stop: tuple[str, ...] = ()
    """The reply ends before the first of these that stands outside a think block."""
    sampling: Sampling | None = None
    """Without it, the reply is greedy if the model allows that."""


class Completion(NamedTuple):
    text: str
    """The text has neither the prefill nor the stop string."""
    finish_reason: Literal["stop", "length", "refused", "restarted"]
    """Only remote models end as `refused`, by a filter or refusal, or as `restarted`, by ignoring the prefill."""
    thinking_tokens: int | None = None
    """This counts the thinking in `text`, if the backend counts it itself. It is None for a reply with no thinking."""
    calls: tuple[ToolCall, ...] = ()
    tokens: int | None = None
    native: str = ""
    """These three are as in `Turn`, and are set only if the prompt has tools."""


Request = ScoreRequest | GenerateRequest


class Model(Protocol):
    """This is all that an experiment needs of a model."""

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        """Return each candidate's log-probability in nats, in the order asked. Earlier calls have no effect on it."""

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        """Return each request's reply, in the order asked."""


class LocalModel(Model, Protocol):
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


MARK = "ASTRAYTEXTGOESHERE"
"""This is a placeholder for a text in a chat template, used to find what the template writes before that text."""


def common_length(a: Sequence[object], b: Sequence[object]) -> int:
    """Return the length of the longest common prefix."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
