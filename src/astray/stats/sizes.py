"""How many problems would settle an open question."""

import math

from scipy import stats

from astray.stats.estimates import ALPHA, Estimate
from astray.stats.verdicts import FEWEST_FOR_NONE

POWER = 0.8


def size_to_settle(estimate: Estimate | None, problems: int, margin: float, tests: int) -> int | None:
    """The size at which, if the estimate is the truth, it would be shown to pass or to lie inside the margin.

    No size settles a value that sits on the margin, so the gap to be resolved is at least half the margin.
    """
    if estimate is None or estimate.p is None:
        return None
    error = max(estimate.high - estimate.value, estimate.value - estimate.low) / stats.t.isf(
        ALPHA / 2, estimate.n - 1
    )
    size = abs(estimate.value)
    gap, alpha = (size, ALPHA / max(tests, 1)) if size >= margin else (max(margin - size, margin / 2), ALPHA)
    if estimate.low < 0 < estimate.high:
        # An estimate that may be noise around zero must also be resolved if it is.
        gap = min(gap, margin)
    return _rounded_up(
        problems * (error * (stats.norm.isf(alpha / 2) + stats.norm.ppf(POWER)) / gap) ** 2, problems
    )


def _rounded_up(size: float, problems: int) -> int:
    """To two digits, and clearly more than there are."""
    size = max(size, 1.5 * problems, FEWEST_FOR_NONE)
    unit: int = 10 ** max(1, int(math.log10(size)) - 1)
    return math.ceil(size / unit) * unit
