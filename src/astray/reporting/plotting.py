"""The look that all figures share, and the way from a figure to its PNG and PDF files."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox

from astray.reporting import colours
from astray.reporting.content import Picture, Section
from astray.stats.estimates import Estimate
from astray.task.heuristics import cue_of

Curves = Mapping[str, Mapping[int, Estimate | None]]
"""Each condition has an estimate at each distance."""

DISTANCE_LABEL = "Distance to the goal (steps left)"

# Markers carry the same information as colours.
_STYLES = {
    "base": (colours.GREY, "o"),
    "overlap": (colours.VERMILION, "s"),
    "position": (colours.BLUE, "^"),
    "negative": (colours.GREEN, "D"),
    "negation": (colours.GREEN, "d"),
    "placebo": (colours.ORANGE, "P"),
    "recency": (colours.SKY, "v"),
}
_SPARE = [(colours.PURPLE, "X"), (colours.BLACK, "*"), (colours.PURPLE, "<"), (colours.BLACK, ">")]


PAGE_WIDTH, COLUMN_WIDTH = 6.3, 3.03
"""These are the widths, in inches, of the text of an ACL page and of one of its two columns."""


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def styles_of(conditions: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return each cue's colour and marker."""
    spare = itertools.cycle(_SPARE)
    return {cue: _STYLES.get(cue) or next(spare) for cue in dict.fromkeys(map(cue_of, conditions))}


def draw_estimate(
    axes: Axes,
    place: float,
    value: float,
    ends: tuple[float, float],
    colour: str,
    marker: str = "o",
    *,
    hollow: bool = False,
    sideways: bool = False,
    **style: Any,
) -> None:
    """Draw a mark at a value, with a bar for its interval. `place` is along the other axis."""
    style |= {"color": colour, "markerfacecolor": "white" if hollow else colour}
    if sideways:
        axes.hlines(place, *ends, color=colour, alpha=0.55)
        axes.plot(value, place, marker, **style)
    else:
        axes.vlines(place, *ends, color=colour, alpha=0.55)
        axes.plot(place, value, marker, **style)


def draw_curves(
    axes: Axes,
    curves: Curves,
    *,
    title: str,
    level: float,
    small: bool = False,
    styles: Mapping[str, tuple[str, str]] | None = None,
) -> None:
    """Draw curves with their intervals over a dotted level. Distances are evenly spaced, the nearest to the right."""
    styles = styles or styles_of(curves)
    distances: Sequence[int] = sorted({distance for points in curves.values() for distance in points})
    for place, (condition, points) in enumerate(curves.items()):
        cue = cue_of(condition)
        colour, marker = styles[cue]
        shift = ((len(curves) - 1) / 2 - place) * 0.06
        xs = [distances.index(distance) + shift for distance in points]
        ys = [one.value if one else float("nan") for one in points.values()]
        side: dict[str, Any] = {} if cue == condition else {"linestyle": "--", "markerfacecolor": "white"}
        axes.plot(
            xs,
            ys,
            **side,
            color=colour,
            marker=marker,
            markersize=4 if small else 6,
            label=condition,
            clip_on=False,
        )
        for x, one in zip(xs, points.values(), strict=True):
            if one:
                axes.vlines(x, one.low, one.high, color=colour, alpha=0.55, linewidth=1.2)
    axes.axhline(level, color=colours.GUIDE, linestyle=":", linewidth=1, zorder=0)
    every = 1 + len(distances) // 21
    axes.set_xticks(range(0, len(distances), every), list(map(str, distances[::every])))
    axes.set_xlim(len(distances) - 0.6, -0.4)
    axes.set_title(title, fontsize=9 if small else 11, pad=6 if small else 10, parse_math=False)
    axes.tick_params(labelsize=8 if small else 10)
    if not small:
        axes.set_xlabel(DISTANCE_LABEL)


def widen_around_zero(axes: Axes, reach: float) -> None:
    """Show this much on both sides of zero, so that noise does not fill the panel."""
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -reach), max(high, reach))


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def add_legend(figure: Figure, *panels: Axes, columns: int | None = None) -> None:
    """Put one legend under the figure, for all that has a label in these panels."""
    handles = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    columns = columns or _legend_columns(list(handles), figure.get_figwidth())
    legend = figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )
    for label in legend.get_texts():
        label.set_parse_math(False)


def _legend_columns(labels: Sequence[str], width: float) -> int:
    """Use one row if the labels fit in it, and otherwise two rows, or two columns in a narrow figure."""
    if sum(len(label) + 8 for label in labels) <= 13 * width:
        return len(labels)
    return 2 if width < 4 else (len(labels) + 1) // 2


def log_distances(axes: Axes, low: float, high: float) -> None:
    """Make the horizontal axis logarithmic, with plain numbers."""
    if high <= 8:
        round_numbers = list(range(1, 9))
    elif high <= 50:
        round_numbers = [1, 2, 3, 5, 10, 20, 50]
    else:
        round_numbers = [1, 3, 10, 30, 100, 300]
    ticks = [tick for tick in round_numbers if low / 1.15 <= tick <= high * 1.15]
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set_xlim(low / 1.15, high * 1.15)


_LINE = 0.14
"""This is the height of a line of the caution, in inches."""


def files_of(
    picture: Picture, section: Section, suffixes: Sequence[str] = ("png", "pdf")
) -> dict[str, bytes]:
    """Draw a picture, and return the content of its files by suffix."""
    return render(picture.draw(), section.caution, suffixes)


def render(figure: Figure, caution: str, suffixes: Sequence[str]) -> dict[str, bytes]:
    """Return a figure's files by suffix. The caution is in the image, since that may go on a slide alone."""
    width, height = figure.get_size_inches()
    figure.set_dpi(min(300, 1500 / width))  # The layout measures text in pixels, so this comes first.
    for axes in figure.axes:
        if not axes.images:
            axes.spines[["top", "right"]].set_visible(False)
    lines = textwrap.wrap(caution, int(17 * width))
    files = {}
    # Publishers refuse Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # It would come for every figure.
        _fix_layout(figure)
        # The caution hangs below the figure, so that no layout has to make room for it.
        figure.text(0.01, 0, "\n".join(lines), va="top", size=7, color=colours.CAUTION, parse_math=False)
        frame = Bbox([[0, -_LINE * len(lines)], [width, height]])
        for suffix in suffixes:
            file = io.BytesIO()
            # Without a date, equal figures give equal files.
            metadata = {"CreationDate": None} if suffix == "pdf" else None
            figure.savefig(file, format=suffix, dpi=figure.dpi, metadata=metadata, bbox_inches=frame)
            files[suffix] = file.getvalue()
    return files


def _fix_layout(figure: Figure) -> None:
    """Lay a figure out once, which is slow, and keep its legends from following a larger frame."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
