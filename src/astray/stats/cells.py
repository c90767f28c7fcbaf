"""What was seen under one condition at one distance."""

from dataclasses import dataclass

from astray.observations import OUTCOMES, WHOLE, Outcome
from astray.stats.estimates import Estimate, estimate, proportion
from astray.stats.panel import Measure, Panel

_MEANS = ("preference", "at_fork", "outside", "cued_preference")
RATES = ("mentioned", "accuracy", "minimal", "came_back", "invented", "slipped")
"""These are the measures of whole solutions."""


@dataclass(frozen=True)
class Cell:
    """This is what was seen under one condition at one distance."""

    condition: str
    distance: int
    counts: dict[Outcome, int]
    measures: dict[Measure, Estimate | None]
    off_task: bool

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    def __getitem__(self, measure: Measure) -> Estimate | None:
        return self.measures.get(measure)


def cells_of(panel: Panel) -> list[Cell]:
    """Return the cells of each condition, from the farthest distance to the nearest, as the steps are taken."""
    return [
        _cell(panel, condition, distance)
        for condition in panel.conditions
        for distance in reversed(panel.distances)
    ]


def _cell(panel: Panel, condition: str, distance: int) -> Cell:
    shares = ["ratio", *filter(panel.has, ("cued_share", *RATES))]
    if distance != WHOLE:
        shares += ["success", "picks_at_fork"]
    return Cell(
        condition,
        distance,
        counts={outcome: int(panel.column(outcome, condition, distance).sum()) for outcome in OUTCOMES},
        measures={name: proportion(*panel.parts(name, condition, distance)) for name in shares}
        | {
            name: estimate(panel.term(name, condition, distance), (0, 1))
            for name in filter(panel.has, _MEANS)
        },
        off_task=panel.off_task(condition, distance),
    )
