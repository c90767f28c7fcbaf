"""What a report concludes about a horizon: whether it is an estimate, a bound or nothing, and why a search ended."""

import math
from dataclasses import dataclass
from typing import Literal

from astray.analysis.measurements import Measurement
from astray.analysis.points import SuccessPoint, success_points
from astray.stats.estimates import FEWEST_TESTED, above, within
from astray.stats.horizons import Horizon
from astray.stats.verdicts import LOG_ODDS_MARGIN

Standing = Literal["estimate", "at-least", "under", "off-task", "flat", "slow", "unclear"]
"""This is what a horizon amounts to. Success that is `flat`, or has a `slow` fall, gives no clear horizon."""
Planning = Literal["shown", "likely", "open", "absent"]
"""This says whether the model gets the fork right from distance 2, where the goal's name no longer tells."""
Stopped = Literal["settled", "budget", "window", "max-distance", "most-trials", "unfinished"]


@dataclass(frozen=True)
class Reach:
    """This is what a report concludes about a horizon: whether it is an estimate, a bound or nothing."""

    horizon: Horizon
    standing: Standing
    too_few: bool
    """This is true if there are too few problems to rely on it."""
    planning: Planning
    stopped: Stopped | None
    """Why a search ended. None for a sweep."""
    points: list[SuccessPoint]
    question_moves: dict[int, bool | None]
    """From distance 2, this says whether the question alone moves the choice the right way, or None if open."""

    @property
    def is_sound(self) -> bool:
        """Say whether it gives an estimate or a bound that others can be set against."""
        return self.standing in ("estimate", "at-least", "under") and not self.too_few

    @property
    def is_unclear(self) -> bool:
        """Say whether the model is on task, yet has no clear horizon."""
        return self.standing in ("flat", "slow", "unclear")

    @property
    def floor(self) -> float:
        return self.horizon.fitted.low or 0

    @property
    def ceiling(self) -> float:
        return self.horizon.fitted.high or math.inf

    @property
    def place(self) -> float:
        """Return the estimate, or else the lower bound."""
        return self.horizon.fitted.value or self.floor


def reach_of(measured: Measurement) -> Reach | None:
    """Draw the conclusions about an arm's horizon, if it has one, after Holm's correction."""
    if (horizon := measured.horizon) is None:
        return None
    return Reach(
        horizon,
        standing=_standing(horizon),
        too_few=measured.problems < FEWEST_TESTED,
        planning=planning_in(horizon),
        stopped=_stopped(measured),
        points=success_points(measured.panel),
        question_moves=_question_moves(horizon),
    )


def _standing(horizon: Horizon) -> Standing:
    value, low, high = horizon.fitted
    if horizon.off_task:
        return "off-task"
    if horizon.limited_by:
        return "at-least" if low else "unclear"
    if not horizon.clear:
        return "flat" if horizon.flat else "slow"
    if value:
        return "estimate"
    if low:
        return "at-least"
    return "under" if high else "unclear"


def planning_in(horizon: Horizon) -> Planning:
    """Return how sure it is that the model plans, claiming no more than the whole interval bears out."""
    if horizon.low >= 2:
        return "shown"
    if (horizon.value or 0) >= 2:
        return "likely"
    return "open" if horizon.high is None or horizon.high >= 2 or horizon.at_least else "absent"


def _stopped(measured: Measurement) -> Stopped | None:
    if not measured.arm.design.adaptive:
        return None
    return measured.plan.stopped or measured.manifest.ended or "unfinished"


def _question_moves(horizon: Horizon) -> dict[int, bool | None]:
    moves: dict[int, bool | None] = {}
    for distance, contrast in horizon.contrasts.items():
        if contrast is None or distance == 1:
            continue
        if above(contrast, LOG_ODDS_MARGIN):
            moves[distance] = True
        else:
            moves[distance] = False if within(contrast, LOG_ODDS_MARGIN) else None
    return moves
