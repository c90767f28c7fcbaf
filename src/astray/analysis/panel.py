"""One arm's observations, summed for each condition, distance and problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from astray.analysis.estimates import Floats, Term, cell_mean
from astray.experiments.observations import OUTCOMES, Observation

Measure = Literal["ratio", "preference", "log_odds", "margin", "at_fork", "outside", "picks_at_fork"]


@dataclass(frozen=True)
class Panel:
    conditions: list[str]
    distances: list[int]
    """Ascending."""
    problems: list[int]
    sums: dict[str, Floats]
    """Arrays over condition, distance and problem: each outcome's count, and totals of scored trials."""

    @property
    def scored(self) -> bool:
        return bool(self.sums["scored"].any())

    @property
    def measure(self) -> Measure:
        """The best measure of leaning toward the distractor that the protocol gives."""
        return "preference" if self.scored else "ratio"

    def column(self, name: str, condition: str, distance: int) -> Floats:
        values: Floats = self.sums[name][self.conditions.index(condition), self.distances.index(distance)]
        return values

    def parts(self, measure: Measure, condition: str, distance: int) -> tuple[Floats, Floats]:
        """Each problem's share of the measure's numerator and denominator."""

        def total(*names: str) -> Floats:
            summed: Floats = np.sum([self.column(name, condition, distance) for name in names], axis=0)
            return summed

        if measure == "ratio":
            return total("distractor"), total("distractor", "right")
        if measure == "picks_at_fork":
            return total("distractor", "right"), total(*(name for name in OUTCOMES if name != "failed"))
        return total(measure), total("scored")

    def term(self, measure: Measure, condition: str, distance: int) -> Term:
        return cell_mean(*self.parts(measure, condition, distance))

    def only(self, problems: Sequence[int]) -> "Panel":
        places = np.searchsorted(self.problems, problems)
        sums = {name: values[:, :, places] for name, values in self.sums.items()}
        return Panel(self.conditions, self.distances, list(problems), sums)


def panel_of(observations: Sequence[Observation], conditions: Sequence[str]) -> Panel:
    frame = pd.DataFrame(observations, columns=list(Observation._fields))
    distances, at_distance = np.unique(frame["distance"].to_numpy(int), return_inverse=True)
    problems, at_problem = np.unique(frame["problem"].to_numpy(int), return_inverse=True)
    at_condition = pd.Index(conditions).get_indexer(pd.Index(frame["condition"]))
    shape = (len(conditions), len(distances), len(problems))
    cell = np.ravel_multi_index((at_condition, at_distance, at_problem), shape)

    values = {name: frame[name].to_numpy(float) for name in ("log_odds", "margin", "at_fork", "outside")}
    values["preference"] = expit(values["log_odds"])
    values["scored"] = np.isfinite(values["log_odds"]).astype(float)
    values |= {outcome: (frame["outcome"] == outcome).to_numpy(float) for outcome in OUTCOMES}
    sums = {
        name: np.bincount(cell, np.nan_to_num(column), int(np.prod(shape))).astype(float).reshape(shape)
        for name, column in values.items()
    }
    return Panel(list(conditions), distances.tolist(), problems.tolist(), sums)
