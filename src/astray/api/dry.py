"""What a run would ask and cost, worked out with no call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from astray.api.backends import price_of, split_spec
from astray.experiments.design import Arm
from astray.experiments.protocols import FREE, known_requests
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import Usage
from astray.models.remote.kinds import USUAL_PROTOCOL

CHARACTERS_A_TOKEN = 3.7
_REREADING = ("vllm", "openai")
"""These read the whole prompt again for each candidate that they score."""
_STEP_TOKENS, _SOLUTION_TOKENS = 45, 160


@dataclass(frozen=True)
class DryRun:
    """Estimates for all models together. Reasoning tokens and cache discounts are not in them."""

    protocols: dict[str, str]
    """For each model. A real run's probe may find another."""
    requests: int
    input_tokens: int
    output_tokens: int
    dollars: float | None
    """None if the price of a model is unknown."""
    prompt: str
    """The first request, in full."""

    def __str__(self) -> str:
        cost = "unknown; give --price" if self.dollars is None else f"about ${self.dollars:,.2f}"
        return "\n".join(
            [
                f"The first prompt:\n\n{self.prompt}\n",
                *(f"Model: {model}, protocol {protocol}" for model, protocol in self.protocols.items()),
                f"Requests: {self.requests:,}",
                f"Tokens: about {self.input_tokens:,} in and {self.output_tokens:,} out",
                f"Estimated cost: {cost}",
                "Reasoning tokens would add to this, and prompt caching take from it. Nothing was called.",
            ]
        )


def estimate(models: Sequence[str], arms: Sequence[Arm], given: Mapping[str, Any]) -> DryRun:
    protocols, first = {}, None
    requests, tokens_in, tokens_out = 0, 0, 0
    costs: list[float | None] = []
    for model in models:
        kind, name = split_spec(model)
        asked = given.get("protocol", "auto")
        protocol = USUAL_PROTOCOL.get(kind, "score") if asked == "auto" else asked
        protocols[model] = FREE if all(arm.free for arm in arms) else protocol
        count, characters, written, prompt = _tally(arms, protocol, rereads=kind in _REREADING)
        read, first = round(characters / CHARACTERS_A_TOKEN), first or prompt
        requests, tokens_in, tokens_out = requests + count, tokens_in + read, tokens_out + written
        price = price_of(kind, name, given)
        # Rates rise with the length of one request, so the mean request is priced, not the total.
        costs.append(count * price(Usage(read // count, round(written / count))) if price else None)
    assert first is not None
    dollars = None if None in costs else sum(filter(None, costs))
    return DryRun(protocols, requests, tokens_in, tokens_out, dollars, first.plain)


def _tally(arms: Sequence[Arm], protocol: str, *, rereads: bool) -> tuple[int, int, int, Prompt | None]:
    """The number of requests, their characters, the tokens of usual replies, and the first prompt."""
    count, characters, written, first = 0, 0, 0, None
    for arm in arms:
        for request in (one for index in range(arm.n) for one in known_requests(arm, index, protocol)):
            reads = len(request.candidates) if rereads and isinstance(request, ScoreRequest) else 1
            count, characters = count + 1, characters + reads * len(request.prompt.plain)
            first = first or request.prompt
            if isinstance(request, GenerateRequest):
                written += min(request.max_tokens, _SOLUTION_TOKENS if arm.free else _STEP_TOKENS)
    return count, characters, written, first
