"""The figures of the horizon, and of each cue's pull."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.cues import CueFinding
from astray.analysis.findings import Finding
from astray.analysis.points import MOST_POINTS
from astray.analysis.reach import Reach
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import title_of
from astray.reporting.plotting import (
    DISTANCE_LABEL,
    add_legend,
    draw_curves,
    draw_estimate,
    log_distances,
    new_figure,
    widen_around_zero,
)
from astray.reporting.sections.horizon_words import horizon_headline
from astray.stats.levels import MARGIN
from astray.stats.panel import Panel
from astray.stats.verdicts import LOG_ODDS_MARGIN
from astray.task.heuristics import BASE

_SUCCESS_CAPTION = (
    "Success with no cue, with 95% intervals and the fitted curve. A pick away from the fork counts as a guess, "
    "a lost reply is left out, and a hollow point is off task. The dotted line is chance, and the horizon is where "
    f"the curve crosses the dashed one. Where there are over {MOST_POINTS} distances, neighbours share a point."
)
FITTED_TO_THE_SEARCH = (
    "Points include the trials with no cue from the tests of the cues. "
    "A curve is fitted only to those of the search."
)
_PULL_CAPTION = (
    "Pull is half the difference in wrong turns between the cue on the distractor and the cue on the right premise, "
    "positive in the cue's direction. Bars are 95% intervals, widened after an early stop."
)


def horizon_pictures(finding: Finding) -> list[Picture]:
    pictures = []
    if finding.reach:
        caption = (
            f"{_SUCCESS_CAPTION} {FITTED_TO_THE_SEARCH}" if is_fitted_to_part(finding) else _SUCCESS_CAPTION
        )
        pictures.append(Picture("success", caption, partial(_success_figure, finding, finding.reach)))
    if pulled := [cue for cue in finding.cues if any(cue.trend.ends()) and cue.verdict != "not-testable"]:
        pictures.append(Picture("pull", _PULL_CAPTION, partial(_pull_figure, finding, pulled)))
    return pictures


def is_fitted_to_part(finding: Finding) -> bool:
    """Say whether the horizon rests on only some of the problems, as after a search with tests of cues."""
    return finding.horizon is not None and len(finding.horizon.panel.problems) < finding.problems


class HorizonMark(NamedTuple):
    """This is how a horizon is drawn as one point. An arrowhead stands for a bound."""

    place: float
    ends: tuple[float, float]
    shape: str
    is_sound: bool


def horizon_mark(reach: Reach) -> HorizonMark | None:
    horizon = reach.horizon
    value, low, high = horizon.fitted
    if not (place := value or low or high):
        return None
    if value:
        ends = low or horizon.panel.distances[0], high or horizon.farthest
        return HorizonMark(place, ends, "o", reach.is_sound)
    return HorizonMark(place, (place, place), ">" if low else "<", reach.is_sound)


def draw_success(
    axes: Axes, reach: Reach, colour: str, marker: str = "o", *, among_others: bool = False
) -> None:
    """Draw success with no cue at each distance, and its fitted curve.

    Among other curves, bars would hide each other, so there a point's size shows how many problems it has.
    """
    for point in reach.points:
        if share := point.success:
            ends, size = (share.low, share.high), 6.0
            if among_others:
                ends, size = (share.value, share.value), min(5, 1.5 + math.sqrt(share.n) / 2)
            draw_estimate(
                axes, point.place, share.value, ends, colour, marker, hollow=point.off_task, markersize=size
            )
    horizon = reach.horizon
    if horizon.has_curve:
        distances = np.geomspace(horizon.panel.distances[0], horizon.farthest, 100)
        axes.plot(distances, horizon.curve.success(distances), color=colour, label="fitted curve")


def draw_success_levels(axes: Axes, panel: Panel, colour: str) -> None:
    """Draw chance as a dotted line, and the success that marks the horizon as a dashed one."""
    axes.axhline(panel.guess, color=colour, linestyle=":", linewidth=1, zorder=0)
    axes.axhline(panel.halfway, color=colour, linestyle="--", linewidth=1, zorder=0)


def lay_out_success(axes: Axes, nearest: int, farthest: int) -> None:
    """Set up the axes of success by distance, with the nearest distance to the right."""
    log_distances(axes, nearest, farthest)
    axes.invert_xaxis()
    axes.set(xlabel=DISTANCE_LABEL, ylabel="Success at the fork", ylim=(0, 1.03))


def _success_figure(finding: Finding, reach: Reach) -> Figure:
    horizon = reach.horizon
    panel, has_contrasts = horizon.panel, any(horizon.contrasts.values())
    figure = new_figure(10, 4.4)
    axes = figure.add_subplot(1, 2 if has_contrasts else 1, 1)
    draw_success(axes, reach, colours.BLUE)
    _, low, high = horizon.fitted
    lost = {point.place: point.lost.value for point in reach.points if point.lost and point.lost.value}
    if lost:
        axes.plot(
            list(lost), list(lost.values()), "x", color=colours.VERMILION, label="share of replies lost"
        )
    if horizon.limited_by and low:
        axes.axvline(low, color=colours.BLUE, linewidth=1, label="the horizon's lower bound")
    if reach.standing == "estimate":
        ends = low or panel.distances[0], high or horizon.farthest
        axes.axvspan(*ends, color="#E3EEFA", zorder=-1, label="the horizon's interval")
    if lost or horizon.has_curve:
        add_legend(figure, axes)
    draw_success_levels(axes, panel, colours.GUIDE)
    lay_out_success(axes, panel.distances[0], finding.panel.distances[-1])
    fitted = f" ({len(panel.problems)} in the search)" if is_fitted_to_part(finding) else ""
    title = f"{title_of(finding)}{fitted}\nHorizon: {horizon_headline(reach)}"
    # Wrapping measures text between dollar signs as mathematics, whatever `parse_math` says.
    axes.set_title(title.replace("$", r"\$"), fontsize=11, wrap=True)
    if has_contrasts:
        right = figure.add_subplot(1, 2, 2, ylabel="Log-odds toward the right branch")
        draw_curves(
            right, {BASE: horizon.contrasts}, title="How far the question alone moves the choice", level=0
        )
        widen_around_zero(right, LOG_ODDS_MARGIN * 2)
    return figure


def _pull_figure(finding: Finding, cues: list[CueFinding]) -> Figure:
    figure = new_figure(10, 4)
    axes = figure.add_subplot(ylabel="Pull, in the cue's direction")
    sizes = [str(cues[0].trend.problems)]
    if len({cue.trend.problems for cue in cues}) > 1:
        sizes = [f"{cue.trend.problems} for {cue.name}" for cue in cues]
    pulls = {cue.name: cue.trend.basis.by_distance for cue in cues}
    draw_curves(axes, pulls, title=title_of(finding, ", ".join(sizes)), level=0)
    widen_around_zero(axes, MARGIN * 2)
    add_legend(figure, axes)
    return figure
