"""The figures of the horizon, and of each cue's pull."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from astray.analysis.cues import Cue
from astray.analysis.findings import Finding
from astray.analysis.points import MOST_POINTS
from astray.analysis.reach import Reach
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import title_of
from astray.reporting.plotting import DISTANCE, add_legend, at_least_to, draw_curves, new_figure
from astray.reporting.sections.horizon_words import headline
from astray.stats.verdicts import LOG_ODDS_MARGIN, MARGIN
from astray.task.heuristics import BASE

_SUCCESS = (
    "Success with no cue, with 95% intervals and the fitted curve. A pick away from the fork counts as a guess, "
    "a lost reply is left out, and a hollow point is off task. The dotted line is chance, and the horizon is where "
    f"the curve crosses the dashed one. Where there are over {MOST_POINTS} distances, neighbours share a point."
)
FITTED_TO_THE_SEARCH = (
    "Points include the trials with no cue from the tests of the cues. "
    "A curve is fitted only to those of the search."
)
_PULL = (
    "Pull is half the difference in wrong turns between the cue on the distractor and the cue on the right premise, "
    "positive in the cue's direction. Bars are 95% intervals, widened after an early stop."
)


def pictures(finding: Finding) -> list[Picture]:
    made = []
    if finding.reach:
        caption = f"{_SUCCESS} {FITTED_TO_THE_SEARCH}" if is_fitted_to_part(finding) else _SUCCESS
        made.append(Picture("success", caption, partial(_success, finding, finding.reach)))
    if pulled := [cue for cue in finding.cues if any(cue.trend.ends()) and cue.verdict != "not-testable"]:
        made.append(Picture("pull", _PULL, partial(_pulls, finding, pulled)))
    return made


def is_fitted_to_part(finding: Finding) -> bool:
    return finding.horizon is not None and len(finding.horizon.panel.problems) < finding.problems


class Mark(NamedTuple):
    """How a horizon is drawn as one point on a rising axis."""

    place: float
    span: tuple[float, float]
    shape: str
    sound: bool


def mark_of(reach: Reach) -> Mark | None:
    horizon = reach.horizon
    value, low, high = horizon.fitted
    if not (place := value or low or high):
        return None
    if value:
        span = low or horizon.panel.distances[0], high or horizon.farthest
        return Mark(place, span, "o", reach.is_sound)
    return Mark(place, (place, place), ">" if low else "<", reach.is_sound)


def log_distances(axes: Axes, low: float, high: float) -> None:
    """A logarithmic horizontal axis with plain numbers."""
    every = range(1, 9) if high <= 8 else (1, 2, 3, 5, 10, 20, 50) if high <= 50 else (1, 3, 10, 30, 100, 300)
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(
        ticks := [one for one in every if low / 1.15 <= one <= high * 1.15], list(map(str, ticks))
    )
    axes.set_xlim(low / 1.15, high * 1.15)


def _success(finding: Finding, reach: Reach) -> Figure:
    horizon = reach.horizon
    figure, panel, scored = new_figure(10, 4.4), horizon.panel, any(horizon.contrasts.values())
    axes = figure.add_subplot(1, 1 + scored, 1, ylim=(0, 1.03), ylabel="Success at the fork")
    for point in reach.points:
        if share := point.success:
            axes.vlines(point.place, share.low, share.high, color=colours.GREY, alpha=0.55)
            face = "white" if point.off_task else None
            axes.plot(point.place, share.value, "o", color=colours.GREY, markerfacecolor=face)
    _, low, high = horizon.fitted
    lost = {point.place: point.lost.value for point in reach.points if point.lost and point.lost.value}
    if lost:
        axes.plot(
            list(lost), list(lost.values()), "x", color=colours.VERMILION, label="share of replies lost"
        )
    if horizon.limited_by and low:
        axes.axvline(low, color=colours.BLUE, linewidth=1, label="the horizon's lower bound")
    if horizon.has_curve:
        line = np.geomspace(panel.distances[0], horizon.farthest, 100)
        axes.plot(line, horizon.curve.success(line), color=colours.BLUE, label="fitted curve")
        if reach.standing == "estimate":
            span = low or panel.distances[0], high or horizon.farthest
            axes.axvspan(*span, color="#E3EEFA", zorder=-1, label="the horizon's interval")
    if lost or horizon.has_curve:
        add_legend(figure, axes)
    for level, style in ((panel.guess, ":"), (panel.halfway, "--")):
        axes.axhline(level, color=colours.GUIDE, linestyle=style, linewidth=1, zorder=0)
    log_distances(axes, panel.distances[0], finding.panel.distances[-1])
    axes.invert_xaxis()
    axes.set_xlabel(DISTANCE)
    fitted = f" ({len(panel.problems)} in the search)" if is_fitted_to_part(finding) else ""
    title = f"{title_of(finding)}{fitted}\nHorizon: {headline(reach)}"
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


def _pulls(finding: Finding, cues: list[Cue]) -> Figure:
    figure = new_figure(10, 4)
    axes = figure.add_subplot(ylabel="Pull, in the cue's direction")
    sizes = [str(cues[0].trend.problems)]
    if len({cue.trend.problems for cue in cues}) > 1:
        sizes = [f"{cue.trend.problems} for {cue.name}" for cue in cues]
    pulls = {cue.name: cue.trend.basis.by_distance for cue in cues}
    draw_curves(axes, pulls, title=title_of(finding, ", ".join(sizes)), level=0)
    at_least_to(axes, MARGIN * 2)
    add_legend(figure, axes)
    return figure
