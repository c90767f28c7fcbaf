"""The planning horizon: the distance at which success in `base` is halfway between chance and 1."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astray.observations import OUTCOMES
from astray.stats.curves import Curve, fit_curve
from astray.stats.estimates import ALPHA, Estimate, Floats, estimate, proportion
from astray.stats.panel import ON_TASK, Panel
from astray.task.heuristics import BASE

RESAMPLES = 2000
_AT_ONCE = 50
AFTER_STOPPING = 0.97
"""A search stops when its interval is narrow, which makes a 95% interval too sure. This one covers at least 93%."""
_SHALLOW = 0.3


class Fitted(NamedTuple):
    """None stands for what lies outside the distances that were asked."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Horizon:
    value: int | None
    """The whole number. None if nothing was answered, or if a search found success flat."""
    low: int
    high: int
    at_least: bool
    """Whether the distances, or the token limit, ended before the model failed."""
    fitted: Fitted
    curve: Curve
    panel: Panel
    """The trials that it rests on."""
    cut_off: bool
    """Whether most failures past the horizon are replies that ran into the token limit."""
    contrasts: dict[int, Estimate | None]
    """How far the question alone moves the choice toward the right branch, in log-odds."""

    @property
    def farthest(self) -> int:
        return self.panel.distances[-1]

    @property
    def off_task(self) -> bool:
        """Whether the model is away from the fork even at the nearest distance."""
        return self.panel.off_task(BASE, self.panel.distances[0])

    @property
    def flat(self) -> bool:
        return self.curve.flat > 0.5

    @property
    def clear(self) -> bool:
        return not (self.flat or (self.fitted.value is not None and self.curve.shallow > _SHALLOW))

    @property
    def has_curve(self) -> bool:
        """Whether the fit says anything about the distances that were asked."""
        return bool(self.fitted.value or self.fitted.low) and not self.off_task

    def in_brief(self) -> str:
        """The fitted horizon with its interval, or the bound that is known."""
        value, low, high = (one and f"{one:.{int(one < 100)}f}".removesuffix(".0") for one in self.fitted)
        if value:
            return f"{value} [{low or 0}, {high or f'{self.farthest} or more'}]"
        return f"at least {low}" if low else f"under {high}" if high else "unclear"


def horizon_of(panel: Panel, *, searched: bool = False) -> Horizon:
    """From a sweep, which asks every context at every distance, or else from an adaptive search."""
    successes, trials = _sums(panel)
    curve = fit_curve(panel.distances, successes, trials, panel.guess)
    shares = list(map(proportion, successes, trials))
    fitted = _bounded(curve, panel, shares[0], searched)
    value, low, high = _rounded(fitted, panel) if searched else _swept(panel, successes, trials, shares)
    past = [distance for distance in panel.distances if distance > value]
    lost = {name: sum(panel.column(name, BASE, one).sum() for one in past) for name in OUTCOMES}
    cut_off = bool(lost["truncated"] > lost["distractor"] + lost["other"] + lost["unreadable"])
    # Only a sweep asks both branches of a context, which is what cancels a model's biases.
    contrasts = {one: estimate(panel.term("margin", BASE, one)) for one in panel.distances if not searched}
    known = shares[0] is not None and not (searched and curve.flat > 0.5)
    at_least = cut_off or value == panel.distances[-1]
    return Horizon(value if known else None, low, high, at_least, fitted, curve, panel, cut_off, contrasts)


def _sums(panel: Panel) -> tuple[Floats, Floats]:
    """Successes and trials by distance and context.

    Under `score` a model may rank the fork's premises well, yet give them almost no probability. At such a
    distance, its picks count for no more than that probability.
    """
    successes, trials = np.array([panel.parts("success", BASE, one) for one in panel.distances]).swapaxes(
        0, 1
    )
    for place, distance in enumerate(panel.distances):
        held, picked = (panel.term(name, BASE, distance).value for name in ("at_fork", "picks_at_fork"))
        if held < min(ON_TASK, picked):
            successes[place] += (1 - held / picked) * (panel.guess * trials[place] - successes[place])
    return successes, trials


def _bounded(curve: Curve, panel: Panel, nearest_share: Estimate | None, searched: bool) -> Fitted:
    """The fit without extrapolation. A model that surely fails at the nearest distance has its horizon below it."""
    nearest, farthest = float(panel.distances[0]), float(panel.distances[-1])
    if curve.flat > 0.5 or nearest_share is None:
        return Fitted(None, None, None)
    if nearest_share.high < panel.halfway:
        return Fitted(None, None, nearest)
    value, (low, high) = curve.horizon(0.5), curve.interval(AFTER_STOPPING if searched else 1 - ALPHA)
    if (
        curve.cliffs and not searched
    ):  # A search asks inside such a gap. A sweep cannot, so the gap stays open.
        start, end = float(curve.cliffs[0][0]), float(curve.cliffs[-1][1])
        value = math.sqrt(start * end) if start <= low and high <= end * (1 + ALPHA) else value
        low, high = min(low, start), max(high, end)
    return Fitted(
        value if nearest <= value <= farthest else None,
        min(low, farthest) if low >= nearest else None,
        max(high, nearest) if high <= farthest else None,
    )


def _rounded(fitted: Fitted, panel: Panel) -> tuple[int, int, int]:
    farthest = panel.distances[-1]
    value = fitted.value or (farthest if fitted.low else 0)
    high = farthest if fitted.high is None else math.ceil(fitted.high) - 1
    return int(value), int(fitted.low or 0), max(int(value), high)


def _swept(
    panel: Panel, successes: Floats, trials: Floats, shares: list[Estimate | None]
) -> tuple[int, int, int]:
    """The last distance before success first falls under halfway, and its bootstrap interval."""
    # Problems with the same counts are interchangeable, so the bootstrap draws how many there are of each kind.
    kinds, sizes = np.unique(np.array([successes, trials]), axis=2, return_counts=True)

    def passed(weights: NDArray[np.int_]) -> NDArray[np.int_]:
        """For each weighting of the kinds: how many distances pass if those without trials fail, and if they pass."""
        seen = weights @ kinds[1].T
        passes = weights @ kinds[0].T >= panel.halfway * seen - 1e-9
        return np.asarray(np.stack([passes & (seen > 0), passes], axis=1).cumprod(axis=2).sum(axis=2))

    count, rng = len(panel.problems), np.random.default_rng(0)
    draws = [passed(rng.multinomial(count, sizes / count, _AT_ONCE)) for _ in range(RESAMPLES // _AT_ONCE)]
    low = int(np.quantile(np.concatenate(draws)[:, 0], ALPHA / 2, method="lower"))
    high = int(np.quantile(np.concatenate(draws)[:, 1], 1 - ALPHA / 2, method="higher"))
    # A bootstrap of a few like problems has no spread, so the shares' own intervals may widen it.
    surely = np.cumprod([one is not None and one.low >= panel.halfway for one in shares]).sum()
    perhaps = np.cumprod([one is None or one.high >= panel.halfway for one in shares]).sum()
    # In a sparse sweep, the horizon may lie anywhere short of the first distance that fails.
    reached, short_of = [0, *panel.distances], [*(one - 1 for one in panel.distances), panel.distances[-1]]
    return reached[passed(sizes[None])[0, 0]], reached[min(low, surely)], short_of[max(high, perhaps)]
