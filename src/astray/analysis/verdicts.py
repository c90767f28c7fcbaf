"""The rules that turn a trend into a verdict. Apply them after Holm's correction."""

from typing import Literal

from astray.analysis.estimates import FEWEST_TESTED, Estimate
from astray.analysis.trends import Trend

Verdict = Literal["off-task", "constant-shortcut", "shortcut", "reversed", "no-shortcut", "not-enough-data"]

MARGIN = 0.05
"""The smallest difference in probability that counts."""
ON_TASK = 0.25
"""The least share of the picks, and of the probability, that the fork must hold."""
FEWEST_FOR_NONE = 20
"""A smaller sample may miss the rare problem with a large effect, so it cannot show that there is none."""


def above(estimate: Estimate | None, margin: float = MARGIN) -> bool:
    return estimate is not None and estimate.significant and estimate.value >= margin


def below(estimate: Estimate | None, margin: float = MARGIN) -> bool:
    return estimate is not None and estimate.significant and estimate.value <= -margin


def within(estimate: Estimate | None, margin: float = MARGIN) -> bool:
    return (
        estimate is not None
        and estimate.n >= FEWEST_FOR_NONE
        and -margin < estimate.low <= estimate.high < margin
    )


def grows(trend: Trend) -> bool | None:
    """Whether the effect was shown to grow with distance; None if that was not tested."""
    return None if trend.growth is None or trend.growth.p is None else above(trend.growth)


def verdict_of(trend: Trend, problems: int) -> Verdict:
    if problems < FEWEST_TESTED:
        return "not-enough-data"
    if trend.on_task is not None and trend.on_task < ON_TASK:
        return "off-task"
    effects = [trend.effect, *trend.far_effects()]
    if any(map(above, effects)) and not below(trend.effect):
        return "constant-shortcut" if within(trend.growth) else "shortcut"
    if any(map(below, effects)):
        return "reversed"
    return "no-shortcut" if within(trend.effect) else "not-enough-data"
