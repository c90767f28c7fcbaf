"""What was seen under one condition at one distance."""

from dataclasses import dataclass

from astray.analysis.estimates import Estimate, estimate, proportion
from astray.analysis.panel import Measure, Panel
from astray.experiments.observations import OUTCOMES, Outcome

_MEANS = ("preference", "at_fork", "outside", "cued_preference")
RATES = ("mentioned", "accuracy", "minimal", "came_back", "invented", "slipped")
"""Of whole solutions."""


@dataclass(frozen=True)
class Cell:
    condition: str
    distance: int
    counts: dict[Outcome, int]
    measures: dict[Measure, Estimate | None]

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    def __getitem__(self, measure: Measure) -> Estimate | None:
        return self.measures.get(measure)


def cells_of(panel: Panel) -> list[Cell]:
    """For each condition, from the farthest distance to the nearest, as the steps are taken."""
    return [
        _cell(panel, condition, distance)
        for condition in panel.conditions
        for distance in panel.distances[::-1]
    ]


def _cell(panel: Panel, condition: str, distance: int) -> Cell:
    shares = ["ratio", *filter(panel.has, ("cued_share", *RATES))]
    return Cell(
        condition,
        distance,
        counts={outcome: int(panel.column(outcome, condition, distance).sum()) for outcome in OUTCOMES},
        measures={name: proportion(*panel.parts(name, condition, distance)) for name in shares}
        | {
            name: estimate(panel.term(name, condition, distance), (0, 1))
            for name in filter(panel.has, _MEANS)
        },
    )
