"""The replies that the two sides of a cue lost, and how far they could move what the cue is found to do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from astray.observations import LOST, OUTCOMES
from astray.stats.estimates import FEWEST_TESTED, Estimate, estimate, mean
from astray.stats.panel import Panel


@dataclass(frozen=True)
class Losses:
    """These are the replies that the two sides of a cue lost, and how far they could move the cue's result."""

    shares: dict[str, float]
    """These are the shares lost with the cue on the distractor, and in the condition that it is set against."""
    difference: Estimate | None
    """This is the first of those shares less the second. It is None if no reply was lost."""
    without_picks: list[int]
    """At these distances, a side kept too few picks to be tested."""
    bounds: tuple[float, float] | None
    """The mean pull, or effect, lies between these whether lost replies count as guesses or as right."""
    shift: float
    """This is the farthest that either way of counting moves the pull, or effect, at any one distance."""


def has_picks(panel: Panel, sides: Sequence[str], distance: int) -> bool:
    """Say whether each side kept most of its replies at this distance, or at least enough of them for a test."""
    for side in sides:
        lost = panel.count(LOST, side, [distance])
        kept = panel.count(OUTCOMES, side, [distance]) - lost
        if kept < min(lost, FEWEST_TESTED):
            return False
    return True


def losses_of(
    panel: Panel,
    sides: tuple[str, str],
    distances: Sequence[int],
    basis_in: Callable[[Panel, int], float],
    alpha: float,
) -> Losses:
    """Return what the two sides lost. `basis_in` gives the pull, or the effect, of a panel at one distance."""
    asked = [one for one in distances if all(panel.count(OUTCOMES, side, [one]) for side in sides)]
    if not any(panel.count(LOST, side, asked) for side in sides):
        return Losses(dict.fromkeys(sides, 0.0), None, [], None, 0)
    ours, theirs = (mean([panel.term("lost", side, distance) for distance in asked]) for side in sides)
    picked = [basis_in(panel, distance) for distance in asked]
    recounts = [
        [basis_in(counted, distance) for distance in asked]
        for counted in (panel.with_lost_as_guesses(), panel.with_lost_as_right())
    ]
    means = [value for value in map(fmean, [picked, *recounts]) if not math.isnan(value)]
    shifts = [abs(new - old) for recount in recounts for new, old in zip(recount, picked, strict=True)]
    return Losses(
        shares=dict(zip(sides, (ours.value, theirs.value), strict=True)),
        difference=estimate(ours - theirs, (-1, 1), alpha),
        without_picks=[distance for distance in asked if not has_picks(panel, sides, distance)],
        bounds=(min(means), max(means)) if means else None,
        shift=max((shift for shift in shifts if not math.isnan(shift)), default=0),
    )
