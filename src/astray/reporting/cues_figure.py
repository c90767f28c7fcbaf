"""The export's figure of the cues. It has a panel for each cue, and in it each model's pull far from the goal."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from astray.reporting import colours
from astray.reporting.content import MISSING
from astray.reporting.far_pulls import FarPull, Footnotes, far_pulls, footnotes_of, pulls_in_words
from astray.reporting.horizons_figure import HorizonRows
from astray.reporting.plotting import COLUMN_WIDTH, draw_estimate, new_figure

_MOST_ACROSS = 4
_NAME_WIDTH, _LEGEND_WIDTH = 28, 42
"""A model's name is wrapped at so many characters beside the panels, and in a legend."""
_TITLE_WIDTH = 14
_LINE, _AROUND_A_PANEL = 0.135, 0.42
"""These are the heights, in inches, of a line of text, and of a panel's title and ticks together."""

_Styles = Mapping[str, tuple[str, str]]


class _Band(NamedTuple):
    """This is a row of panels, which have the same models."""

    models: list[str]
    panels: dict[str, list[FarPull]]


def cues_caption(measured: HorizonRows) -> str:
    pulls = far_pulls(measured)
    opening = "The pull of each cue far from the goal. Right of the dotted line, a model goes the cue's way."
    return f"{opening} {pulls_in_words(pulls)} {footnotes_of(pulls)}".rstrip()


def cues_figure(measured: HorizonRows, width: float) -> Figure:
    """Draw the panels side by side with the models' names, or in a column one above another with a legend."""
    pulls, styles = far_pulls(measured), colours.model_styles(list(measured))
    is_narrow = width == COLUMN_WIDTH
    bands = _bands(pulls, 1 if is_narrow else _MOST_ACROSS)
    names = {
        one.model: textwrap.fill(one.model, _LEGEND_WIDTH if is_narrow else _NAME_WIDTH) for one in pulls
    }
    lines = {model: name.count("\n") + 1 for model, name in names.items()}
    rows = [{model: 1 if is_narrow else lines[model] + 0.4 for model in band.models} for band in bands]
    heights = [_LINE * (sum(own.values()) + 0.2) for own in rows]
    legend_height = 0.15 + _LINE * (sum(lines.values()) + 0.3 * len(lines)) if is_narrow else 0
    figure = new_figure(width, sum(heights) + _AROUND_A_PANEL * len(bands) + 0.25 + legend_height)
    grid = figure.add_gridspec(len(bands), max(len(band.panels) for band in bands), height_ratios=heights)
    footnotes, limits = footnotes_of(pulls), _limits(pulls)
    for row, band in enumerate(bands):
        for column, (title, own) in enumerate(band.panels.items()):
            axes = figure.add_subplot(grid[row, column], xlim=limits)
            axes.set_title(
                textwrap.fill(title, _LEGEND_WIDTH if is_narrow else _TITLE_WIDTH), parse_math=False
            )
            places = _lay_out_rows(axes, rows[row], names)
            axes.tick_params(left=False, labelleft=column == 0 and not is_narrow)
            _draw_panel(axes, places, own, styles, footnotes)
            if row == len(bands) - 1:
                axes.set_xlabel("Pull")
    if is_narrow:
        _add_legend(figure, names, styles)
    return figure


def _bands(pulls: Sequence[FarPull], across: int) -> list[_Band]:
    """Return the rows of panels: first those of the answers, and then those of the thinking."""
    bands, models = [], dict.fromkeys(one.model for one in pulls)
    for in_thinking in (False, True):
        panels: dict[str, list[FarPull]] = {}
        for one in pulls:
            if one.in_thinking == in_thinking:
                panels.setdefault(f"{one.cue}, in thinking" if in_thinking else one.cue, []).append(one)
        titled = list(panels.items())
        for start in range(0, len(titled), across):
            shown = dict(titled[start : start + across])
            asked = {one.model for own in shown.values() for one in own}
            bands.append(_Band([model for model in models if model in asked], shown))
    return bands


def _lay_out_rows(axes: Axes, heights: Mapping[str, float], names: Mapping[str, str]) -> dict[str, float]:
    """Give each model a row of its own height, so that one long name does not stretch all. Return their middles."""
    ends = accumulate(heights.values())
    places = {model: end - heights[model] / 2 for model, end in zip(heights, ends, strict=True)}
    axes.set_yticks(list(places.values()), [names[model] for model in places], parse_math=False)
    axes.set_ylim(sum(heights.values()) + 0.1, -0.1)
    return places


def _limits(pulls: Sequence[FarPull]) -> tuple[float, float]:
    """Return one range for all panels. It goes up to the largest possible pull, so that noise looks small."""
    ends = [end for one in pulls if one.estimate for end in one.estimate.ends]
    return min(-0.1, *ends) - 0.04, max(0.5, *ends) + 0.04


def _draw_panel(
    axes: Axes, places: Mapping[str, float], pulls: Sequence[FarPull], styles: _Styles, footnotes: Footnotes
) -> None:
    """Draw each pull in its model's row, and write its distance and its signs to the right."""
    axes.axvline(0, color=colours.GUIDE, linestyle=":", linewidth=1, zorder=0)
    axes.grid(axis="y", color=colours.GUIDE, alpha=0.25, linewidth=0.5)
    axes.set_axisbelow(True)
    axes.xaxis.set_major_formatter("{x:g}")
    for pull in pulls:
        row, found = places[pull.model], pull.estimate
        if found:
            draw_estimate(
                axes, row, found.value, found.ends, *styles[pull.model], sideways=True, markersize=4
            )
        words = (f"at {pull.distance}" if found else MISSING) + footnotes.marks(pull)
        weight = "bold" if pull.is_shortcut else "normal"
        axes.text(
            1.01, row, words, transform=axes.get_yaxis_transform(), va="center", size=7.5, weight=weight
        )


def _add_legend(figure: Figure, names: Mapping[str, str], styles: _Styles) -> None:
    handles = [Line2D([], [], color=styles[one][0], marker=styles[one][1], markersize=4) for one in names]
    legend = figure.legend(handles, names.values(), loc="outside lower left", frameon=False, labelspacing=0.3)
    for label in legend.get_texts():
        label.set_parse_math(False)
