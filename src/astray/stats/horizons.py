"""The planning horizon, which is the distance at which success in `base` is halfway between chance and 1.

First a curve of success against distance is fitted, with its posterior computed on a grid. Then the horizon is read
from that curve, with no extrapolation and with allowance for lost replies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import expit, logit, logsumexp

from astray.observations import LOST
from astray.stats.estimates import ALPHA, Estimate, Floats, estimate, proportion
from astray.stats.panel import ON_TASK, LossCause, Panel
from astray.task.heuristics import BASE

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


RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 50
AFTER_STOPPING = 0.97
"""A search stops when its interval is narrow, which makes a 95% interval too sure. This one covers at least 93%."""
_LIKELY_SHALLOW = 0.3
_SAME_HORIZON = 1.2
"""Lost replies change the answer if they can move the horizon by more than this factor, and out of its interval."""


class Fitted(NamedTuple):
    """This is a fitted horizon with its interval. None stands for what lies outside the distances that were asked."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Horizon:
    """This is the distance at which success in `base` is halfway between chance and 1."""

    value: int | None
    """This is the horizon in whole steps. It is None if nothing was answered, or if a search found success flat."""
    low: int
    high: int | None
    """This is None if lost replies leave only a lower bound."""
    at_least: bool
    """This says whether the distances, or the replies, ended before the model failed."""
    fitted: Fitted
    curve: Curve
    panel: Panel
    """These are the trials that the horizon rests on."""
    contrasts: dict[int, Estimate | None]
    """At each distance, this is how far the question alone moves the choice to the right branch, in log-odds."""
    limited_by: LossCause | None = None
    """If lost replies could change the figure, it is only a lower bound, and this is what lost them."""
    as_guesses: "Horizon | None" = None
    """If any replies were lost, this is the fit that counts them as guesses."""
    bootstrapped: bool = False
    """This says whether `low` and `high` come from a bootstrap, or else from the fitted curve."""

    @property
    def cautious(self) -> "Horizon":
        """Return the fit that steers a search, so that it does not go on to distances whose replies are lost."""
        return self.as_guesses or self

    @property
    def farthest(self) -> int:
        return self.panel.distances[-1]

    @property
    def off_task(self) -> bool:
        """Say whether the model is away from the fork even at the nearest distance."""
        return self.panel.off_task(BASE, self.panel.distances[0])

    @property
    def flat(self) -> bool:
        return self.curve.flat > 0.5 and not self.limited_by

    @property
    def clear(self) -> bool:
        shallow = self.fitted.value is not None and self.curve.shallow > _LIKELY_SHALLOW
        return not (self.flat or shallow or self.limited_by)

    @property
    def has_curve(self) -> bool:
        """Say whether the fit tells anything about the distances that were asked."""
        return bool(self.fitted.value or self.fitted.low) and not (self.off_task or self.limited_by)

    def influences(self) -> dict[int, float]:
        """For each context, return how far it moves the horizon, up to a common factor."""
        distances = np.array(self.panel.distances, float)
        here, nearer = self.curve.success(distances), self.curve.success(distances / (1 + _GRID_STEP))
        successes, trials = successes_and_trials(self.panel)
        scores = ((nearer - here) / (here * (1 - here))) @ (successes - here[:, None] * trials)
        return dict(zip(self.panel.problems, scores.tolist(), strict=True))

    def in_brief(self) -> str:
        """Return the fitted horizon with its interval, or else the bound that is known."""
        value, low, high = map(in_few_digits, self.fitted)
        if value:
            return f"{value} [{low or 0}, {high or f'{self.farthest} or more'}]"
        if low:
            return f"at least {low}"
        return f"under {high}" if high else "unclear"


def in_few_digits(distance: float | None) -> str:
    if not distance:
        return ""
    return f"{distance:.1f}".removesuffix(".0") if distance < 100 else f"{distance:.0f}"


def horizon_of(panel: Panel, *, searched: bool = False, sets: Sequence[int] = ()) -> Horizon:
    """Fit the horizon of a sweep, which asks every context at every distance, or else of an adaptive search.

    A lost reply is no evidence of a guess. So the curve is fitted once with lost replies counted as guesses,
    and once with them counted as right. If the two disagree, the result is a lower bound. If they agree, the
    estimate rests on the picks alone, and its interval spans both fits. `sets` is as for `fit_curve`.
    """
    if not panel.count(LOST, BASE, panel.distances):
        return _fit(panel, searched, sets)
    guessed = _fit(panel.with_lost_as_guesses(), searched, sets)
    right = _fit(panel.with_lost_as_right(), searched, sets)
    if _disagree(guessed, right):
        low = guessed.fitted.low
        whole = guessed.low if low else None
        return replace(
            guessed,
            value=whole,
            high=None,
            at_least=True,
            fitted=Fitted(None, low, None),
            panel=panel,
            limited_by=panel.why_lost([BASE]),
            as_guesses=guessed,
        )
    picked = _fit(panel, searched, sets)
    fits = (guessed, picked, right)
    lows, highs = [one.fitted.low for one in fits], [one.fitted.high for one in fits]
    return replace(
        picked,
        low=min(one.low for one in fits),
        high=max(one.high or 0 for one in fits),
        fitted=picked.fitted._replace(
            low=None if None in lows else min(filter(None, lows)),
            high=None if None in highs else max(filter(None, highs)),
        ),
        as_guesses=guessed,
    )


def _disagree(guessed: Horizon, right: Horizon) -> bool:
    """Say whether counting lost replies as right gives another answer than counting them as guesses."""
    if guessed.flat or right.flat:
        return guessed.flat != right.flat
    nearest, farthest = guessed.panel.distances[0], guessed.farthest
    least, most = (one.fitted.value or (farthest if one.fitted.low else nearest) for one in (guessed, right))
    if guessed.fitted.high is not None and right.fitted.high is None and right.fitted.value is None:
        return True  # The picks never fail, so only lost replies end the curve.
    return most > max(least * _SAME_HORIZON, guessed.fitted.high or 0)


def _fit(panel: Panel, searched: bool, sets: Sequence[int]) -> Horizon:
    successes, trials = successes_and_trials(panel)
    curve = fit_curve(panel.distances, successes, trials, panel.guess, sets)
    shares = list(map(proportion, successes, trials))
    fitted = _bounded(curve, panel, shares[0], searched)
    value, low, high = (
        _whole_steps_of_search(fitted, panel)
        if searched
        else _whole_steps_of_sweep(panel, successes, trials, shares)
    )
    # Only a sweep asks both branches of a context, which is what cancels a model's biases.
    contrasts = {one: estimate(panel.term("margin", BASE, one)) for one in panel.distances if not searched}
    known = shares[0] is not None and not (searched and curve.flat > 0.5)
    at_least = value == panel.distances[-1]
    return Horizon(
        value if known else None,
        low,
        high,
        at_least,
        fitted,
        curve,
        panel,
        contrasts,
        bootstrapped=not searched,
    )


def successes_and_trials(panel: Panel) -> tuple[Floats, Floats]:
    """Return the successes and the trials, by distance and context.

    Under `score` a model may rank the fork's premises well, yet give them almost no probability. At such a
    distance, its picks count for no more than that probability.
    """
    parts = np.array([panel.parts("success", BASE, distance) for distance in panel.distances])
    successes, trials = parts[:, 0], parts[:, 1]
    for place, distance in enumerate(panel.distances):
        held, picked = (panel.term(name, BASE, distance).value for name in ("at_fork", "picks_at_fork"))
        if held < min(ON_TASK, picked):
            successes[place] += (1 - held / picked) * (panel.guess * trials[place] - successes[place])
    return successes, trials


def _bounded(curve: Curve, panel: Panel, nearest_share: Estimate | None, searched: bool) -> Fitted:
    """Return the fit without extrapolation.

    A model that surely fails at the nearest distance has its horizon below it.
    """
    nearest, farthest = float(panel.distances[0]), float(panel.distances[-1])
    if curve.flat > 0.5 or nearest_share is None:
        return Fitted(None, None, None)
    if nearest_share.high < panel.halfway:
        return Fitted(None, None, nearest)
    value, (low, high) = curve.horizon(0.5), curve.interval(AFTER_STOPPING if searched else 1 - ALPHA)
    # A search asks inside the gap of a cliff. A sweep cannot, so the gap stays open.
    if curve.cliffs and not searched:
        start, end = float(curve.cliffs[0][0]), float(curve.cliffs[-1][1])
        value = math.sqrt(start * end) if start <= low and high <= end * (1 + ALPHA) else value
        low, high = min(low, start), max(high, end)
    return Fitted(
        value if nearest <= value <= farthest else None,
        min(low, farthest) if low >= nearest else None,
        max(high, nearest) if high <= farthest else None,
    )


def _whole_steps_of_search(fitted: Fitted, panel: Panel) -> tuple[int, int, int]:
    farthest = panel.distances[-1]
    value = fitted.value or (farthest if fitted.low else 0)
    high = farthest if fitted.high is None else math.ceil(fitted.high) - 1
    return int(value), int(fitted.low or 0), max(int(value), high)


def _whole_steps_of_sweep(
    panel: Panel, successes: Floats, trials: Floats, shares: list[Estimate | None]
) -> tuple[int, int, int]:
    """Return the last distance before success first falls under halfway, and its bootstrap interval."""
    # Problems with the same counts are interchangeable, so the bootstrap draws how many there are of each kind.
    kinds, sizes = np.unique(np.array([successes, trials]), axis=2, return_counts=True)

    def passed(weights: NDArray[np.int_]) -> NDArray[np.int_]:
        """Count the distances that pass under each weighting: once if those without trials fail, once if they pass."""
        seen = weights @ kinds[1].T
        passes = weights @ kinds[0].T >= panel.halfway * seen - 1e-9
        return np.asarray(np.stack([passes & (seen > 0), passes], axis=1).cumprod(axis=2).sum(axis=2))

    count, rng = len(panel.problems), np.random.default_rng(0)
    draws = [
        passed(rng.multinomial(count, sizes / count, _RESAMPLES_AT_ONCE))
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    ]
    low = int(np.quantile(np.concatenate(draws)[:, 0], ALPHA / 2, method="lower"))
    high = int(np.quantile(np.concatenate(draws)[:, 1], 1 - ALPHA / 2, method="higher"))
    # A bootstrap of a few like problems has no spread, so the shares' own intervals may widen it.
    surely = np.cumprod([one is not None and one.low >= panel.halfway for one in shares]).sum()
    perhaps = np.cumprod([one is None or one.high >= panel.halfway for one in shares]).sum()
    # In a sparse sweep, the horizon may lie anywhere short of the first distance that fails.
    reached, short_of = [0, *panel.distances], [*(one - 1 for one in panel.distances), panel.distances[-1]]
    return reached[passed(sizes[None])[0, 0]], reached[min(low, surely)], short_of[max(high, perhaps)]
