"""What was seen under one condition at one distance."""

from dataclasses import dataclass

from astray.analysis.estimates import Estimate, estimate, proportion
from astray.analysis.panel import Measure, Panel
from astray.experiments.observations import OUTCOMES, Outcome


@dataclass(frozen=True)
class Cell:
    condition: str
    distance: int
    counts: dict[Outcome, int]
    ratio: Estimate | None
    preference: Estimate | None
    at_fork: Estimate | None
    outside: Estimate | None

    @property
    def n(self) -> int:
        return sum(self.counts.values())


def cells_of(panel: Panel) -> list[Cell]:
    """For each condition, from the farthest distance to the nearest, as the steps are taken."""
    return [
        _cell(panel, condition, distance)
        for condition in panel.conditions
        for distance in panel.distances[::-1]
    ]


def _cell(panel: Panel, condition: str, distance: int) -> Cell:
    def probability(measure: Measure) -> Estimate | None:
        return estimate(panel.term(measure, condition, distance), (0, 1))

    return Cell(
        condition,
        distance,
        counts={outcome: int(panel.column(outcome, condition, distance).sum()) for outcome in OUTCOMES},
        ratio=proportion(*panel.parts("ratio", condition, distance)),
        preference=probability("preference"),
        at_fork=probability("at_fork"),
        outside=probability("outside"),
    )
