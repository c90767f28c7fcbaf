"""Whether a horizon and each pull have become better or worse, or are kept, from one set of results to another."""

import math
from typing import Literal

from scipy import stats

from astray.analysis.findings import Finding
from astray.stats.estimates import ALPHA, FEWEST_FOR_NONE, Estimate
from astray.stats.horizons import AFTER_STOPPING

Outcome = Literal["better", "worse", "kept", "not-enough-data"]

KEPT_RATIO, KEPT_PULL = 0.7, 0.10
HORIZON_ALPHA = 0.02
PULLS_ALPHA = ALPHA - HORIZON_ALPHA - 0.005
"""Two equal searches are called different in under 5% of comparisons, over the horizon and all cues together."""


def pull_outcome(change: Estimate, ours: float) -> Outcome:
    """Judge a corrected change in pull, which has brought it to `ours`. A pull is better if it is nearer to zero."""
    if change.n >= FEWEST_FOR_NONE and -KEPT_PULL < change.low <= change.high < KEPT_PULL:
        return "kept"
    if not change.significant:
        return "not-enough-data"
    return "better" if abs(ours) < abs(ours - change.value) else "worse"


def horizon_outcome(finding: Finding, reference: Finding, ratio: Estimate | None) -> Outcome:
    """Judge by the ratio of two horizons, or by their ends if one is only a bound."""
    ours, theirs = finding.reach, reference.reach
    if not (ours and theirs) or ours.too_few or theirs.too_few:
        return "not-enough-data"
    if ratio:
        level = AFTER_STOPPING if finding.arm.design.adaptive else 1 - ALPHA
        widening = float(stats.norm.isf(HORIZON_ALPHA / 2) / stats.norm.isf((1 - level) / 2))
        lowest, highest = (ratio.value * (end / ratio.value) ** widening for end in ratio.ends)
        least = ratio.low
    elif ours.is_sound and theirs.is_sound:
        least = lowest = ours.floor / theirs.ceiling
        highest = ours.ceiling / theirs.floor if theirs.floor else math.inf
    else:
        return "not-enough-data"
    if lowest > 1:
        return "better"
    if least >= KEPT_RATIO:
        return "kept"
    return "worse" if highest < 1 else "not-enough-data"
