"""One arm's observations, summed into a panel, and the panel's cells with their rates."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from astray.observations import CALL_KINDS, LOST, NO_REPLY, OUTCOMES, WHOLE, CallKind, Observation, Outcome
from astray.stats.estimates import Estimate, Floats, Term, cell_mean, estimate, proportion
from astray.task.heuristics import TOGETHER

Measure = str
"""This is `success`, `ratio`, `picks_at_fork`, `lost`, `preference`, or the name of an observation's measure."""
LossCause = Literal["lost-replies", "token-limit"]
"""This is what took most of the replies that were lost."""
ON_TASK = 0.25
"""The fork must hold at least this share of the picks, and of the probability."""


@dataclass(frozen=True)
class Panel:
    """These are one arm's observations, summed for each condition, distance and problem."""

    conditions: list[str]
    distances: list[int]
    """These are in ascending order."""
    problems: list[int]
    sums: dict[str, Floats]
    """Each array is over condition, distance and problem.

    An outcome and a kind of first call have a count, and a measure a total and a count.
    """
    guess: float = 0.5
    """This is how often a guess among the fork's premises is right."""
    lost_as: float | None = None
    """A lost reply counts as right this often in `success` and `ratio`. By default it is left out of both."""

    @property
    def halfway(self) -> float:
        """Return the success that marks the horizon."""
        return (1 + self.guess) / 2

    def has(self, measure: Measure) -> bool:
        return measure in self.sums

    @property
    def scored(self) -> bool:
        return self.has("preference")

    @property
    def leaning(self) -> Measure:
        """Return the best measure of leaning toward distractors that the protocol gives."""
        return "preference" if self.scored else "ratio"

    @property
    def measure(self) -> Measure:
        """Return what a cue's effect is measured in. Among plain distractors, that is the cued one's share."""
        return next(filter(self.has, ("cued_preference", "cued_share")), self.leaning)

    @property
    def lone_problems(self) -> int:
        """Count the problems that have trials under only one condition."""
        trials = np.sum([self.sums[name] for name in OUTCOMES], axis=(0, 2))
        return int(np.sum(np.count_nonzero(trials, axis=0) == 1))

    def column(self, name: str, condition: str, distance: int) -> Floats:
        if name not in self.sums:
            return np.zeros(len(self.problems))
        values: Floats = self.sums[name][self.conditions.index(condition), self.distances.index(distance)]
        return values

    def parts(self, measure: Measure, condition: str, distance: int) -> tuple[Floats, Floats]:
        """Return what each problem adds to the measure's numerator, and to its denominator."""

        def total(*names: str) -> Floats:
            first, *others = (self.column(name, condition, distance) for name in names)
            return sum(others, first.copy())

        if measure in ("success", "ratio"):
            right, wrong = total("right"), total("distractor")
            if self.lost_as is not None:
                lost = total(*LOST)
                right, wrong = right + self.lost_as * lost, wrong + (1 - self.lost_as) * lost
            if measure == "ratio":
                return wrong, right + wrong
            away = total("other")  # Leaving the fork is the model's own failure, and no better than a guess.
            return right + self.guess * away, right + wrong + away
        if measure == "picks_at_fork":
            return total("distractor", "right"), total(*(name for name in OUTCOMES if name not in NO_REPLY))
        if measure == "lost":
            return total(*LOST), total(*OUTCOMES)
        return total(measure), total(f"n_{measure}")

    def term(self, measure: Measure, condition: str, distance: int) -> Term:
        return cell_mean(*self.parts(measure, condition, distance))

    def calls(self, condition: str, distance: int) -> dict[CallKind, int]:
        """Count the first calls of each kind. The table is empty if there are none."""
        if not self.has("call:right"):
            return {}
        counts = {kind: int(self.column(f"call:{kind}", condition, distance).sum()) for kind in CALL_KINDS}
        return counts if any(counts.values()) else {}

    def share_at_fork(self, condition: str, distance: int) -> float | None:
        """Return the fork's share of the picks or of the probability, whichever is less.

        With tools, every call of a real tool is on task, since a jump ahead is a finding of its own.
        """
        if calls := self.calls(condition, distance):
            astray = (calls["malformed"] + calls["no_call"]) / sum(calls.values())
            return 1 - max(astray, self.term("outside", condition, distance).value if self.scored else 0)
        shares = [self.term(measure, condition, distance) for measure in ("picks_at_fork", "at_fork")]
        return min((share.value for share in shares if share.n), default=None)

    def off_task(self, condition: str, distance: int) -> bool:
        return (share := self.share_at_fork(condition, distance)) is not None and share < ON_TASK

    def on_task(self, conditions: Sequence[str], join: Callable[[list[float]], float]) -> dict[int, float]:
        """For each distance from 2, return the conditions' shares at the fork, joined into one."""
        shares = {d: [self.share_at_fork(name, d) for name in conditions] for d in self.distances if d != 1}
        return {d: join([one for one in each if one is not None] or [1]) for d, each in shares.items()}

    @staticmethod
    def judged(on_task: Mapping[int, float]) -> list[int]:
        """Return the distances at which the fork holds enough for a verdict."""
        return [distance for distance, share in on_task.items() if share >= ON_TASK]

    def count(self, outcomes: Sequence[Outcome], condition: str, distances: Sequence[int]) -> int:
        """Count the trials of a condition that had one of these outcomes, at these distances."""
        return int(sum(self.column(name, condition, one).sum() for name in outcomes for one in distances))

    def with_lost_as_guesses(self) -> "Panel":
        return replace(self, lost_as=self.guess)

    def with_lost_as_right(self) -> "Panel":
        return replace(self, lost_as=1)

    def why_lost(self, conditions: Sequence[str]) -> LossCause:
        """Return whether the token limit, or something else, took most of the replies that these conditions lost."""
        cut_off = sum(self.count(["truncated"], name, self.distances) for name in conditions)
        lost = sum(self.count(LOST, name, self.distances) for name in conditions)
        return "token-limit" if 2 * cut_off > lost else "lost-replies"

    def trimmed(self) -> "Panel":
        """Return the panel without the distances at which nothing was asked."""
        asked = np.flatnonzero(np.sum([self.sums[name].sum(axis=(0, 2)) for name in OUTCOMES], axis=0))
        sums = {name: values[:, asked] for name, values in self.sums.items()}
        return replace(self, distances=[self.distances[place] for place in asked], sums=sums)

    def only(self, problems: Sequence[int]) -> "Panel":
        places = np.searchsorted(self.problems, problems)
        sums = {name: values[:, :, places] for name, values in self.sums.items()}
        return replace(self, problems=list(problems), sums=sums)


class FirstBranch(NamedTuple):
    """This treats a thought as a pick at its fork, so that its pulls and verdicts are worked out as for picks."""

    problem: int
    condition: str
    distance: int
    outcome: Outcome
    """This is `failed` where no branch could be read, which leaves the trial out of every share."""
    backtracked: float = math.nan
    backward: float = math.nan
    tokens: float = math.nan


Pick = Observation | FirstBranch
"""This is anything that a panel sums."""


def cell_of(condition: str, conditions: Sequence[str]) -> str:
    """Return which of a panel's conditions a trial counts under. All combinations of cues share one."""
    return condition if condition in conditions else TOGETHER


def panel_of(observations: Sequence[Pick], conditions: Sequence[str], guess: float = 0.5) -> Panel:
    kind = type(observations[0])

    def column(name: str) -> Iterator[Any]:
        return map(itemgetter(kind._fields.index(name)), observations)

    places = {name: conditions.index(cell_of(name, conditions)) for name in set(column("condition"))}
    at_condition = np.fromiter(map(places.__getitem__, column("condition")), int)
    at_outcome = np.fromiter(map(OUTCOMES.index, column("outcome")), int)
    distances, at_distance = np.unique(np.fromiter(column("distance"), int), return_inverse=True)
    problems, at_problem = np.unique(np.fromiter(column("problem"), int), return_inverse=True)
    shape = (len(conditions), len(distances), len(problems))
    cell = np.ravel_multi_index((at_condition, at_distance, at_problem), shape)

    def summed(values: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(cell, values, math.prod(shape)), float).reshape(shape)

    names = [name for name, default in kind._field_defaults.items() if isinstance(default, float)]
    measures = {name: np.fromiter(column(name), float) for name in names}
    measures = {name: values for name, values in measures.items() if not np.isnan(values).all()}
    if "log_odds" in measures:
        measures["preference"] = expit(measures["log_odds"])
    sums: dict[str, Floats] = {name: summed(at_outcome == place) for place, name in enumerate(OUTCOMES)}
    for name, values in measures.items():
        sums |= {name: summed(np.nan_to_num(values)), f"n_{name}": summed(np.isfinite(values))}
    if "call" in kind._fields and any(column("call")):
        calls = np.array(list(column("call")), object)
        sums |= {f"call:{name}": summed(calls == name) for name in CALL_KINDS}
    return Panel(list(conditions), distances.tolist(), problems.tolist(), sums, guess)


_MEANS = ("preference", "at_fork", "outside", "cued_preference")
RATES = ("mentioned", "accuracy", "minimal", "came_back", "invented", "slipped")
"""These are the measures of whole solutions."""
COUNTS = ("wasted_calls", "wrong_depth", "detour_tokens", "tokens")
EPISODE_RATES = ("out_of_turns", "took_both", "gave_up")
"""An episode has these means and shares too."""


@dataclass(frozen=True)
class Cell:
    """This is what was seen under one condition at one distance."""

    condition: str
    distance: int
    counts: dict[Outcome, int]
    measures: dict[Measure, Estimate | None]
    off_task: bool
    calls: dict[CallKind, int]

    @property
    def n(self) -> int:
        return sum(self.counts.values())

    @property
    def lost(self) -> int:
        """Count the trials that gave no pick."""
        return sum(self.counts[outcome] for outcome in LOST)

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
    shares = ["ratio", *filter(panel.has, ("cued_share", *RATES, *EPISODE_RATES))]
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
        }
        | {
            name: estimate(panel.term(name, condition, distance), (0, math.inf))
            for name in filter(panel.has, COUNTS)
        },
        off_task=panel.off_task(condition, distance),
        calls=panel.calls(condition, distance),
    )
