"""The minutes and memory that a local model would need, at this machine's speed."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, cast

from astray.backends.base import LocalBackend
from astray.backends.registry import kind_of, open_backend
from astray.errors import AstrayError
from astray.experiments.base import Arm, Circumstances
from astray.experiments.trials import known_requests, trials_of
from astray.models.base import GenerateRequest, Request, ScoreRequest
from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.models.network import ReferenceNetwork
from astray.options.models import LOADED
from astray.options.run import RunOptions
from astray.runs.calls import problems_together
from astray.runs.forecast import Forecast
from astray.runs.trial_sizes import usual_reply, usual_turns

if TYPE_CHECKING:
    from astray.models.hf.backend import TransformersModel
    from astray.models.hf.estimates import Estimator, Work

log = logging.getLogger(__name__)

SAMPLED_CALLS = 12
"""About how many of an arm's calls are tokenized. They stand for the rest."""
_SPREAD = 2
_ASSUMED = (
    "A local model's time is for one process at this machine's matmul rate, timed just now, with a guessed range. "
    "It leaves out downloading, loading and thinking."
)


def with_local_needs(row: Forecast, variant: RunOptions, arms: Sequence[Arm]) -> Forecast:
    """Return the row with its minutes and memory, or with the reason why they are unknown. No weights are loaded."""
    spec = variant.model[0]
    if not (kind_of(spec).weights or spec.startswith(f"{LOADED}:")):
        return row
    try:
        backend = open_backend(spec, variant)
        assert isinstance(backend, LocalBackend)
        if isinstance(backend.model, ReferenceNetwork):  # It takes a few megabytes and seconds.
            return row
        circumstances = Circumstances(reads_words=FROM_SCRATCH not in backend.identity)
        arms = [arm.design.typical(arm, (), "usual", circumstances)[0] for arm in arms]
        estimator = cast("TransformersModel", backend.model).estimator()
        calls = [call for arm in arms for call in _sampled_work(estimator, arm, row.protocol)]
        openings = [estimator.opening(request) for request in _one_for_each_opening(arms, row.protocol)]
    except AstrayError as error:
        why = f"The minutes and memory of {row.label} are unknown. {error}"
        return replace(row, local_unknown=str(error), assumptions=(*row.assumptions, why))
    weighted = [*calls, *((work, 1.0) for work in openings)]
    needed, free = estimator.memory(openings, [work for work, _ in calls]), estimator.free_memory()
    if needed > free:
        log.warning(
            "%s needs about %.1f GB, and %.1f GB are free. Free some memory, or choose a smaller model.",
            *(row.label, needed / 1e9, free / 1e9),
        )
    minutes = sum(estimator.seconds(work) * times for work, times in weighted) / 60
    return replace(
        row,
        tokens_run=round(sum(work.tokens * times for work, times in weighted)),
        minutes=minutes,
        minutes_low=minutes / _SPREAD,
        minutes_high=minutes * _SPREAD,
        memory_bytes=needed,
        assumptions=(*row.assumptions, _ASSUMED),
    )


def _sampled_work(estimator: "Estimator", arm: Arm, protocol: str) -> Iterator[tuple["Work", float]]:
    """Yield the work of some calls, spread over the arm's problems, and how many calls each stands for."""
    calls = sorted(
        (indices for _, indices in problems_together(arm, protocol)), key=lambda indices: indices[0]
    )
    count = min(len(calls), SAMPLED_CALLS)
    sample = [calls[(2 * place + 1) * len(calls) // (2 * count)] for place in range(count)]
    times = arm.n / sum(map(len, sample))
    for indices in sample:
        trials = [trial for index in indices for trial in trials_of(arm, index)]
        asked = [one for trial in trials for one in known_requests(trial, protocol)]
        written = round(fmean(usual_reply(trial, protocol) for trial in trials))
        for kind in (ScoreRequest, GenerateRequest):
            if requests := [one for one in dict.fromkeys(asked) if isinstance(one, kind)]:
                yield estimator.call(requests, written), times * usual_turns(trials[0])


def _one_for_each_opening(arms: Sequence[Arm], protocol: str) -> list[Request]:
    by_set = [{arm.example_set(index): index for index in range(arm.n)} for arm in arms]
    firsts = (
        trials_of(arm, index)[0] for arm, own in zip(arms, by_set, strict=True) for index in own.values()
    )
    requests = [next(known_requests(trial, protocol)) for trial in firsts]
    return list({request.prompt.opening: request for request in requests}.values())
