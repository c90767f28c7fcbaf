"""The curve of success against distance, and the horizon that it gives.

Success falls from near 1 to chance as a logistic in log distance:

    success = guess + (1 - guess) * (1 - lapse) * expit(offset - slope * log(distance / horizon))

where the offset puts it halfway between chance and 1 at the horizon. The posterior is computed on a grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import expit, logit, logsumexp

from astray.stats.estimates import ALPHA, Floats

_GRID_STEP = 0.02
LOG_HORIZONS = np.arange(np.log(0.25), np.log(2000), _GRID_STEP)
SLOPES = np.geomspace(0.9, 30, 14)
LAPSES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3])
_LAPSE_PRIOR = np.array([0.35, 0.25, 0.17, 0.12, 0.07, 0.04])
_SHAPE = (len(LOG_HORIZONS), len(SLOPES), len(LAPSES))
_LOG_PRIOR = np.broadcast_to(np.log(_LAPSE_PRIOR / _SHAPE[0] / _SHAPE[1]), _SHAPE).ravel()
_MOST_SUCCESS = 0.999
"""No curve is surer than this, so that one slip cannot rule out all of them."""

_PLATEAUS = {0: np.linspace(0.15, 0.8, 27), 1: np.linspace(0.4, 0.8, 17), 2: np.linspace(0.4, 0.8, 17)}
"""A plateau is the rival to a decline.

Past the distance in the key, success stays at one of these shares of the way from chance to 1. Distances 1 and 2
need no chaining, so a model whose success is flat may still master them.
"""
_MASTERED = np.linspace(0.8, 0.998, 10)
_FLAT_PRIOR = 0.2
SHALLOW_SLOPE = 1.4
_AS_LIKELY = 3
"""A fit is about as good if it is within this many nats of the best: the 95% bound for two parameters."""


def success_at(
    distance: Floats | float, guess: float, horizon: Floats, slope: Floats, lapse: Floats
) -> Floats:
    knows = (1 - lapse) * expit(logit(0.5 / (1 - lapse)) - slope * np.log(distance / horizon))
    return np.asarray(np.minimum(guess + (1 - guess) * knows, _MOST_SUCCESS))


@lru_cache(maxsize=128)
def _log_chances(distance: int, guess: float) -> Floats:
    """Return the log-probability of success and of failure, at each point of the grid."""
    success = success_at(
        distance, guess, np.exp(LOG_HORIZONS)[:, None, None], SLOPES[:, None], LAPSES
    ).ravel()
    return np.log([success, 1 - success])


def _parameters(points: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
    horizon, slope, lapse = np.unravel_index(points, _SHAPE)
    return np.exp(LOG_HORIZONS[horizon]), SLOPES[slope], LAPSES[lapse]


@dataclass(frozen=True)
class Curve:
    """This is the posterior over curves of success by distance.

    A logistic in log distance takes success from near 1 to chance: success = guess + (1 - guess) * (1 - lapse) *
    expit(offset - slope * log(distance / horizon)). The offset puts success halfway between chance and 1 at the
    horizon.
    """

    guess: float
    """This is how often a guess is right."""
    posterior: Floats
    """This is the probability of each point of the flattened grid, given that success declines."""
    flat: float
    """This is the probability that success does not decline, but stays at one level between chance and 1."""
    cliffs: list[tuple[int, int]]
    """Between these neighbouring distances, a sheer drop anywhere fits about as well as any curve."""

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self.posterior)

    @property
    def shallow(self) -> float:
        """Return the probability of a decline so slow that its halfway point says little."""
        return float(self.posterior.reshape(_SHAPE)[:, SLOPES <= SHALLOW_SLOPE].sum())

    def horizon(self, quantile: float) -> float:
        """Return a quantile of the horizon's posterior."""
        below = np.concatenate([[0], self._cumulative.reshape(_SHAPE)[:, -1, -1]])
        edges = np.append(LOG_HORIZONS, LOG_HORIZONS[-1] + _GRID_STEP) - _GRID_STEP / 2
        return float(np.exp(np.interp(quantile, below, edges)))

    def interval(self, level: float) -> tuple[float, float]:
        """Return the horizon's interval whose farther end is nearest to the median.

        Each side keeps a quarter or more of the probability outside. It is no narrower than the grid can resolve.
        """
        middle, tails = self.horizon(0.5), np.linspace(0.25, 0.75, 11) * (1 - level)
        ends = [(self.horizon(tail), self.horizon(tail + level)) for tail in tails]
        low, high = min(ends, key=lambda pair: max(middle - pair[0], pair[1] - middle))
        return min(low, middle / (1 + _GRID_STEP)), max(high, middle * (1 + _GRID_STEP))

    def _drawn(self, fractions: Floats) -> tuple[Floats, Floats, Floats]:
        return _parameters(np.searchsorted(self._cumulative, fractions * self._cumulative[-1]))

    def distances_at(self, shares: Floats, fractions: Floats) -> Floats:
        """Return the distances at which curves drawn from the posterior have these shares of their fall to come."""
        horizon, slope, lapse = self._drawn(fractions)
        return np.asarray(horizon * np.exp((logit(0.5 / (1 - lapse)) - logit(shares)) / slope))

    def success(self, distances: Floats) -> Floats:
        """Return the posterior mean of success at these distances."""
        return np.asarray(
            success_at(distances[:, None], self.guess, *self._drawn(np.linspace(0.001, 0.999, 500))).mean(1)
        )


def fit_curve(
    distances: list[int], successes: Floats, trials: Floats, guess: float, sets: Sequence[int] = ()
) -> Curve:
    """Fit sums by distance and context. The context is the unit, since questions about one may agree.

    `sets` gives each context's set of worked examples, since contexts with the same examples may agree too.
    """
    counts = np.stack([successes.sum(1), trials.sum(1) - successes.sum(1)], axis=1)
    likelihood = np.zeros(len(_LOG_PRIOR))
    for distance, count in zip(distances, counts, strict=True):
        likelihood += count @ _log_chances(distance, guess)
    best = _parameters(np.array([np.argmax(likelihood + _LOG_PRIOR)]))
    weight = 1 / _design_effect(np.array(distances, float), successes, trials, guess, best, sets)
    logs = weight * likelihood + _LOG_PRIOR
    declining, near = logsumexp(logs), np.array(distances)

    def level_evidence(part: NDArray[np.bool_], shares: Floats) -> float:
        level = guess + (1 - guess) * shares
        return float(logsumexp(weight * counts[part].sum(0) @ np.log([level, 1 - level]), b=1 / len(level)))

    plateaus = [
        level_evidence(near <= knee, _MASTERED) + level_evidence(near > knee, shares)
        for knee, shares in _PLATEAUS.items()
        if knee == 0 or near[-1] > knee + 1
    ]
    constant = logsumexp(plateaus, b=1 / len(_PLATEAUS))
    sure, lost = np.minimum(guess + (1 - guess) * (1 - LAPSES), _MOST_SUCCESS), np.log([guess, 1 - guess])
    # A sheer drop after each distance has sure success up to there, and guesses beyond.
    up_to = np.cumsum(counts, 0)
    drops = (up_to @ np.log([sure, 1 - sure])).max(1) + (counts.sum(0) - up_to) @ lost
    fitting = weight * (likelihood.max() - drops[:-1]) < _AS_LIKELY
    cliffs = [gap for gap, fits in zip(pairwise(distances), fitting, strict=True) if fits]
    return Curve(
        guess, np.exp(logs - declining), float(expit(constant - declining + logit(_FLAT_PRIOR))), cliffs
    )


def _design_effect(
    distances: Floats,
    successes: Floats,
    trials: Floats,
    guess: float,
    best: tuple[Floats, Floats, Floats],
    sets: Sequence[int],
) -> float:
    """Return how many times more the horizon's score varies than independent trials would make it."""
    here, moved = (success_at(distances, guess, best[0] * by, *best[1:]) for by in (1, 1 + _GRID_STEP))
    gradient = (moved - here) / (here * (1 - here))
    scores = gradient @ (successes - here[:, None] * trials)
    expected = max(float((gradient * (moved - here)) @ trials.sum(1)), 1e-12)
    between_contexts = float(np.clip(scores @ scores / expected, 1, max(1, trials.sum(0).max())))
    return between_contexts * _effect_of_examples(scores, sets)


def _effect_of_examples(scores: Floats, sets: Sequence[int]) -> float:
    """Return how many times more the score varies between sets of worked examples than between contexts.

    It is 1 unless an F test shows that the sets differ. A few sets tell their spread only roughly,
    so the factor also widens the interval from the normal's quantile to that of Student's t.
    """
    _, places, sizes = np.unique(sets, return_inverse=True, return_counts=True)
    count, contexts = len(sizes), len(scores)
    if count < 2 or contexts < 2 * count:
        return 1
    means = np.bincount(places, scores) / sizes
    between = float(sizes @ (means - scores.mean()) ** 2) / (count - 1)
    within = float(((scores - means[places]) ** 2).sum()) / (contexts - count)
    if between <= max(within, 1e-12) * stats.f.isf(ALPHA, count - 1, contexts - count):
        return 1
    widening = stats.t.isf(ALPHA / 2, count - 1) / stats.norm.isf(ALPHA / 2)
    return float(between / scores.var(ddof=1) * widening**2)
