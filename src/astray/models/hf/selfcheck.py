"""Chooses the fastest paths that agree with plain forward passes."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import torch
from transformers import PreTrainedModel

from astray.models.hf.fallbacks import CacheScorer, PlainScorer
from astray.models.hf.generation import not_finite
from astray.models.hf.memory import out_of_memory
from astray.models.hf.probes import probe_for
from astray.models.hf.tokens import Encoded, Ids
from astray.models.hf.tree import TreeScorer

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
