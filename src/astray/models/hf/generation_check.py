"""Chooses the fastest way to generate that agrees with the checked scores."""

import logging
from collections.abc import Sequence

from torch import Tensor
from transformers import PreTrainedModel

from astray.models.hf.decoding import BatchGenerator
from astray.models.hf.generation import Chooser, PlainGenerator
from astray.models.hf.memory import out_of_memory
from astray.models.hf.probes import probe_for
from astray.models.hf.selfcheck import TOLERANCE_NATS, Scorer, decoy, reason_for
from astray.models.hf.tokens import PROBE_TOKENS, Encoded, EncodedPrompt, Ids
from astray.models.hf.tree import TreeScorer

log = logging.getLogger(__name__)


def choose_generator(
    model: PreTrainedModel, scorer: Scorer, request: Encoded
) -> BatchGenerator | PlainGenerator:
    """Choose batched generation if a forced reply scores the same there as on the tree path, else plain."""
    if not isinstance(scorer, TreeScorer):
        return PlainGenerator(model)
    request = probe_for(request, model.config)
    # However little room the request has, the reply must be long enough for a draft.
    text = request.stem + request.endings[0]
    start = max(len(text) - PROBE_TOKENS, 1)
    ending = text[start:]
    request = request._replace(stem=text[:start], endings=(ending,))
    [[expected]] = scorer.score([request])
    prompts = [EncodedPrompt(each.opening, each.stem, len(ending)) for each in (decoy(request), request)]
    scores: list[float] = []
    try:
        scripted = BatchGenerator(model, scorer, lambda _: _HalfRightDrafter(text))
        scripted.generate(prompts, [_forcing(ending[:2], []), _forcing(ending, scores)])
    except Exception as failure:  # An architecture that does not fit a path may fail in any way.
        if out_of_memory(failure):
            raise
        reason = reason_for(failure)
    else:
        error = abs(sum(scores) - expected)
        if error <= TOLERANCE_NATS[model.dtype]:
            return BatchGenerator(model, scorer)
        reason = f"it is {error:.2g} nats off"
    log.warning("This model cannot generate in batches (%s). Generating one reply at a time.", reason)
    return PlainGenerator(model)


class _HalfRightDrafter:
    """This drafts a right token of the second row and then a wrong one, which the next pass must not see."""

    def __init__(self, whole: Ids) -> None:
        self._whole = whole

    def add(self, row: int, text: Sequence[int]) -> None:
        """Do nothing: the drafts are scripted."""

    def forget(self, row: int) -> None:
        """Do nothing: no state is kept for a row."""

    def draft(self, row: int, text: Sequence[int], most: int, least_chance: float) -> list[int]:
        coming = self._whole[len(text) :] if row else ()
        return [*coming[:1], *(abs(token - 1) for token in coming[1:2])][:most]


def _forcing(tokens: Ids, scores: list[float]) -> Chooser:
    """Return a chooser that picks `tokens`, and adds their log-probabilities to `scores`."""

    def choose(_: int, logits: Tensor) -> int | None:
        token = tokens[len(scores)]
        scores.append(float(logits.float().log_softmax(-1)[token]))
        return token if len(scores) < len(tokens) else None

    return choose
