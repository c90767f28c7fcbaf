"""This module chooses the fastest ways to score and to generate that agree with plain forward passes.

The slower scorers come first: they are both the reference and the fallback. The check runs on a short probe.
"""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from inspect import signature
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import Cache, PreTrainedConfig, PreTrainedModel

from astray.models.hf.generation import BatchGenerator, Chooser, PlainGenerator, not_finite
from astray.models.hf.memory import out_of_memory, prefix_cached
from astray.models.hf.tokens import PROBE_TOKENS, Encoded, EncodedPrompt, Ids
from astray.models.hf.tree import TreeScorer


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


PART_TOKENS = 32
"""This says how much a probe keeps of a prompt's start, which is cached, and of its end, which is not."""
_WINDOW_FIELD = re.compile(r"window(?!_layers)|chunk|local|sparse|block_size|top_?k|floor_scale|original_max")
"""These are the names under which configs state a length of text from which attention works differently."""


def probe_for(request: Encoded, config: PreTrainedConfig) -> Encoded:
    """Return the request without its middle.

    It still passes every window of the model that the whole request passes.
    """
    passed = [
        length for length in _window_lengths(config.get_text_config().to_dict()) if length < request.length
    ]
    start = max([PART_TOKENS, *passed])
    if len(request.stem) <= start + PART_TOKENS:
        return request
    stem = request.stem[:start] + request.stem[-PART_TOKENS:]
    return request._replace(opening=stem[:start], stem=stem)


def _window_lengths(settings: Any, name: str = "") -> Iterator[int]:
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from _window_lengths(value, f"{name}.{key}")
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _window_lengths(value, name)
    elif isinstance(settings, int) and _WINDOW_FIELD.search(name):
        yield settings


log = logging.getLogger(__name__)

TOLERANCE_NATS = {torch.float32: 1e-3, torch.float16: 0.1, torch.bfloat16: 0.5}
DECOY_TOKENS = 48


class Scorer(Protocol):
    name: str

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        """Return the log-probability of each ending."""


def choose_scorer(model: PreTrainedModel, whole: Encoded) -> tuple[Scorer, float]:
    """Return the path to use, and its largest difference from plain passes on a probe like `whole`, in nats."""
    request = probe_for(whole, model.config)
    # Plain passes are slow, so two candidates stand for all: the longest, and the one after most branches.
    indices = range(len(request.endings))
    checked = sorted({max(indices, key=lambda index: len(request.endings[index])), indices[-1]})
    plain = PlainScorer(model)
    [expected] = plain.score([request._replace(endings=tuple(request.endings[i] for i in checked))])
    # The first stays beside them, as a branch that they must not see.
    run = sorted({0, *checked})
    request = request._replace(endings=tuple(request.endings[i] for i in run))
    require_finite([expected])
    failures = []
    for path in (TreeScorer, CacheScorer):
        try:
            scorer: Scorer = path(model)
            if isinstance(scorer, TreeScorer) and request.opening != whole.opening:
                _open_in_passes(scorer, request.opening)
            scores = dict(zip(run, scorer.score([decoy(request), request])[1], strict=True))
        except Exception as failure:  # An architecture that does not fit a path may fail in any way.
            if out_of_memory(failure):
                raise
            reason = reason_for(failure)
        else:
            errors = [abs(scores[index] - right) for index, right in zip(checked, expected, strict=True)]
            if all(error <= TOLERANCE_NATS[model.dtype] for error in errors):
                break
            reason = f"it is {max(errors):.2g} nats off"
        failures.append(f"the {path.name} path ({reason})")
    else:
        scorer, errors = plain, [0.0]
    if failures:
        log.warning(
            "This model cannot use %s. Scoring on the slower %s path.", " or ".join(failures), scorer.name
        )
    return scorer, max(errors)


def _open_in_passes(scorer: TreeScorer, opening: Ids) -> None:
    """Run a shortened opening as a long one would be, in several passes, so that their joins are checked."""
    usual = scorer.capacity
    scorer.capacity = replace(usual, tokens=min(usual.tokens, (len(opening) + 1) // 2))
    try:
        scorer.opening(opening)
    finally:
        scorer.capacity = usual


def require_finite(scores: Sequence[Sequence[float]]) -> None:
    if not all(math.isfinite(score) for row in scores for score in row):
        raise not_finite("score")


def reason_for(failure: Exception) -> str:
    return str(failure).partition("\n")[0] or type(failure).__name__


def decoy(request: Encoded) -> Encoded:
    """Return a request that diverges early from this one, as a twin does, to test that branches stay apart."""
    trunk, own = request.stem[: request.reusable], request.stem[request.reusable :]
    return request._replace(stem=trunk + own[::-1][:DECOY_TOKENS], endings=request.endings[:1])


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
