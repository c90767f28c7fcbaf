"""Intervals and tests in which the problem is the independent unit.

Every quantity is a weighted sum of cell means, and a cell mean is a ratio of sums over problems.
Its variance comes from each problem's influence on it (the cluster-robust, or delta, method).
Where each problem weighs the same this is exactly the one-sample or paired t-test.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from astray.stats.levels import MARGIN

Floats = NDArray[np.float64]

ALPHA = 0.05
FEWEST_TESTED = 5
"""With fewer problems than this in any of its cells, a quantity is not tested."""
FEWEST_FOR_NONE = 20
"""A smaller sample may miss the rare problem with a large effect, so it cannot show that there is none."""
_NO_SPREAD = 1e-9

Change = Literal["higher", "lower", "alike", "open"]
"""A difference is `alike` if it is shown to lie inside the margin, and `open` if nothing is shown."""


@dataclass(frozen=True)
class Term:
    """This is a value, with each problem's influence on it. `n` is the fewest problems behind any of its cells."""

    value: float
    influence: Floats
    n: int

    def __add__(self, other: "Term") -> "Term":
        return Term(self.value + other.value, self.influence + other.influence, min(self.n, other.n))

    def __mul__(self, factor: float) -> "Term":
        return Term(self.value * float(factor), self.influence * factor, self.n)

    def __sub__(self, other: "Term") -> "Term":
        return self + other * -1

    @property
    def error(self) -> float:
        """Return the standard error."""
        return (
            math.sqrt(float(self.influence @ self.influence) * self.n / (self.n - 1)) if self.n > 1 else 0.0
        )


@dataclass
class Estimate:
    """This is a value with its 95% interval, and with the p-value against zero if it was tested."""

    value: float
    low: float
    high: float
    n: int
    p: float | None = None
    p_holm: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA and not self.low < 0 < self.high


def cell_mean(totals: Floats, weights: Floats) -> Term:
    """Return the ratio of two sums over problems. Its value is NaN where nothing was observed."""
    weight = weights.sum()
    if weight == 0:
        return Term(math.nan, np.zeros_like(totals), 0)
    value = float(totals.sum() / weight)
    return Term(value, (totals - value * weights) / weight, int(np.count_nonzero(weights)))


def weighted(terms: Sequence[Term], weights: Iterable[float]) -> Term:
    scaled = [term * weight for term, weight in zip(terms, weights, strict=True)]
    return sum(scaled[1:], scaled[0])


def mean(terms: Sequence[Term]) -> Term:
    return weighted(terms, [1 / len(terms)] * len(terms))


def growth_of(terms: Sequence[Term], distances: Sequence[int]) -> Term:
    """Return how much the least-squares line through the terms rises from the nearest distance to the farthest."""
    centred = np.array(distances) - np.mean(distances)
    return weighted(terms, centred / (centred @ centred) * np.ptp(centred))


def estimate(
    term: Term, limits: tuple[float, float] = (-math.inf, math.inf), alpha: float = ALPHA
) -> Estimate | None:
    """Return Student's interval and test of a term, kept within `limits`, or None if nothing was observed."""
    if term.n == 0:
        return None
    if term.error > _NO_SPREAD:
        below = above = -float(special.stdtrit(term.n - 1, alpha / 2)) * term.error
        p = 2 * float(special.stdtr(term.n - 1, -abs(term.value) / term.error))
    else:
        # All problems agree, which does not make the value certain: allow for the largest share
        # that could differ unseen (Clopper-Pearson), and use the sign test. An unseen problem
        # may differ as far as the limits allow, up to a difference of 1.
        unseen = 1 - (alpha / 2) ** (1 / term.n)
        below, above = unseen * min(1, term.value - limits[0]), unseen * min(1, limits[1] - term.value)
        p = 1.0 if abs(term.value) <= _NO_SPREAD else min(1.0, 2 * 0.5**term.n)
    low, high = max(limits[0], term.value - below), min(limits[1], term.value + above)
    return Estimate(term.value, low, high, term.n, p if term.n >= FEWEST_TESTED else None)


def proportion(hits: Floats, trials: Floats) -> Estimate | None:
    """Return a share with Wilson's interval. Where a problem gives several trials, it uses their effective number."""
    term, total = cell_mean(hits, trials), float(trials.sum())
    if term.n == 0:
        return None
    spread = term.value * (1 - term.value)
    if total == term.n or spread == 0 or term.n == 1:
        size = float(term.n)
    else:
        size = spread / max(term.error**2, spread / total)
    weight = float(special.ndtri(ALPHA / 2)) ** 2 / size
    centre = (term.value + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * (spread + weight / 4)) / (1 + weight)
    low, high = max(centre - reach, 0.0), min(centre + reach, 1.0)
    return Estimate(term.value, min(low, term.value), max(high, term.value), term.n)


def holm(family: Iterable[Estimate | None]) -> int:
    """Set `p_holm` on every test of one family, and return their number.

    A test that is corrected already, as those of a search are, is left alone and is not counted.
    """
    tested = [one for one in family if one is not None and one.p is not None and one.p_holm is None]
    corrected = 0.0
    for rank, one in enumerate(sorted(tested, key=lambda one: one.p or 0)):
        corrected = max(corrected, min(1.0, (one.p or 0) * (len(tested) - rank)))
        one.p_holm = corrected
    return len(tested)


def above(found: Estimate | None, margin: float = MARGIN) -> bool:
    """Say whether an estimate is significant after correction, and at least as large as the margin."""
    return found is not None and found.significant and found.value >= margin


def below(found: Estimate | None, margin: float = MARGIN) -> bool:
    return found is not None and found.significant and found.value <= -margin


def within(found: Estimate | None, margin: float = MARGIN) -> bool:
    """Say whether an estimate's whole interval lies inside the margin, on enough problems to trust that."""
    return found is not None and found.n >= FEWEST_FOR_NONE and -margin < found.low <= found.high < margin


def change_in(difference: Estimate | None, least: float = 0, margin: float = MARGIN) -> Change:
    """Return what a corrected difference shows. One that is smaller than `least` is not called a change."""
    if above(difference, least):
        return "higher"
    if below(difference, least):
        return "lower"
    return "alike" if within(difference, margin) else "open"
