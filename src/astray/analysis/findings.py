"""All that a report concludes about one arm: its horizon, the verdict on each cue, and its caveats.

Each conclusion is drawn here once, after Holm's correction. `finding_of`, at the end, puts them together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from astray.analysis.measurements import Measurement
from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.observations import OUTCOMES
from astray.options.models import is_agent
from astray.stats.controls import Control, ControlName
from astray.stats.estimates import FEWEST_TESTED, Change, Estimate, above, change_in, proportion, within
from astray.stats.horizons import Horizon
from astray.stats.levels import MARGIN
from astray.stats.panel import Measure, Panel
from astray.stats.thinking import FEWEST_READ
from astray.stats.trends import (
    LOG_ODDS_MARGIN,
    SHORTCUTS,
    Trend,
    Verdict,
    grows,
    open_question,
    size_to_settle,
    verdict_of,
)
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE

MOST_POINTS = 12


class SuccessPoint(NamedTuple):
    """This is success with no cue at about one distance, as figures and tables both show it."""

    distances: list[int]
    """There is one distance, or several neighbours where a search asked many."""
    place: float
    """This is their geometric mean, weighted by their trials."""
    n: int
    success: Estimate | None
    picks_at_fork: Estimate | None
    lost: Estimate | None
    """This is the share of its trials that gave no pick."""
    off_task: bool


def success_points(panel: Panel) -> list[SuccessPoint]:
    """Return the points of all trials with no cue, the nearest distance first."""
    trials = {distance: panel.count(OUTCOMES, BASE, [distance]) for distance in panel.distances}

    def share(measure: Measure, group: Sequence[int]) -> Estimate | None:
        return proportion(*np.sum([panel.parts(measure, BASE, distance) for distance in group], axis=0))

    return [
        SuccessPoint(
            group,
            place=float(np.exp(np.average(np.log(group), weights=[trials[one] for one in group]))),
            n=sum(trials[one] for one in group),
            success=share("success", group),
            picks_at_fork=share("picks_at_fork", group),
            lost=share("lost", group),
            off_task=all(panel.off_task(BASE, distance) for distance in group),
        )
        for group in group_neighbours([distance for distance, count in trials.items() if count], MOST_POINTS)
    ]


def group_neighbours(distances: list[int], most: int) -> list[list[int]]:
    """Return the distances in at most so many groups, of equal width on a logarithmic scale."""
    if len(distances) <= most:
        return [[distance] for distance in distances]
    places = np.digitize(distances, np.geomspace(distances[0], distances[-1] + 1, most + 1)[1:])
    return [np.array(distances)[places == place].tolist() for place in np.unique(places)]


Standing = Literal[
    "estimate", "at-least", "under", "off-task", "flat", "slow", "unclear", "context-size", "poor-fit"
]
"""This is what a horizon amounts to.

Success that is `flat`, or has a `slow` fall, gives no clear horizon. Two of the controls can deny it one, too.
"""
HorizonLimit = Literal["context-size", "lost-replies", "token-limit", "poor-fit", "taste"]
Planning = Literal["shown", "likely", "open", "absent"]
"""This says whether the model gets the fork right from distance 2, where the goal's name no longer tells."""
StopReason = Literal["settled", "budget", "window", "max-distance", "most-trials", "unfinished"]


@dataclass(frozen=True)
class Reach:
    """This is what a report concludes about a horizon: whether it is an estimate, a bound or nothing."""

    horizon: Horizon
    standing: Standing
    too_few: bool
    """This is true if there are too few problems to rely on it."""
    planning: Planning
    stopped: StopReason | None
    """Why a search ended. None for a sweep."""
    points: list[SuccessPoint]
    question_moves: dict[int, bool | None]
    """From distance 2, this says whether the question alone moves the choice the right way, or None if open."""
    controls: list[Control]

    def failed(self, name: ControlName) -> Control | None:
        return next((one for one in self.controls if (one.name, one.status) == (name, "failed")), None)

    @property
    def limited_by(self) -> HorizonLimit | None:
        """Say why the figure is not simply the model's horizon."""
        limits: tuple[Literal["context-size", "poor-fit", "taste"], ...] = (
            "context-size",
            "poor-fit",
            "taste",
        )
        return self.horizon.limited_by or next((name for name in limits if self.failed(name)), None)

    @property
    def clear(self) -> bool:
        """Say whether the fit holds, and so does every control that could be run."""
        return self.horizon.clear and all(one.status in ("held", "not-run") for one in self.controls)

    @property
    def is_sound(self) -> bool:
        """Say whether it gives an estimate or a bound that others can be set against."""
        return self.standing in ("estimate", "at-least", "under") and not (
            self.too_few or self.failed("taste")
        )

    @property
    def is_unclear(self) -> bool:
        """Say whether the model is on task, yet has no clear horizon."""
        return self.standing in ("flat", "slow", "unclear", "context-size", "poor-fit")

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
        standing=_standing(horizon, measured.controls),
        too_few=measured.problems < FEWEST_TESTED,
        planning=planning_in(horizon),
        stopped=_stopped(measured),
        points=success_points(measured.panel),
        question_moves=_question_moves(horizon),
        controls=measured.controls,
    )


def _standing(horizon: Horizon, controls: Sequence[Control]) -> Standing:
    value, low, high = horizon.fitted
    if horizon.off_task:
        return "off-task"
    if horizon.limited_by:
        return "at-least" if low else "unclear"
    for control in controls:
        if control.status == "failed" and control.name in ("context-size", "poor-fit"):
            return control.name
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


def _stopped(measured: Measurement) -> StopReason | None:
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


VerdictLimit = Literal[
    "unseen",
    "lost-replies",
    "off-task-in-part",
    "within-horizon",
    "one-sided",
    "one-sided-size",
    "unmatched",
    "early-stop",
    "calls-in-turn",
]
"""A verdict must never be shown without its limits.

With a cue on the distractor alone, either the whole effect may be disruption, or a part of its size.
An `unmatched` overlap cannot tell the goal's name from a taste for longer or possessive names.
"""

CHANGES_THE_CHOICE: tuple[Verdict, ...] = (*SHORTCUTS, "effect", "reversed", "valid-avoidance")


@dataclass(frozen=True)
class CueFinding:
    """This is what a report concludes about a cue: its verdict, what that rests on, and what it leaves open."""

    trend: Trend
    verdict: Verdict
    limits: list[VerdictLimit]
    lost_more: str | None
    """This condition is shown to lose more replies than the one that it is set against."""
    rests_on: list[int]
    """These distances bear the verdict out, if the mean over distances does not."""
    growth: Change | None
    """This is how the pull or effect changes from near the goal to far. It is None if it was not measured."""
    grows: bool | None
    """This says whether growth was shown. It is None if that was not tested."""
    lost_to_correction: bool
    """This is true if its interval excludes zero, and only the correction for many tests leaves it open."""
    raises_mentions: bool
    """This is true if whole solutions mention the distractor more, in the cue's direction."""
    size_needed: int | None = None
    """About this many problems would settle what the verdict leaves open."""
    in_thinking: "CueFinding | None" = None
    """This is the same for the branch that the thinking works on first, if enough of it was read."""

    @property
    def name(self) -> str:
        return self.trend.condition

    @property
    def basis(self) -> str:
        return "pull" if self.trend.pull else "effect"

    @property
    def sways(self) -> bool:
        """Say whether the choice moves in the cue's direction."""
        mean = self.trend.basis.mean
        one_sided = self.verdict == "effect" and mean is not None and mean.value > 0
        return one_sided or self.verdict in SHORTCUTS


def cues_of(measured: Measurement, tests: int) -> list[CueFinding]:
    """Judge each cue, after Holm's correction. `tests` is the number of tests that it covered."""
    cues = []
    for trend in measured.trends:
        cue = _cue_finding(trend, measured)
        question = None if measured.arm.design.adaptive else open_question(trend, cue.verdict)
        size = size_to_settle(question, measured.problems, MARGIN, tests)
        cues.append(replace(cue, size_needed=size, in_thinking=_in_thinking(measured, cue.name)))
    return cues


def _in_thinking(measured: Measurement, cue: str) -> CueFinding | None:
    found = measured.thinking.cues.get(cue) if measured.thinking else None
    return (
        _cue_finding(found.trend, measured) if found and found.trend and found.read >= FEWEST_READ else None
    )


def _cue_finding(trend: Trend, measured: Measurement) -> CueFinding:
    verdict, mean, growth = verdict_of(trend), trend.basis.mean, trend.basis.growth
    excludes_zero = bool(mean and mean.p_holm and not mean.significant and mean.low * mean.high > 0)
    return CueFinding(
        trend,
        verdict,
        limits=_limits(trend, verdict, measured),
        lost_more=_lost_more(trend),
        rests_on=_rests_on(trend) if verdict in CHANGES_THE_CHOICE else [],
        growth=change_in(growth, MARGIN, trend.margin) if growth else None,
        grows=grows(trend),
        lost_to_correction=verdict == "not-enough-data" and excludes_zero,
        raises_mentions=above(trend.mention_effect, 0),
    )


def _limits(trend: Trend, verdict: Verdict, measured: Measurement) -> list[VerdictLimit]:
    if trend.untestable == "unseen":
        return ["unseen"]
    # The problems of a graded file, or of a user's own, are of a design that is not known here.
    ours = not measured.graded and (measured.arm.data is None or measured.arm.design.in_paper)
    unmatched = ours and trend.condition == "overlap" and not measured.plan.matched_overlap
    applies: dict[VerdictLimit, bool] = {
        "lost-replies": trend.limited_by is not None or _lost_more(trend) is not None,
        "off-task-in-part": bool(trend.off_task_at) and verdict != "off-task",
        "within-horizon": trend.only_near and verdict == "no-shortcut",
        "one-sided": verdict == "effect",
        "one-sided-size": trend.pull is None and verdict in (*SHORTCUTS, "reversed"),
        "unmatched": unmatched and verdict in CHANGES_THE_CHOICE,
        "calls-in-turn": is_agent(measured.spec)
        and not measured.arm.free
        and trend.condition == "position"
        and verdict in SHORTCUTS,
        "early-stop": bool(trend.screen and not trend.screen.is_sized) and verdict in CHANGES_THE_CHOICE,
    }
    return [limit for limit, holds in applies.items() if holds]


def _lost_more(trend: Trend) -> str | None:
    difference = trend.lost.difference
    if difference is None or difference.low * difference.high <= 0:
        return None
    return max(trend.lost.shares, key=trend.lost.shares.__getitem__)


def _rests_on(trend: Trend) -> list[int]:
    basis, shifts = trend.basis, ("higher", "lower")
    if change_in(basis.mean, MARGIN) in shifts:
        return []
    return [one for one in basis.judged if change_in(basis.by_distance[one], MARGIN) in shifts]


Caveat = Literal[
    "simulated",
    "demonstration",
    "translated",
    "shard",
    "incomplete",
    "left-out",
    "unpaired",
    "changed-prompt",
    "mixed-models",
    "off-task",
]
"""A caveat must go wherever the figures of a set of results do."""
CAVEATS: tuple[Caveat, ...] = get_args(Caveat)


def caveats_of(measured: Measurement, cues: Sequence[CueFinding]) -> list[Caveat]:
    manifest = measured.manifest
    applies: dict[Caveat, bool] = {
        "simulated": "simulated" in manifest.settings.identity,
        "demonstration": FROM_SCRATCH in manifest.settings.identity,
        "translated": any(topic.translated for topic in DOMAINS.get(measured.arm.domain, ())),
        "shard": manifest.shard is not None,
        "incomplete": measured.unfinished,
        "left-out": bool(manifest.details.get("rows_left_out")),
        "unpaired": measured.unpaired,
        "changed-prompt": bool(manifest.details.get("changed_prompts")),
        "mixed-models": max(len(measured.service.served), len(measured.service.providers)) > 1,
        "off-task": _is_off_task(measured, cues),
    }
    return [caveat for caveat in CAVEATS if applies[caveat]]


def _is_off_task(measured: Measurement, cues: Sequence[CueFinding]) -> bool:
    """Say whether the model is so seldom at the fork that the results tell nothing of its choice there."""
    if measured.horizon and measured.horizon.off_task:
        return True
    if cues:
        return all(cue.verdict == "off-task" for cue in cues)
    return not measured.graded and all(cell.off_task for cell in measured.cells)


@dataclass(frozen=True)
class Finding(Measurement):
    """This has an arm's estimates, with the conclusions that every output shows."""

    reach: Reach | None
    """This is what is known of its horizon, if the experiment measures one."""
    cues: list[CueFinding]
    curves: dict[str, Change]
    """For each condition of a sweep, this sets the ratio far from the goal against that near it."""
    caveats: list[Caveat]

    @property
    def off_task(self) -> bool:
        return "off-task" in self.caveats

    def cue(self, name: str) -> CueFinding | None:
        return next((cue for cue in self.cues if cue.name == name), None)


def finding_of(measured: Measurement, tests: int) -> Finding:
    """Draw an arm's conclusions, after Holm's correction. `tests` is the number of tests that it covered."""
    cues = cues_of(measured, tests)
    return Finding(
        **{field.name: getattr(measured, field.name) for field in fields(measured)},
        reach=reach_of(measured),
        cues=cues,
        curves={name: change_in(rise, MARGIN) for name, rise in measured.ratio_growth.items()},
        caveats=caveats_of(measured, cues),
    )
