"""What a run would ask and cost, worked out with no call."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from astray.backends.registry import kind_of, price_of
from astray.errors import printable
from astray.experiments.base import Arm
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import Usage
from astray.runs.planning import RunPlan
from astray.trials.protocols import FREE, known_requests
from astray.trials.requests import trials_of

CHARACTERS_A_TOKEN = 3.7
_STEP_TOKENS, _SOLUTION_TOKENS = 45, 160

log = logging.getLogger(__name__)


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
                f"The first prompt:\n\n{printable(self.prompt)}\n",
                *(f"Model: {model}, protocol {protocol}" for model, protocol in self.protocols.items()),
                f"Requests: {self.requests:,}",
                f"Tokens: about {self.input_tokens:,} in and {self.output_tokens:,} out",
                f"Estimated cost: {cost}",
                "Reasoning tokens would add to this, and prompt caching take from it. Nothing was called.",
            ]
        )


def estimate(plan: RunPlan) -> DryRun:
    if shard := plan.options.shard:
        log.info("This estimate is for all %d shards together.", shard[1])
    arms, protocols, first = plan.arms, {}, None
    if arms[0].design.adaptive:
        log.info("The real size depends on the replies. This assumes %s.", arms[0].design.typical(arms[0])[1])
        arms = [arm.design.typical(arm)[0] for arm in arms]
    requests, tokens_in, tokens_out = 0, 0, 0
    costs: list[float | None] = []
    for variant in plan.variants:
        kind = kind_of(model := variant.model[0])
        protocol = kind.protocol if variant.protocol == "auto" else variant.protocol
        protocols[model] = FREE if all(arm.free for arm in arms) else protocol
        count, characters, written, prompt = _tally(arms, protocol, rereads=kind.rereads)
        read, first = round(characters / CHARACTERS_A_TOKEN), first or prompt
        requests, tokens_in, tokens_out = requests + count, tokens_in + read, tokens_out + written
        price = price_of(model, variant)
        # Rates rise with the length of one request, so the mean request is priced, not the total.
        costs.append(count * price(Usage(read // count, round(written / count))) if price else None)
    assert first is not None
    dollars = None if None in costs else sum(filter(None, costs))
    return DryRun(protocols, requests, tokens_in, tokens_out, dollars, first.plain)


def _tally(arms: Sequence[Arm], protocol: str, *, rereads: bool) -> tuple[int, int, int, Prompt | None]:
    """The number of requests, their characters, the tokens of usual replies, and the first prompt."""
    count, characters, written, first = 0, 0, 0, None
    for arm in arms:
        trials = (trial for index in range(arm.n) for trial in trials_of(arm, index))
        for request in (one for trial in trials for one in known_requests(trial, protocol)):
            reads = len(request.candidates) if rereads and isinstance(request, ScoreRequest) else 1
            count, characters = count + 1, characters + reads * len(request.prompt.plain)
            first = first or request.prompt
            if isinstance(request, GenerateRequest):
                written += min(request.max_tokens, _SOLUTION_TOKENS if arm.free else _STEP_TOKENS)
    return count, characters, written, first
