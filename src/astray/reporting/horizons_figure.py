"""The figure of all horizons together, which the page and the export both show."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.findings import Finding, Reach
from astray.reporting import colours
from astray.reporting.content import findings_by_row, listed
from astray.reporting.figures import (
    FITTED_TO_THE_SEARCH,
    draw_success,
    draw_success_levels,
    horizon_mark,
    is_fitted_to_part,
    lay_out_success,
)
from astray.reporting.plotting import COLUMN_WIDTH, draw_estimate, label_rows, log_distances, new_figure
from astray.reporting.wording import kind_in_brief
from astray.stats.estimates import ALPHA
from astray.stats.horizons import AFTER_STOPPING

_HORIZONS_CAPTION = (
    "Success with no cue and its fitted curve, and each horizon with its {}. "
    "A larger point has more problems. "
    "The horizon is where a curve crosses the dashed line, halfway between chance (dotted) and always right. "
    "An arrowhead marks a bound, and a hollow mark is off task or unclear."
)

HorizonRows = dict[str, tuple[Finding, Reach]]
"""These are the results that have a horizon, by the name of their row. Their order decides their colours."""


def horizon_rows(findings: Sequence[Finding]) -> HorizonRows:
    rows = findings_by_row([one for one in findings if one.reach])
    return {name: (one, one.reach) for name, [one, *_] in rows.items() if one.reach}


def horizon_interval_in_words(measured: HorizonRows) -> str:
    """Name the horizons' interval by its level, which is higher after a search than after a sweep."""
    searched = [name for name, (one, _) in measured.items() if one.arm.design.adaptive]
    swept = [name for name in measured if name not in searched]
    if 0 < len(searched) < len(swept):
        return f"{1 - ALPHA:.0%} interval ({AFTER_STOPPING:.0%} for {listed(searched)})"
    if searched and swept:
        return f"{AFTER_STOPPING:.0%} interval ({1 - ALPHA:.0%} for {listed(swept)})"
    return f"{AFTER_STOPPING if searched else 1 - ALPHA:.0%} interval"


def horizons_caption(measured: HorizonRows) -> str:
    caption = _HORIZONS_CAPTION.format(horizon_interval_in_words(measured))
    if any(is_fitted_to_part(one) for one, _ in measured.values()):
        return f"{caption} {FITTED_TO_THE_SEARCH}"
    return caption


def horizons_figure(measured: HorizonRows, width: float) -> Figure:
    names = [
        textwrap.fill(name + kind_in_brief(one), int(4 * width) + 8) for name, (one, _) in measured.items()
    ]
    height = len(names) * (0.12 + 0.13 * max(name.count("\n") + 1 for name in names))
    if width == COLUMN_WIDTH:
        figure = new_figure(width, 2.5 + height)
        grid = figure.add_gridspec(2, 1, height_ratios=(2, 0.5 + height))
        curves, marks = (figure.add_subfigure(grid[row]).add_subplot() for row in range(2))
    else:
        figure = new_figure(width, max(0.36 * width, 0.6 + height))
        curves, marks = figure.subplots(1, 2, width_ratios=(3, 2))
    horizons = [reach.horizon for _, reach in measured.values()]
    same_chance = len({horizon.panel.guess for horizon in horizons}) == 1
    if same_chance:
        draw_success_levels(curves, horizons[0].panel, colours.GUIDE)
    styles = colours.model_styles(list(measured))
    for row, (name, (_, reach)) in enumerate(measured.items()):
        colour, marker = styles[name]
        draw_success(curves, reach, colour, marker, among_others=True)
        _draw_horizon(marks, row, reach, colour, marker)
        if not same_chance:
            draw_success_levels(curves, reach.horizon.panel, colour)
    lay_out_success(curves, 1, max(finding.panel.distances[-1] for finding, _ in measured.values()))
    log_distances(marks, 1, max(2, *(one.fitted.high or one.farthest for one in horizons)))
    marks.set_xlabel("Horizon (steps)")
    label_rows(marks, names)
    return figure


def _draw_horizon(axes: Axes, row: int, reach: Reach, colour: str, marker: str) -> None:
    mark = horizon_mark(reach)
    if mark and not reach.horizon.off_task:
        shape = marker if mark.shape == "o" else mark.shape
        draw_estimate(
            axes,
            row,
            mark.place,
            mark.ends,
            colour,
            shape,
            hollow=not mark.is_sound,
            sideways=True,
            markersize=4,
        )
    else:
        axes.plot(1, row, marker, color=colour, markerfacecolor="white", markersize=3.5)
        words = "off task" if reach.horizon.off_task else "no clear horizon"
        axes.annotate(words, (1, row), (6, 0), textcoords="offset points", color=colours.GREY, va="center")
