"""Which of a run's trials a pilot asks, and how their bills are projected to the rest.

The choice depends on no reply, so a repeated pilot asks nothing new.

The ratio of billed to foreseen tokens is fitted by a gamma regression with a log link, which estimates the mean,
as a bill needs, however skewed the counts are. Its terms are a parabola in the log of the distance, and the
experiment, arm and condition. Each has a prior, so that what a pilot did not ask widens the interval.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
from scipy import stats

from astray.backends.base import Batch
from astray.experiments.base import Arm
from astray.experiments.trials import Trial, trials_of
from astray.runs.manifest import Settings
from astray.runs.run import TrialPlace
from astray.runs.trial_sizes import Size, distance_of
from astray.stats.estimates import Floats


def pilot_trials(settings: Settings, missing: Iterable[Batch], size: int, answered: int) -> set[TrialPlace]:
    """Choose the trials of a pilot of this size.

    A search plans each round from whole earlier ones, so its pilot is simply its first trials.
    """
    if not settings.is_search:
        return set(islice(_in_turn(settings.arms), size))
    in_order = (
        (batch.arm, index, trial.key)
        for batch in missing
        for index, trials in batch.trials.items()
        for trial in trials
    )
    return set(islice(in_order, max(0, size - answered)))


def _in_turn(arms: Sequence[Arm]) -> Iterator[TrialPlace]:
    """Yield a trial of each arm in turn. Every experiment comes once before any comes twice."""
    names = [arm.experiment for arm in arms]
    places = sorted(range(len(arms)), key=lambda place: names[:place].count(names[place]))
    conditions: Counter[str] = Counter()
    for turn in zip_longest(*(_spread(place, arms[place], conditions) for place in places)):
        yield from filter(None, turn)


def _spread(place: int, arm: Arm, conditions: Counter[str]) -> Iterator[TrialPlace]:
    """Yield every trial of an arm, each from the next problem and from where the fewest have been taken.

    The farthest distance comes first, then the nearest, then those in the widest gaps. After that, far ones come
    more often, since they cost most. Problems with the same examples go together, as they do in the run's cache.
    """
    distances: Counter[int] = Counter()
    left = cache(lambda index: list(trials_of(arm, index)))

    def rank(trial: Trial) -> tuple[float, ...]:
        distance = distance_of(trial)
        gap = min((abs(distance - other) for other in distances), default=0)
        return distances[distance] / distance, -gap, -distance, conditions[trial.twin.condition]

    indices = sorted(range(arm.n), key=lambda index: index % arm.example_sets)
    while indices:
        for index in indices:
            if trials := left(index):
                trials.remove(trial := min(trials, key=rank))
                distances[distance_of(trial)] += 1
                conditions[trial.twin.condition] += 1
                yield place, index, trial.key
        indices = list(filter(left, indices))


_NOISE = 0.5
"""The ratio's spread between like trials, as a share of its mean, before any is seen. It weighs as one trial."""
_QUANTILE = 0.92
"""A few skewed counts understate their own spread, so the 80% range is a little wider than nominal."""


class Projected(NamedTuple):
    tokens: Floats
    """Expected for each trial."""
    spread: float
    """The factor by which their total may be higher or lower, with about 80% confidence."""


def project(
    sizes: Sequence[Size], foreseen: Sequence[float], billed: Sequence[int], looseness: float
) -> Projected:
    """`billed` is of the first sizes, and the result of the others. `looseness` scales every prior."""
    seen, expected = len(billed), np.maximum(foreseen, 1.0)
    terms, priors = _terms(sizes, seen)
    priors[1:] *= looseness
    known, ratios = terms[:seen], np.maximum(billed, 1) / expected[:seen]
    weights, noise, freedom = np.zeros(len(priors)), (_NOISE * looseness) ** 2, 1.0
    weights[0] = np.log(ratios.mean())
    for _ in range(60):
        excess, penalty = ratios / np.exp(known @ weights), noise / priors**2
        curvature = known.T * excess @ known + np.diag(penalty)
        step = np.linalg.solve(curvature, known.T @ (excess - 1) - penalty * weights)
        weights += step / max(1, np.abs(known @ step).max())
        inverse = np.linalg.inv(known.T @ known + np.diag(penalty))
        freedom = 1 + seen - np.trace(inverse @ known.T @ known)
        noise = (((excess - 1) ** 2).sum() + (_NOISE * looseness) ** 2) / freedom
    tokens = expected[seen:] * np.exp(terms[seen:] @ weights)
    shares = tokens / tokens.sum()
    slope = shares @ terms[seen:]
    error = np.sqrt(noise * (slope @ inverse @ slope + shares @ shares))
    return Projected(tokens, float(np.exp(stats.t.ppf(_QUANTILE, freedom + 1) * error)))


def _terms(sizes: Sequence[Size], seen: int) -> tuple[Floats, Floats]:
    """A row for each trial, and the standard deviation of each column's prior. The first is the constant."""
    far = np.log([size.distance for size in sizes])
    far -= far[:seen].mean()
    columns = [(np.ones(len(sizes)), 10.0), (far, 1.5), (far**2, 0.15)]
    for name, prior in (("experiment", 1.0), ("arm", 0.3), ("condition", 0.15)):
        levels = np.array([getattr(size, name) for size in sizes])
        columns += [(levels == level, prior) for level in np.unique(levels)]
        if name == "experiment":
            columns += [(far * (levels == level), 0.5) for level in np.unique(levels)]
    return np.column_stack([column for column, _ in columns]), np.array([prior for _, prior in columns])
