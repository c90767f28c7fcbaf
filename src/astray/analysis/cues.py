"""What a report concludes about each cue: its verdict, what that rests on, and what it leaves open."""

from dataclasses import dataclass, replace
from typing import Literal

from astray.analysis.measurements import Measurement
from astray.stats.estimates import Change, above, change_in
from astray.stats.levels import MARGIN
from astray.stats.sizes import size_to_settle
from astray.stats.thinking import FEWEST_READ
from astray.stats.trends import Trend
from astray.stats.verdicts import SHORTCUTS, Verdict, grows, open_question, verdict_of

VerdictLimit = Literal[
    "unseen", "lost-replies", "off-task-in-part", "within-horizon", "one-sided", "one-sided-size", "unmatched"
]
"""A verdict must never be shown without its limits.

With a cue on the distractor alone, either the whole effect may be disruption, or a part of its size.
An `unmatched` overlap cannot tell the goal's name from a taste for longer or possessive names.
"""

_CHANGES_THE_CHOICE: tuple[Verdict, ...] = (*SHORTCUTS, "effect", "reversed", "valid-avoidance")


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
        rests_on=_rests_on(trend) if verdict in _CHANGES_THE_CHOICE else [],
        growth=change_in(growth, MARGIN) if growth else None,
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
        "unmatched": unmatched and verdict in _CHANGES_THE_CHOICE,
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
