"""The look that all figures share."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.reporting import colours
from astray.stats.estimates import Estimate
from astray.task.heuristics import cue_of

Curves = Mapping[str, Mapping[int, Estimate | None]]
"""For each condition, an estimate at each distance."""

DISTANCE = "Distance to the goal (steps left)"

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


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def styles_of(conditions: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each cue's colour and marker."""
    spare = itertools.cycle(_SPARE)
    return {cue: _STYLES.get(cue) or next(spare) for cue in dict.fromkeys(map(cue_of, conditions))}


def draw_curves(
    axes: Axes,
    curves: Curves,
    *,
    title: str,
    level: float,
    small: bool = False,
    styles: Mapping[str, tuple[str, str]] | None = None,
) -> None:
    """Curves with their intervals over a dotted level. Distances are evenly spaced, the nearest to the right."""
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
    axes.spines[["top", "right"]].set_visible(False)
    if not small:
        axes.set_xlabel(DISTANCE)


def at_least_to(axes: Axes, reach: float) -> None:
    """Show this much on both sides of zero, so that noise does not fill the panel."""
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -reach), max(high, reach))


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels, parse_math=False, fontsize=9)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(figure: Figure, *panels: Axes) -> None:
    handles = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    fits = sum(len(label) + 8 for label in handles) <= 13 * figure.get_figwidth()
    columns = len(handles) if fits else 2 if figure.get_figwidth() < 4 else (len(handles) + 1) // 2
    legend = figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )
    for label in legend.get_texts():
        label.set_parse_math(False)
