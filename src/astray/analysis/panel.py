"""One arm's observations, summed for each condition, distance and problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from astray.analysis.estimates import Floats, Term, cell_mean
from astray.experiments.observations import OUTCOMES, Seen

Measure = str
"""`ratio`, `picks_at_fork`, `preference`, or a measure of the observations, by its name there."""


@dataclass(frozen=True)
class Panel:
    conditions: list[str]
    distances: list[int]
    """Ascending."""
    problems: list[int]
    sums: dict[str, Floats]
    """Arrays over condition, distance and problem: each outcome's count, and each measure's total and count."""

    def has(self, measure: Measure) -> bool:
        return measure in self.sums

    @property
    def scored(self) -> bool:
        return self.has("preference")

    @property
    def leaning(self) -> Measure:
        """The best measure of leaning toward distractors that the protocol gives."""
        return "preference" if self.scored else "ratio"

    @property
    def measure(self) -> Measure:
        """What a cue's effect is measured in. Among plain distractors, that is the cued one's share."""
        return next(filter(self.has, ("cued_preference", "cued_share")), self.leaning)

    @property
    def lone_problems(self) -> int:
        """How many have trials under only one condition."""
        trials = np.sum([self.sums[name] for name in OUTCOMES], axis=(0, 2))
        return int(np.sum(np.count_nonzero(trials, axis=0) == 1))

    def column(self, name: str, condition: str, distance: int) -> Floats:
        if name not in self.sums:
            return np.zeros(len(self.problems))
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
        return total(measure), total(f"n_{measure}")

    def term(self, measure: Measure, condition: str, distance: int) -> Term:
        return cell_mean(*self.parts(measure, condition, distance))

    def only(self, problems: Sequence[int]) -> "Panel":
        places = np.searchsorted(self.problems, problems)
        sums = {name: values[:, :, places] for name, values in self.sums.items()}
        return Panel(self.conditions, self.distances, list(problems), sums)


def panel_of(observations: Sequence[Seen], conditions: Sequence[str]) -> Panel:
    kind = type(observations[0])
    frame = pd.DataFrame(observations, columns=list(kind._fields))
    distances, at_distance = np.unique(frame["distance"].to_numpy(int), return_inverse=True)
    problems, at_problem = np.unique(frame["problem"].to_numpy(int), return_inverse=True)
    at_condition = pd.Index(conditions).get_indexer(pd.Index(frame["condition"]))
    shape = (len(conditions), len(distances), len(problems))
    cell = np.ravel_multi_index((at_condition, at_distance, at_problem), shape)

    def summed(column: NDArray[Any]) -> Floats:
        return np.bincount(cell, column, math.prod(shape)).astype(float).reshape(shape)

    names = [name for name, default in kind._field_defaults.items() if isinstance(default, float)]
    measures = {name: frame[name].to_numpy(float) for name in names if frame[name].notna().any()}
    if "log_odds" in measures:
        measures["preference"] = expit(measures["log_odds"])
    sums: dict[str, Floats] = {name: summed((frame["outcome"] == name).to_numpy(float)) for name in OUTCOMES}
    for name, column in measures.items():
        sums |= {name: summed(np.nan_to_num(column)), f"n_{name}": summed(np.isfinite(column).astype(float))}
    return Panel(list(conditions), distances.tolist(), problems.tolist(), sums)
