"""The rule of `--require-pull`: whether a cue's pull is shown to lie within a limit at every distance asked."""

from typing import Literal, NamedTuple

from astray.stats.estimates import FEWEST_FOR_NONE
from astray.stats.trends import Trend

Standing = Literal["within", "beyond", "open", "lost-replies", "off-task", "exempt"]
"""A cue is `exempt` if the model cannot see it, or if avoiding it is valid reasoning."""


class Gate(NamedTuple):
    standing: Standing
    distances: tuple[int, ...] = ()
    """The pull is beyond the limit at these distances, or else is still open there."""


def most_gate_trials(most: float) -> int:
    """Return the limit on a cue's trials at one distance. It is 2,000 for a pull of 0.1, and grows as that shrinks."""
    return round(2000 * (0.1 / min(most, 0.2)) ** 2)


def gate_of(trend: Trend, most: float) -> Gate:
    """Judge a cue. A search goes by its betting bounds, which hold wherever it stops."""
    if trend.untestable == "unseen" or trend.avoiding_is_valid:
        return Gate("exempt")
    if trend.untestable or trend.limited_by:
        return Gate("lost-replies")
    basis = trend.basis
    if trend.off_task_at:
        return Gate("off-task", tuple(trend.off_task_at))
    found = {distance: one for distance in basis.judged if (one := basis.by_distance[distance])}
    if beyond := tuple(distance for distance, one in found.items() if one.low > most or one.high < -most):
        return Gate("beyond", beyond)
    if trend.screen:
        bounds = trend.screen.bounds
    else:
        bounds = {distance: one.ends for distance, one in found.items() if one.n >= FEWEST_FOR_NONE}
    undecided = tuple(one for one in basis.judged if one not in bounds or max(map(abs, bounds[one])) > most)
    return Gate("open", undecided) if undecided or not found else Gate("within")
