"""Success with no cue by distance, as figures and tables both show it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from astray.observations import OUTCOMES
from astray.stats.estimates import Estimate, proportion
from astray.stats.panel import Measure, Panel
from astray.task.heuristics import BASE

MOST_POINTS = 12


class SuccessPoint(NamedTuple):
    """This is success with no cue at about one distance, as figures and tables both show it."""

    distances: list[int]
    """There is one distance, or several neighbours where a search asked many."""
    place: float
    """This is their geometric mean, weighted by their trials."""
    n: int
    success: Estimate | None
    picks_at_fork: Estimate | None
    lost: Estimate | None
    """This is the share of its trials that gave no pick."""
    off_task: bool


def success_points(panel: Panel) -> list[SuccessPoint]:
    """Return the points of all trials with no cue, the nearest distance first."""
    trials = {distance: panel.count(OUTCOMES, BASE, [distance]) for distance in panel.distances}

    def share(measure: Measure, group: Sequence[int]) -> Estimate | None:
        return proportion(*np.sum([panel.parts(measure, BASE, distance) for distance in group], axis=0))

    return [
        SuccessPoint(
            group,
            place=float(np.exp(np.average(np.log(group), weights=[trials[one] for one in group]))),
            n=sum(trials[one] for one in group),
            success=share("success", group),
            picks_at_fork=share("picks_at_fork", group),
            lost=share("lost", group),
            off_task=all(panel.off_task(BASE, distance) for distance in group),
        )
        for group in group_neighbours([distance for distance, count in trials.items() if count], MOST_POINTS)
    ]


def group_neighbours(distances: list[int], most: int) -> list[list[int]]:
    """Return the distances in at most so many groups, of equal width on a logarithmic scale."""
    if len(distances) <= most:
        return [[distance] for distance in distances]
    places = np.digitize(distances, np.geomspace(distances[0], distances[-1] + 1, most + 1)[1:])
    return [np.array(distances)[places == place].tolist() for place in np.unique(places)]
