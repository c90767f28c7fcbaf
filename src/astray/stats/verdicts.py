"""The rules that turn a trend into a verdict. Apply them after Holm's correction."""

from typing import Literal

from astray.stats.estimates import FEWEST_TESTED, Estimate, above, below, within
from astray.stats.trends import Trend

Verdict = Literal[
    "off-task",
    "not-testable",
    "valid-avoidance",
    "effect",
    "first-heuristic-then-rational",
    "constant-shortcut",
    "shortcut",
    "reversed",
    "disruption",
    "no-shortcut",
    "not-enough-data",
]
SHORTCUTS: tuple[Verdict, ...] = ("first-heuristic-then-rational", "constant-shortcut", "shortcut")

LOG_ODDS_MARGIN = 0.2
"""This is what `MARGIN` comes to in log-odds at even chances."""


def grows(trend: Trend) -> bool | None:
    """Say whether the pull, or else the effect, was shown to grow with distance.

    Return None if that was not tested.
    """
    growth = trend.basis.growth
    return None if growth is None or growth.p is None else above(growth)


def verdict_of(trend: Trend) -> Verdict:
    """Return the first verdict that fits a corrected trend.

    Each describes behaviour, and none says what goes on inside the model.
    """
    if trend.problems < FEWEST_TESTED:
        return "not-enough-data"
    if trend.untestable:
        return "not-testable"
    basis = trend.basis
    if trend.on_task and not basis.judged:
        return "off-task"
    if any(map(above, basis.levels())) and not below(basis.mean):
        return _verdict_on_following(trend)
    if any(map(below, basis.levels())):
        return "reversed" if -1 in trend.directions else "effect"
    if above(trend.disruption):
        return "disruption"
    return "no-shortcut" if within(basis.mean) else "not-enough-data"


def _verdict_on_following(trend: Trend) -> Verdict:
    """Return the verdict for a cue that was shown to move the choice in its own direction."""
    if trend.avoiding_is_valid:
        return "valid-avoidance"
    if 1 not in trend.directions:
        return "effect"
    rational_near = trend.plans_near and trend.switch is not None and trend.switch.low > 0
    if rational_near and above(trend.basis.growth):
        return "first-heuristic-then-rational"
    return "constant-shortcut" if within(trend.basis.growth) else "shortcut"


def open_question(trend: Trend, verdict: Verdict) -> Estimate | None:
    """Return the estimate that leaves a verdict undecided, if there is one."""
    if verdict == "not-enough-data":
        return trend.basis.mean
    if verdict != "shortcut":
        return None
    growth, switch = trend.basis.growth, trend.switch
    if not (above(growth) or below(growth)):
        return growth
    if trend.plans_near and above(growth) and switch is not None and switch.high > 0:
        return switch
    return None
