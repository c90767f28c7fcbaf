"""What the difference between two arms shows: pull against pull, and horizon against horizon."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from astray.analysis.differences import Difference, PullChange, unpaired_difference
from astray.analysis.findings import Finding
from astray.analysis.pairing import differing_labels
from astray.analysis.ranking import differing_settings, reaches_farther
from astray.stats.estimates import ALPHA, Change, Estimate, change_in
from astray.stats.levels import MARGIN
from astray.task.remedies import NO_REMEDY


@dataclass(frozen=True)
class Comparison:
    """This is what the difference between two arms shows: pull against pull, and horizon against horizon."""

    finding: Finding
    reference: Finding
    difference: Difference
    pulls: dict[str, Change]
    """This has each cue whose pulls could be compared."""
    conditions: dict[str, Change]
    """This is the change in leaning toward the distractor under each condition."""
    leaning: Change
    """This is the change over all conditions. A mean hides much, so it is `alike` only if each part is."""
    horizon_ratio: Estimate | None
    """This is the arm's horizon over the reference's. It is None if either is a bound or unclear."""
    farther: Finding | None
    """This is the one whose horizon is shown to be farther, by the rule of the ranking."""
    unlike: list[str]
    """These settings differ, and keep the two horizons from being ranked together."""

    @property
    def changed(self) -> list[str]:
        return differing_labels(self.finding, self.reference)

    @property
    def may_be_biased(self) -> bool:
        """Say whether either side has so many trials without a pick that they could change the result."""
        return max(self.difference.lost) > MARGIN

    @property
    def is_remedy(self) -> bool:
        return self.changed == ["remedy"] and self.reference.arm.remedy == NO_REMEDY

    @property
    def benefit(self) -> float:
        """Return what ranks a remedy: the fall in leaning toward the distractor, or else the gain in horizon."""
        if overall := self.difference.overall:
            return -overall.value
        return math.log(self.horizon_ratio.value) if self.horizon_ratio else -math.inf


def comparison_of(finding: Finding, reference: Finding, difference: Difference) -> Comparison:
    """Draw the conclusions from a difference, after Holm's correction."""
    pulls = {cue: _pull_change(one) for cue, one in difference.pulls.items() if one}
    conditions = {name: change_in(one) for name, one in difference.by_condition.items()}
    sides = [(finding, reference), (reference, finding)]
    return Comparison(
        finding,
        reference,
        difference,
        pulls,
        conditions,
        leaning=_leaning(difference.overall, [*pulls.values(), *conditions.values()]),
        horizon_ratio=_horizon_ratio(finding, reference),
        farther=next((one for one, other in sides if reaches_farther(one, other)), None),
        unlike=differing_settings(finding, reference) if finding.reach and reference.reach else [],
    )


def _pull_change(change: PullChange) -> Change:
    """Return how a pull changed. Its mean is not called alike while the pulls seem to differ at some distance."""
    shown = change_in(change.estimate)
    differs = any(one and abs(one.value) >= MARGIN and one.low * one.high > 0 for one in change.by_distance)
    return "open" if shown == "alike" and differs else shown


def _leaning(overall: Estimate | None, parts: Iterable[Change]) -> Change:
    shown = change_in(overall)
    return "open" if shown == "alike" and any(part != "alike" for part in parts) else shown


def _horizon_ratio(finding: Finding, reference: Finding) -> Estimate | None:
    ours, theirs = _log_horizon(finding), _log_horizon(reference)
    if ours is None or theirs is None:
        return None
    logged = unpaired_difference(ours, theirs)
    return Estimate(math.exp(logged.value), math.exp(logged.low), math.exp(logged.high), logged.n)


def _log_horizon(finding: Finding) -> Estimate | None:
    """Return the horizon's logarithm. An end beyond the distances asked is taken from the curve's posterior."""
    if finding.reach is None or finding.reach.standing != "estimate":
        return None
    horizon = finding.reach.horizon
    value, low, high = horizon.fitted
    assert value is not None
    lowest, highest = horizon.curve.interval(1 - ALPHA)
    ends = low or min(lowest, horizon.panel.distances[0]), high or max(highest, horizon.farthest)
    return Estimate(math.log(value), math.log(ends[0]), math.log(ends[1]), len(horizon.panel.problems))
