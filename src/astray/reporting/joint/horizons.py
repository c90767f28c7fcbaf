"""All horizons together, in a figure and a table."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.cues import Cue
from astray.analysis.findings import Finding
from astray.analysis.reach import Reach
from astray.analysis.summary import Summary
from astray.reporting import colours
from astray.reporting.content import MISSING, Picture, Section, Table, interval
from astray.reporting.joint.settings import joint_section
from astray.reporting.joint.sizes import COLUMN, in_both_sizes
from astray.reporting.names import rows_of
from astray.reporting.plotting import DISTANCE, label_rows, new_figure
from astray.reporting.sections import cue_words
from astray.reporting.sections.horizon_figures import (
    FITTED_TO_THE_SEARCH,
    is_fitted_to_part,
    log_distances,
    mark_of,
)
from astray.reporting.sections.horizon_words import among_others, flag
from astray.reporting.sections.ranking_words import ranking_of

_CAPTION = (
    "Success with no cue and its fitted curve, and each horizon with its interval. A larger point has more problems. "
    "The horizon is where a curve crosses the dashed line, halfway between chance (dotted) and always right. "
    "An arrowhead marks a bound, and a hollow mark is off task or unclear."
)

Rows = dict[str, tuple[Finding, Reach]]


def _measured(findings: Sequence[Finding]) -> Rows:
    rows = rows_of([one for one in findings if one.reach])
    return {name: (one, one.reach) for name, [one, *_] in rows.items() if one.reach}


def _caption(measured: Rows) -> str:
    if any(is_fitted_to_part(one) for one, _ in measured.values()):
        return f"{_CAPTION} {FITTED_TO_THE_SEARCH}"
    return _CAPTION


def pictures(findings: Sequence[Finding]) -> list[Picture]:
    """For the page, if there are several horizons."""
    if len(measured := _measured(findings)) < 2:
        return []
    return [Picture("horizons", _caption(measured), partial(_figure, measured, 10))]


def sections(summary: Summary) -> list[Section]:
    if not (measured := _measured(summary.findings)):
        return []
    own = [one for one, _ in measured.values()]
    drawn = in_both_sizes("figure-horizons", _caption(measured), partial(_figure, measured))
    return [
        joint_section("figure-horizons", own, pictures=drawn),
        joint_section("table-horizons", own, tables=[_table(measured, ranking_of(summary))]),
    ]


def _table(measured: Rows, ranking: str) -> Table:
    cues = [cue for one, _ in measured.values() for cue in one.cues]
    pulled = any(cue.trend.pull for cue in cues)
    header = ["Model", "Horizon"]
    if cues:
        header += ["Cue", "Pull, near", "Pull, far", "Verdict"] if pulled else ["Cue", "Verdict"]

    def cells(name: str, cue: Cue) -> list[str]:
        return [name, *(_pulls(cue) if pulled else []), cue_words.with_limits(cue)]

    rows = []
    for name, (finding, _) in measured.items():
        own = []
        for cue in finding.cues:
            own.append(cells(cue.name, cue))
            if cue.in_thinking:
                own.append(cells(f"{cue.name}, in thinking", cue.in_thinking))
        first, *rest = own or [[MISSING] * (len(header) - 2)]
        rows += [[name, among_others(finding), *first], *(["", "", *row] for row in rest)]

    notes = ["Horizons are in steps, and brackets hold intervals of 95% or more."]
    if pulled:
        notes.append("Each pull is given with its distance.")
    if not all(cue.trend.pull for cue in cues):
        notes.append("A cue without a pull marked only distractors.")
    return Table("Planning horizons", header, rows, " ".join([*notes, ranking]).rstrip())


def _pulls(cue: Cue) -> list[str]:
    found = cue.trend.pull.by_distance if cue.trend.pull else {}
    if not found or cue.verdict == "not-testable":
        return [MISSING, MISSING]
    return [f"{interval(found[at], signed=True)} at {at}" for at in (min(found), max(found))]


def _figure(measured: Rows, width: float) -> Figure:
    names = [textwrap.fill(name + flag(one), int(4 * width) + 8) for name, (one, _) in measured.items()]
    rows = len(names) * (0.12 + 0.13 * max(name.count("\n") + 1 for name in names))
    if width == COLUMN:
        figure = new_figure(width, 2.5 + rows)
        grid = figure.add_gridspec(2, 1, height_ratios=(2, 0.5 + rows))
        curves, marks = (figure.add_subfigure(grid[row]).add_subplot() for row in range(2))
    else:
        figure = new_figure(width, max(0.36 * width, 0.6 + rows))
        curves, marks = figure.subplots(1, 2, width_ratios=(3, 2))
    horizons = [reach.horizon for _, reach in measured.values()]
    for place, (_, reach) in enumerate(measured.values()):
        _draw(curves, marks, reach, place)
    alike = len({one.panel.guess for one in horizons}) == 1
    for place, horizon in enumerate(horizons[:1] if alike else horizons):
        colour = colours.GUIDE if alike else colours.SERIES[place % len(colours.SERIES)]
        for level, style in ((horizon.panel.guess, ":"), (horizon.panel.halfway, "--")):
            curves.axhline(level, color=colour, linestyle=style, linewidth=0.8, zorder=0)
    log_distances(curves, 1, max(one.panel.distances[-1] for one, _ in measured.values()))
    curves.set(xlabel=DISTANCE, ylabel="Success at the fork", ylim=(0, 1.03))
    curves.invert_xaxis()
    curves.spines[["top", "right"]].set_visible(False)
    log_distances(marks, 1, max(2, *(one.fitted.high or one.farthest for one in horizons)))
    marks.set_xlabel("Horizon (steps)")
    label_rows(marks, names)
    return figure


def _draw(curves: Axes, marks: Axes, reach: Reach, place: int) -> None:
    horizon = reach.horizon
    colour, shape = colours.SERIES[place % len(colours.SERIES)], "osDPXph"[place % 7]
    for point in reach.points:
        if share := point.success:
            face, size = "white" if point.off_task else colour, min(5, 1.5 + math.sqrt(share.n) / 2)
            curves.plot(point.place, share.value, shape, color=colour, markerfacecolor=face, ms=size)
    if horizon.has_curve:
        line = np.geomspace(horizon.panel.distances[0], horizon.farthest, 100)
        curves.plot(line, horizon.curve.success(line), color=colour)
    if not horizon.off_task and (mark := mark_of(reach)):
        marks.hlines(place, *mark.span, color=colour)
        face = colour if mark.sound else "white"
        marks.plot(
            mark.place,
            place,
            shape if mark.shape == "o" else mark.shape,
            color=colour,
            markerfacecolor=face,
            ms=4,
        )
    else:
        marks.plot(1, place, shape, color=colour, markerfacecolor="white", ms=3.5)
        words = "off task" if horizon.off_task else "no clear horizon"
        marks.annotate(words, (1, place), (6, 0), textcoords="offset points", color=colours.GREY, va="center")
