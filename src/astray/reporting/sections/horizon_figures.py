"""The figures of the horizon, and of each cue's pull."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from astray.analysis.findings import Finding
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import short, title_of
from astray.reporting.plotting import DISTANCE, add_legend, at_least_to, draw_curves, new_figure
from astray.reporting.sections.horizon_words import headline
from astray.stats.estimates import Estimate, proportion
from astray.stats.horizons import Horizon
from astray.stats.verdicts import LOG_ODDS_MARGIN, MARGIN
from astray.task.heuristics import BASE

MOST_POINTS = 12
_SUCCESS = (
    "Success with no cue, with 95% intervals and the fitted curve. A reply that leaves the fork counts as a guess, "
    "and a hollow point is off task. The dotted line is chance, and the horizon is where the curve crosses the dashed "
    f"one. Where there are over {MOST_POINTS} distances, neighbours share a point."
)
_PULL = (
    "Pull is half the difference in wrong turns between the cue on the distractor and the cue on the right premise, "
    "positive in the cue's direction. Bars are 95% intervals, widened after an early stop."
)


def pictures(finding: Finding) -> list[Picture]:
    made = (
        [Picture("success", _SUCCESS, partial(_success, finding, finding.horizon))] if finding.horizon else []
    )
    pulled = any(any(trend.ends()) for trend in finding.trends)
    return made + [Picture("pull", _PULL, partial(_pulls, finding))] * pulled


class Mark(NamedTuple):
    """How a horizon is drawn as one point on a rising axis."""

    place: float
    span: tuple[float, float]
    shape: str
    sound: bool


def mark_of(horizon: Horizon) -> Mark | None:
    value, low, high = horizon.fitted
    if not (place := value or low or high):
        return None
    span = (low or horizon.panel.distances[0], high or horizon.farthest) if value else (place, place)
    shape = ">" if (horizon.limited_by == "token-limit") or not (value or high) else "o" if value else "<"
    return Mark(place, span, shape, horizon.clear and not horizon.off_task)


def neighbours(distances: list[int], most: int) -> list[list[int]]:
    """The distances in at most so many groups, of equal width on a logarithmic scale."""
    if len(distances) <= most:
        return [[distance] for distance in distances]
    places = np.digitize(distances, np.geomspace(distances[0], distances[-1] + 1, most + 1)[1:])
    return [np.array(distances)[places == place].tolist() for place in np.unique(places)]


class Point(NamedTuple):
    distance: float
    share: Estimate
    off_task: bool


def points_of(horizon: Horizon) -> Iterator[Point]:
    """Success with no cue, at each distance or group of neighbours."""
    panel = horizon.panel
    for group in neighbours(panel.distances, MOST_POINTS):
        parts = np.array([panel.parts("success", BASE, distance) for distance in group])
        if share := proportion(*parts.sum(0)):
            place = float(np.exp(np.average(np.log(group), weights=parts[:, 1].sum(1))))
            yield Point(place, share, all(panel.off_task(BASE, distance) for distance in group))


def log_distances(axes: Axes, low: float, high: float) -> None:
    """A logarithmic horizontal axis with plain numbers."""
    every = range(1, 9) if high <= 8 else (1, 2, 3, 5, 10, 20, 50) if high <= 50 else (1, 3, 10, 30, 100, 300)
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(
        ticks := [one for one in every if low / 1.15 <= one <= high * 1.15], list(map(str, ticks))
    )
    axes.set_xlim(low / 1.15, high * 1.15)


def _success(finding: Finding, horizon: Horizon) -> Figure:
    figure, panel, scored = new_figure(10, 4.4), horizon.panel, any(horizon.contrasts.values())
    axes = figure.add_subplot(1, 1 + scored, 1, ylim=(0, 1.03), ylabel="Success at the fork")
    for place, share, off_task in points_of(horizon):
        axes.vlines(place, share.low, share.high, color=colours.GREY, alpha=0.55)
        axes.plot(place, share.value, "o", color=colours.GREY, markerfacecolor="white" if off_task else None)
    value, low, high = horizon.fitted
    if horizon.has_curve:
        line = np.geomspace(panel.distances[0], horizon.farthest, 100)
        axes.plot(line, horizon.curve.success(line), color=colours.BLUE, label="fitted curve")
        if value and horizon.clear:
            span = low or panel.distances[0], high or horizon.farthest
            axes.axvspan(*span, color="#E3EEFA", zorder=-1, label="the horizon's interval")
        add_legend(figure, axes)
    for level, style in ((panel.guess, ":"), (panel.halfway, "--")):
        axes.axhline(level, color=colours.GUIDE, linestyle=style, linewidth=1, zorder=0)
    log_distances(axes, panel.distances[0], horizon.farthest)
    axes.invert_xaxis()
    axes.set_xlabel(DISTANCE)
    title = f"{short(finding.model)}, n = {len(panel.problems)}\nHorizon: {headline(finding)}"
    # Wrapping measures text between dollar signs as mathematics, whatever `parse_math` says.
    axes.set_title(title.replace("$", r"\$"), fontsize=11, wrap=True)
    axes.spines[["top", "right"]].set_visible(False)
    if scored:
        right = figure.add_subplot(1, 2, 2, ylabel="Log-odds toward the right branch")
        draw_curves(
            right, {BASE: horizon.contrasts}, title="How far the question alone moves the choice", level=0
        )
        at_least_to(right, LOG_ODDS_MARGIN * 2)
    return figure


def _pulls(finding: Finding) -> Figure:
    figure = new_figure(10, 4)
    axes = figure.add_subplot(ylabel="Pull, in the cue's direction")
    pulls = {trend.condition: trend.pull.by_distance for trend in finding.trends if trend.pull}
    draw_curves(axes, pulls, title=title_of(finding), level=0)
    at_least_to(axes, MARGIN * 2)
    add_legend(figure, axes)
    return figure
