"""The slower scoring paths, which ask less of a model."""

from collections.abc import Sequence
from copy import deepcopy
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from astray.models.hf.prefix_cache import prefix_cached
from astray.models.hf.tokens import Encoded, Ids


class PlainScorer:
    """This runs one whole forward pass for each candidate. It is the reference for the other paths."""

    name = "plain"

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        return [[self._score(request.stem, ending) for ending in request.endings] for request in requests]

    def _score(self, stem: Ids, ending: Ids) -> float:
        logits, _ = _forward(self._model, stem + ending[:-1], len(ending), use_cache=False)
        return _log_probability(logits, ending)


class CacheScorer:
    """This runs each prompt once after its cached opening, and each candidate on a copy of the result."""

    name = "cache"

    def __init__(self, model: PreTrainedModel) -> None:
        self._model = model
        self._opening = prefix_cached(lambda opening: self._continue(None, opening, 1)[1])

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        return [self._score(request) for request in requests]

    def _score(self, request: Encoded) -> list[float]:
        opening = request.stem[: request.reusable]
        start = self._opening(opening) if opening else None
        first, cache = self._continue(start, request.stem[len(opening) :], 1)
        scores = []
        for ending in request.endings:
            later = [self._continue(cache, ending[:-1], len(ending) - 1)[0]] if len(ending) > 1 else []
            scores.append(_log_probability(torch.cat([first, *later]), ending))
        return scores

    def _continue(self, cache: Cache | None, tokens: Ids, keep: int) -> tuple[Tensor, Cache]:
        # A copy, because sliding windows and recurrent states cannot be cropped back.
        logits, cache = _forward(self._model, tokens, keep, cache=deepcopy(cache), use_cache=True)
        if cache is None:
            raise NotImplementedError("it returns no cache")
        return logits, cache


def _forward(model: PreTrainedModel, tokens: Ids, keep: int, **options: Any) -> tuple[Tensor, Cache | None]:
    """Return the logits after each of the last `keep` tokens, and the model's cache."""
    if "logits_to_keep" in signature(model.forward).parameters:
        options["logits_to_keep"] = keep
    output = model(input_ids=torch.tensor([tokens], device=model.device), **options)
    return output.logits[0, -keep:], output.get("cache")


def _log_probability(logits: Tensor, tokens: Ids) -> float:
    return float(sum(logits.float().log_softmax(-1)[range(len(tokens)), list(tokens)].tolist()))
