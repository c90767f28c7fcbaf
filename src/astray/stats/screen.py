"""What `measure` makes of the trials of one cue.

The screen asks each context with the cue on both sides, and bets on the pull, so it may stop at any time. The
estimate that stopped it would be too large. So a cue that pulls is asked again, on fresh contexts, for its size.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from astray.stats.betting import bounds_around_zero, evidence
from astray.stats.estimates import ALPHA, FEWEST_TESTED, Estimate, Floats, Term, cell_mean, estimate, weighted
from astray.stats.panel import Panel
from astray.stats.trends import Profile, Screen, Trend, trend_of
from astray.task.heuristics import BASE, on_the_right

USUAL_MARGIN = 0.10
_FAR_SHARE, _OTHER_SHARE = 1 / 2, 1 / 6
"""A cue's share of the 5% is divided between a pull far away, one near, one at the horizon, and disruption."""
SHAPE_ALPHA = 0.01
"""The growth of a pull is looked at after every round, so it is tested at this level."""
_SUSPICIOUS_Z, _SUSPICIOUS_SHARE = 1.6, 0.75
"""Within the horizon, a cue is asked on while its pull is so many errors from zero, and this share of the margin."""


def margin_for(precision: float) -> float:
    """Return the size within which a pull must be known. A precision of 20% for the horizon gives 0.10."""
    return min(USUAL_MARGIN, precision / 2)


class CueTrials(NamedTuple):
    """These are the trials of one cue, in contexts of one depth. Each is labelled by the side that the cue is on."""

    cue: str
    repels: bool
    depth: int
    every: Panel
    latest: Panel
    """These are the trials that size it, if there are any, and otherwise those since a cue last left its group."""
    is_sized: bool
    beside: list[str]
    apart: Panel | None
    """These ask it alone beside `base`, to see whether it disrupts."""

    @property
    def is_two_sided(self) -> bool:
        return on_the_right(self.cue) in self.every.conditions

    @property
    def reach(self) -> float:
        """Return the largest pull, or for a cue that can mark only distractors the largest effect."""
        return 0.5 if self.is_two_sided else 1.0

    def pulls(self, panel: Panel, distance: int) -> Floats:
        """Return the pull, or effect, in each context. It is NaN where a side has no pick."""
        other = on_the_right(self.cue) if self.is_two_sided else BASE
        difference = success_by_context(panel, other, distance) - success_by_context(
            panel, self.cue, distance
        )
        return difference * (-self.reach if self.repels else self.reach)


def success_by_context(panel: Panel, condition: str, distance: int) -> Floats:
    successes, trials = panel.parts("success", condition, distance)
    return np.asarray(successes / np.where(trials > 0, trials, math.nan))


def known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def screened_trend(trials: CueTrials, margin: float, cues: int) -> Trend:
    """Return a cue's trend. Its tests allow for every look and for all of the arm's `cues`, in any report."""
    trend = trend_of(trials.latest, trials.cue, repels=trials.repels)
    finding = _finding(trials, cues)
    judged = trend.basis.judged
    pulls = {distance: trials.pulls(trials.latest, distance) for distance in trials.latest.distances}
    pulls = {distance: values for distance, values in pulls.items() if len(known(values))}
    judged = [distance for distance in judged if distance in pulls]
    if finding.p < ALPHA:
        by_distance = {distance: adjusted({distance: 1}, pulls, trials.reach) for distance in pulls}
    else:
        by_distance = {distance: _bounded(known(values), trials.reach) for distance, values in pulls.items()}

    mean = growth = switch = None
    if judged:
        mean = adjusted(dict.fromkeys(judged, 1 / len(judged)), pulls, trials.reach, SHAPE_ALPHA)
    if len(judged) > 1:
        near, far = judged[0], judged[-1]
        growth = adjusted({far: 1, near: -1}, pulls, trials.reach, SHAPE_ALPHA)
        near_sign = 1 if by_distance[near].value >= 0 else -1
        switch = adjusted({far: 0.5, near: -near_sign}, pulls, trials.reach, SHAPE_ALPHA)
    for level in (mean, *by_distance.values()):
        if level is not None:
            finding.correct(level)
    if growth is not None and growth.p is not None:
        growth.p_holm = max(finding.p, min(1.0, growth.p * ALPHA / SHAPE_ALPHA))

    basis = Profile(dict(by_distance), judged, mean, growth)
    successes = [_success_on_both_sides(trials, distance) for distance in judged]
    open_at = [
        distance
        for distance in judged
        if not _is_within(by_distance[distance], margin)
        and (distance == judged[-1] or _is_suspicious(known(pulls[distance]), margin))
    ]
    # The latest trials have no cue in them that masks this one. All trials together leave no room for a second try.
    bounds = {}
    for distance in judged:
        ends = [
            bounds_around_zero(known(trials.pulls(one, distance)), trials.reach)
            for one in (trials.latest, trials.every)
        ]
        bounds[distance] = min(low for low, _ in ends), max(high for _, high in ends)
    return replace(
        trend,
        # Without `base` in the same contexts, a cue on both sides has no effect to show.
        effect=Profile({}, [], None, None) if trials.is_two_sided else basis,
        pull=basis if trials.is_two_sided else None,
        log_odds_growth=None,
        switch=switch,
        disruption=_disruption(trials, cues),
        plans_near=bool(successes) and successes[0] >= trials.latest.halfway,
        only_near=bool(successes) and min(successes) >= trials.latest.halfway,
        screen=Screen(
            margin,
            finding.distance if finding.p < ALPHA else None,
            open_at,
            trials.is_sized,
            trials.beside,
            bounds,
        ),
    )


class _Finding(NamedTuple):
    """This is the strongest sign of a pull in all trials of a cue."""

    p: float
    """This is corrected for the distances and the cues."""
    distance: int
    sign: float

    def correct(self, level: Estimate) -> None:
        """An estimate counts as a pull only if the screen found one in its direction."""
        if level.p is not None:
            level.p_holm = max(self.p, level.p) if level.value * self.sign > 0 else 1.0


def _finding(trials: CueTrials, cues: int) -> _Finding:
    findings = []
    for distance in trials.every.distances:
        pulls = known(trials.pulls(trials.every, distance))
        share = _FAR_SHARE if distance == trials.depth else _OTHER_SHARE
        p = cues / share / evidence(pulls, -trials.reach, trials.reach)
        findings.append(_Finding(min(1.0, p), distance, float(np.sign(pulls.sum()))))
    return min(findings)


def _bounded(pulls: Floats, reach: float) -> Estimate:
    value, (low, high) = float(pulls.mean()), bounds_around_zero(pulls, reach)
    p = 1 / evidence(pulls, -reach, reach) if len(pulls) >= FEWEST_TESTED else None
    return Estimate(value, min(low, value), max(high, value), len(pulls), p)


def adjusted(
    weights: Mapping[int, float], pulls: Mapping[int, Floats], reach: float, alpha: float = ALPHA
) -> Estimate:
    """Estimate a weighted sum of the pulls at some distances.

    Student's interval is too narrow where nearly all contexts agree. So each distance gets two made-up contexts, one
    with the largest pull either way, as Bonett and Price (2012) do for paired shares. They do not move the value.
    """
    terms = []
    for place, distance in enumerate(weights):
        made_up = np.full((len(weights), 2), math.nan)
        made_up[place] = -reach, reach
        terms.append(_term(np.concatenate([pulls[distance], made_up.ravel()])))
    value = sum(weight * float(np.nanmean(pulls[distance])) for distance, weight in weights.items())
    most = reach * sum(map(abs, weights.values()))
    found = estimate(weighted(terms, weights.values()), (-most, most), alpha)
    assert found is not None
    n = found.n - 2
    p = found.p if n >= FEWEST_TESTED else None
    return Estimate(value, min(found.low, value), max(found.high, value), n, p)


def _term(values: Floats) -> Term:
    return cell_mean(np.nan_to_num(values), (~np.isnan(values)).astype(float))


def _is_within(pull: Estimate, margin: float) -> bool:
    return -margin <= pull.low and pull.high <= margin


def _is_suspicious(pulls: Floats, margin: float) -> bool:
    is_large = abs(pulls.mean()) >= _SUSPICIOUS_SHARE * margin
    return bool(is_large and abs(pulls.sum()) >= _SUSPICIOUS_Z * math.sqrt(pulls @ pulls))


def _success_on_both_sides(trials: CueTrials, distance: int) -> float:
    """Return the success with the cue on either side, in which a pull cancels, or else that in `base`."""
    sides: Sequence[str] = (trials.cue, on_the_right(trials.cue)) if trials.is_two_sided else (BASE,)
    return sum(trials.latest.term("success", side, distance).value for side in sides) / len(sides)


def _disruption(trials: CueTrials, cues: int) -> Estimate | None:
    if trials.apart is None:
        return None
    [distance] = trials.apart.distances
    plain, wrong, right = (
        success_by_context(trials.apart, name, distance)
        for name in (BASE, trials.cue, on_the_right(trials.cue))
    )
    losses = known(plain - (wrong + right) / 2)
    if not len(losses):
        return None
    found = adjusted({distance: 1}, {distance: losses}, 1, SHAPE_ALPHA)
    if found.p is not None:
        found.p = 1 / evidence(losses, -1)
        found.p_holm = min(1.0, found.p * cues / _OTHER_SHARE)
    return found


PAIRED_LOOKS = (25, 50, 100, 200, 400)
_PAIRED_ALPHA = 2 * float(stats.norm.sf(2.49))
_PAIRED_TESTS = 4


def paired_trend(panel: Panel, cue: str, *, repels: bool, cues: int) -> Trend:
    """Return a cue's trend in a folder of format 2, by the rule that its run stopped on.

    There each cue was asked alone, and judged after each of `PAIRED_LOOKS` contexts, at Pocock's bound for five looks.
    """
    trend = trend_of(panel, cue, repels=repels, shows_planning=True, alpha=_PAIRED_ALPHA)
    for test in trend.tests():
        if test is not None and test.p is not None:
            test.p_holm = min(1.0, test.p * ALPHA / _PAIRED_ALPHA * _PAIRED_TESTS * cues)
    return trend
