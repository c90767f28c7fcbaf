"""How one arm's estimates differ from another's: on their shared problems, or unpaired if each chose its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy import stats

from astray.analysis.measurements import Measurement
from astray.analysis.pairing import shared_conditions
from astray.observations import LOST, OUTCOMES, WHOLE
from astray.stats.estimates import ALPHA, FEWEST_TESTED, Estimate, Term, estimate, mean
from astray.stats.panel import Measure, Panel
from astray.stats.trends import Trend, pull_at, trend_distances

_LIMITS = (-1, 1)
"""A difference between two shares, or between two pulls, lies within these."""


class PullChange(NamedTuple):
    estimate: Estimate
    distances: tuple[list[int], list[int]]
    """Each side's pull was taken at these distances. With several, it is their mean."""
    by_distance: Sequence[Estimate | None] = ()


@dataclass(frozen=True)
class Difference:
    """These are an arm's figures less its reference's, so a negative one means fewer wrong turns or less pull."""

    paired: bool
    measure: Measure
    problems: int
    """This counts the problems that both were asked, or if they are not paired, the fewer of the two."""
    off_task: bool
    """This is true if the fork holds too little on either side."""
    lost: tuple[float, float]
    """These are the shares of trials without a pick on each side. A difference covers only the other trials."""
    pulls: dict[str, PullChange | None]
    """This has each cue of both. It has None where either has no pull, or none at a place like the other's."""
    overall: Estimate | None = None
    """This is the mean over conditions of the leaning toward the distractor. Opposite changes cancel in it."""
    by_condition: dict[str, Estimate | None] = field(default_factory=dict)
    accuracy: Estimate | None = None
    """For the models of a graded file, this is the mean difference in accuracy over the shared conditions."""

    def tests(self) -> list[Estimate | None]:
        pulls = [one.estimate for one in self.pulls.values() if one]
        return [self.overall, *self.by_condition.values(), self.accuracy, *pulls]


def difference_of(one: Measurement, reference: Measurement) -> Difference:
    """Return how two arms differ: on their shared problems, or unpaired if each chose its own."""
    return (
        _difference_of_searches(one, reference)
        if one.arm.design.adaptive
        else _paired_difference(one, reference)
    )


def unpaired_difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """Return the difference of two independent estimates, by Zou and Donner's recovery of their variances.

    Whatever widened their intervals, such as an early stop, widens this one too. The p-value is under 0.05 just
    where the interval excludes zero.
    """
    value = ours.value - theirs.value
    down = math.hypot(ours.value - ours.low, theirs.high - theirs.value)
    up = math.hypot(ours.high - ours.value, theirs.value - theirs.low)
    n, toward_zero = min(ours.n, theirs.n), down if value > 0 else up
    p = None
    if n >= FEWEST_TESTED and toward_zero > 0:
        p = 2 * float(stats.norm.sf(abs(value) / toward_zero * stats.norm.isf(ALPHA / 2)))
    return Estimate(value, value - down, value + up, n, p)


def _paired_difference(one: Measurement, reference: Measurement) -> Difference:
    shared = sorted(set(one.panel.problems) & set(reference.panel.problems))
    ours, theirs = one.panel.only(shared), reference.panel.only(shared)
    measure, distances = _shared_measure(ours, theirs), trend_distances(ours)
    terms: dict[str, Term] = {
        name: mean([ours.term(measure, name, d) - theirs.term(measure, name, d) for d in distances])
        for name in shared_conditions(one, reference)
    }

    def pull_change(our_trend: Trend, their_trend: Trend) -> PullChange | None:
        cue, repels = our_trend.condition, our_trend.condition in one.plan.repelling
        both = [distance for distance in _pulls_of(our_trend) if distance in _pulls_of(their_trend)]
        changes = [
            pull_at(ours, cue, d, repels=repels) - pull_at(theirs, cue, d, repels=repels) for d in both
        ]
        if not (changes and (change := estimate(mean(changes), _LIMITS))):
            return None
        return PullChange(change, (both, both), [estimate(term, _LIMITS) for term in changes])

    return Difference(
        paired=True,
        measure=measure,
        problems=len(shared),
        off_task=any(side.off_task(name, d) for side in (ours, theirs) for name in terms for d in distances),
        lost=(_share_lost(ours), _share_lost(theirs)),
        pulls={
            cue: pull_change(*trends) for cue, trends in _shared_cues(one, reference).items() if cue in terms
        },
        overall=estimate(mean(list(terms.values())), _LIMITS),
        by_condition={name: estimate(term, _LIMITS) for name, term in terms.items()},
        accuracy=_accuracy_difference(ours, theirs, list(terms)) if one.graded else None,
    )


def _difference_of_searches(one: Measurement, reference: Measurement) -> Difference:
    return Difference(
        paired=False,
        measure=_shared_measure(one.panel, reference.panel),
        problems=min(one.problems, reference.problems),
        off_task=any(side.horizon and side.horizon.off_task for side in (one, reference)),
        lost=(_share_lost(one.panel), _share_lost(reference.panel)),
        pulls={
            cue: _at_like_places(one, reference, *trends)
            for cue, trends in _shared_cues(one, reference).items()
        },
    )


def _at_like_places(
    one: Measurement, reference: Measurement, our_trend: Trend, their_trend: Trend
) -> PullChange | None:
    """Compare the pulls of two searches, each of which asked the cue near and far by its own horizon.

    Two far pulls are alike if each lies beyond its model's horizon. Otherwise only the same distance is.
    """
    ours, theirs = _pulls_of(our_trend), _pulls_of(their_trend)
    if not (ours and theirs):
        return None
    here, there = max(ours), max(theirs)
    if not (_is_beyond(one, here) and _is_beyond(reference, there)):
        if not (both := ours.keys() & theirs.keys()):
            return None
        here = there = max(both)
    return PullChange(unpaired_difference(ours[here], theirs[there]), ([here], [there]))


def _is_beyond(measured: Measurement, distance: int) -> bool:
    """Say whether the model's horizon is known to lie short of this distance."""
    high = measured.horizon.fitted.high if measured.horizon else None
    return high is not None and high < distance


def _pulls_of(trend: Trend) -> dict[int, Estimate]:
    """Return a cue's pulls at the distances that its verdict rests on."""
    if trend.pull is None or trend.untestable:
        return {}
    return {distance: one for distance in trend.pull.judged if (one := trend.pull.by_distance[distance])}


def _shared_cues(one: Measurement, reference: Measurement) -> dict[str, tuple[Trend, Trend]]:
    theirs = {trend.condition: trend for trend in reference.trends}
    return {ours.condition: (ours, theirs[ours.condition]) for ours in one.trends if ours.condition in theirs}


def _shared_measure(ours: Panel, theirs: Panel) -> Measure:
    return ours.leaning if ours.leaning == theirs.leaning else "ratio"


def _share_lost(panel: Panel) -> float:
    counts = {name: float(panel.sums[name].sum()) for name in OUTCOMES}
    return sum(counts[name] for name in LOST) / sum(counts.values())


def _accuracy_difference(ours: Panel, theirs: Panel, conditions: Sequence[str]) -> Estimate | None:
    terms = [ours.term("accuracy", name, WHOLE) - theirs.term("accuracy", name, WHOLE) for name in conditions]
    return estimate(mean(terms), _LIMITS)
