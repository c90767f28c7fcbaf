"""The rules that turn a trend into a verdict. Apply them after Holm's correction."""

from typing import Literal

from astray.analysis.estimates import FEWEST_TESTED, Estimate
from astray.analysis.trends import Trend

Verdict = Literal[
    "off-task",
    "first-heuristic-then-rational",
    "constant-bias-fading-lookahead",
    "constant-shortcut",
    "shortcut",
    "reversed",
    "no-shortcut",
    "not-enough-data",
]

MARGIN = 0.05
"""The smallest difference in probability that counts."""
LOG_ODDS_MARGIN = 0.2
"""What `MARGIN` comes to in log-odds at even chances."""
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


def off_task(share: float | None) -> bool:
    return share is not None and share < ON_TASK


def grows(trend: Trend) -> bool | None:
    """Whether the effect was shown to grow with distance; None if that was not tested."""
    return None if trend.growth is None or trend.growth.p is None else above(trend.growth)


def verdict_of(trend: Trend, problems: int, horizon: int) -> Verdict:
    """The first verdict that fits. `horizon` is 0 where the design cannot measure one."""
    if problems < FEWEST_TESTED:
        return "not-enough-data"
    if off_task(trend.on_task):
        return "off-task"
    effects = [trend.effect, *trend.far_effects()]
    if any(map(above, effects)) and not below(trend.effect):
        if horizon >= 2 and above(trend.growth):
            odds = trend.log_odds_growth
            if odds is None or above(odds, LOG_ODDS_MARGIN):
                return "first-heuristic-then-rational"
            if odds.n >= FEWEST_FOR_NONE and odds.high < LOG_ODDS_MARGIN:
                return "constant-bias-fading-lookahead"
        return "constant-shortcut" if within(trend.growth) else "shortcut"
    if any(map(below, effects)):
        return "reversed"
    return "no-shortcut" if within(trend.effect) else "not-enough-data"


def open_question(trend: Trend, verdict: Verdict, horizon: int) -> tuple[Estimate | None, float] | None:
    """The estimate on which a verdict is undecided, with its margin."""
    if verdict == "not-enough-data":
        return trend.effect, MARGIN
    if verdict != "shortcut" or below(trend.growth):
        return None
    if not above(trend.growth):
        return trend.growth, MARGIN
    return (trend.log_odds_growth, LOG_ODDS_MARGIN) if horizon >= 2 else None
