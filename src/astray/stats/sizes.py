"""How many problems would settle an open question."""

import math

from scipy import stats

from astray.stats.estimates import ALPHA, FEWEST_FOR_NONE, Estimate

POWER = 0.8


def size_to_settle(question: Estimate | None, problems: int, margin: float, tests: int) -> int | None:
    """Return how many problems would show an estimate, if it is the truth, to pass the margin or lie inside it.

    No size settles a value that sits on the margin, so the gap to be resolved is at least half the margin.
    """
    if question is None or question.p is None:
        return None
    half_width = max(question.high - question.value, question.value - question.low)
    error = half_width / stats.t.isf(ALPHA / 2, question.n - 1)
    size = abs(question.value)
    if size >= margin:
        gap, alpha = size, ALPHA / max(tests, 1)
    else:
        gap, alpha = max(margin - size, margin / 2), ALPHA
    if question.low < 0 < question.high:
        # An estimate that may be noise around zero must also be resolved if it is.
        gap = min(gap, margin)
    return _rounded_up(
        problems * (error * (stats.norm.isf(alpha / 2) + stats.norm.ppf(POWER)) / gap) ** 2, problems
    )


def _rounded_up(size: float, problems: int) -> int:
    """Round a size up to two digits, and to clearly more problems than there are."""
    size = max(size, 1.5 * problems, FEWEST_FOR_NONE)
    unit: int = 10 ** max(1, int(math.log10(size)) - 1)
    return math.ceil(size / unit) * unit
