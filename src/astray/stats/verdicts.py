"""The rules that turn a trend into a verdict. Apply them after Holm's correction."""

from typing import Literal

from astray.stats.estimates import FEWEST_TESTED, Estimate
from astray.stats.trends import Trend

Verdict = Literal[
    "off-task",
    "first-heuristic-then-rational",
    "constant-shortcut",
    "shortcut",
    "reversed",
    "disruption",
    "no-shortcut",
    "not-enough-data",
]
SHORTCUTS: tuple[Verdict, ...] = ("first-heuristic-then-rational", "constant-shortcut", "shortcut")

MARGIN = 0.05
"""The smallest difference in probability that counts."""
LOG_ODDS_MARGIN = 0.2
"""What `MARGIN` comes to in log-odds at even chances."""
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
    """Whether the pull, or without one the effect, was shown to grow with distance; None if that was not tested."""
    growth = trend.basis.growth
    return None if growth is None or growth.p is None else above(growth)


def verdict_of(trend: Trend) -> Verdict:
    """The first verdict that fits. Each describes behaviour, and none says what goes on inside the model."""
    if trend.problems < FEWEST_TESTED:
        return "not-enough-data"
    basis = trend.basis
    if trend.on_task and not basis.judged:
        return "off-task"
    if any(map(above, basis.levels())) and not below(basis.mean):
        if trend.plans_near and above(basis.growth):
            return "first-heuristic-then-rational"
        return "constant-shortcut" if within(basis.growth) else "shortcut"
    if any(map(below, basis.levels())):
        return "reversed"
    if above(trend.disruption):
        return "disruption"
    return "no-shortcut" if within(basis.mean) else "not-enough-data"


def open_question(trend: Trend, verdict: Verdict) -> Estimate | None:
    """The estimate on which a verdict is undecided."""
    if verdict == "not-enough-data":
        return trend.basis.mean
    growth = trend.basis.growth
    return growth if verdict == "shortcut" and not (above(growth) or below(growth)) else None
