"""What a report concludes about each cue: its verdict, what that rests on, and what it leaves open."""

from dataclasses import dataclass, replace
from typing import Literal

from astray.analysis.changes import Change, change_in
from astray.analysis.measurements import Measurement
from astray.stats import verdicts
from astray.stats.sizes import size_to_settle
from astray.stats.thinking import FEWEST_READ
from astray.stats.trends import Trend
from astray.stats.verdicts import Verdict

Limit = Literal[
    "unseen", "lost-replies", "off-task-in-part", "within-horizon", "one-sided", "one-sided-size", "unmatched"
]
"""What a verdict must never be shown without.

With a cue on the distractor alone, either the whole effect may be disruption, or a part of its size.
An `unmatched` overlap cannot tell the goal's name from a taste for longer or possessive names.
"""

_CHANGES_THE_CHOICE: tuple[Verdict, ...] = (*verdicts.SHORTCUTS, "effect", "reversed", "valid-avoidance")


@dataclass(frozen=True)
class Cue:
    trend: Trend
    verdict: Verdict
    limits: list[Limit]
    lost_more: str | None
    """The condition that is shown to lose more replies than the one that it is set against, if either is."""
    rests_on: list[int]
    """The distances that bear the verdict out, if the mean over distances does not."""
    growth: Change | None
    """Of its pull or effect, from near the goal to far. None if that could not be measured."""
    grows: bool | None
    """Whether growth was shown. None if it was not tested."""
    lost_to_correction: bool
    """Whether its interval excludes zero, and only the correction for many tests leaves it open."""
    raises_mentions: bool
    """For free solutions: whether it shifts the paper's looser count in its own direction."""
    size_needed: int | None = None
    """About how many problems would settle what the verdict leaves open, if anything."""
    in_thinking: "Cue | None" = None
    """The same for the branch that the thinking works on first, if enough of the thinking was read."""

    @property
    def name(self) -> str:
        return self.trend.condition

    @property
    def basis(self) -> str:
        return "pull" if self.trend.pull else "effect"

    @property
    def sways(self) -> bool:
        """Whether the choice moves in the cue's direction."""
        mean = self.trend.basis.mean
        one_sided = self.verdict == "effect" and mean is not None and mean.value > 0
        return one_sided or self.verdict in verdicts.SHORTCUTS


def cues_of(measured: Measurement, tests: int) -> list[Cue]:
    """Call this after Holm's correction. `tests` is the number of tests that it covered."""
    cues = []
    for trend in measured.trends:
        cue = _judged(trend, measured)
        question = None if measured.arm.design.adaptive else verdicts.open_question(trend, cue.verdict)
        size = size_to_settle(question, measured.problems, verdicts.MARGIN, tests)
        cues.append(replace(cue, size_needed=size, in_thinking=_in_thinking(measured, cue.name)))
    return cues


def _in_thinking(measured: Measurement, cue: str) -> Cue | None:
    found = measured.thinking.cues.get(cue) if measured.thinking else None
    return _judged(found.trend, measured) if found and found.trend and found.read >= FEWEST_READ else None


def _judged(trend: Trend, measured: Measurement) -> Cue:
    verdict, mean, growth = verdicts.verdict_of(trend), trend.basis.mean, trend.basis.growth
    excludes_zero = bool(mean and mean.p_holm and not mean.significant and mean.low * mean.high > 0)
    return Cue(
        trend,
        verdict,
        limits=_limits(trend, verdict, measured),
        lost_more=_lost_more(trend),
        rests_on=_rests_on(trend) if verdict in _CHANGES_THE_CHOICE else [],
        growth=change_in(growth, verdicts.MARGIN) if growth else None,
        grows=verdicts.grows(trend),
        lost_to_correction=verdict == "not-enough-data" and excludes_zero,
        raises_mentions=verdicts.above(trend.mention_effect, 0),
    )


def _limits(trend: Trend, verdict: Verdict, measured: Measurement) -> list[Limit]:
    if trend.untestable == "unseen":
        return ["unseen"]
    # The problems of a graded file, or of a user's own, are of a design that is not known here.
    ours = not measured.graded and (measured.arm.data is None or measured.arm.design.in_paper)
    unmatched = ours and trend.condition == "overlap" and not measured.plan.matched_overlap
    applies: dict[Limit, bool] = {
        "lost-replies": trend.limited_by is not None or _lost_more(trend) is not None,
        "off-task-in-part": bool(trend.off_task_at) and verdict != "off-task",
        "within-horizon": trend.only_near and verdict == "no-shortcut",
        "one-sided": verdict == "effect",
        "one-sided-size": trend.pull is None and verdict in (*verdicts.SHORTCUTS, "reversed"),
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
    if change_in(basis.mean, verdicts.MARGIN) in shifts:
        return []
    return [one for one in basis.judged if change_in(basis.by_distance[one], verdicts.MARGIN) in shifts]
