"""The look that all figures share."""

import itertools
import re
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.estimates import Estimate
from astray.models.hf.checkpoints import step_in

Curves = Mapping[str, Mapping[int, Estimate | None]]
"""For each condition, an estimate at each distance."""

# Okabe and Ito's colours, safe for colour-blind readers. Markers carry the same information.
_STYLES = {
    "base": ("#555555", "o"),
    "overlap": ("#D55E00", "s"),
    "position": ("#0072B2", "^"),
    "negative": ("#009E73", "D"),
    "placebo": ("#E69F00", "P"),
    "recency": ("#56B4E9", "v"),
}
_SPARE = [("#CC79A7", "X"), ("#000000", "*"), ("#CC79A7", "<"), ("#000000", ">")]
_PATH = re.compile(r"[^\s,]*/[^\s,]+")


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def draw_curves(axes: Axes, curves: Curves, *, title: str, level: float, small: bool = False) -> None:
    """Curves with their intervals, the goal to the right as in the paper, over a dotted reference level."""
    spare = itertools.cycle(_SPARE)
    distances: Sequence[int] = sorted({distance for points in curves.values() for distance in points})
    for place, (condition, points) in enumerate(curves.items()):
        colour, marker = _STYLES.get(condition) or next(spare)
        shift = ((len(curves) - 1) / 2 - place) * 0.06
        xs = [distance + shift for distance in points]
        ys = [one.value if one else float("nan") for one in points.values()]
        axes.plot(
            xs, ys, color=colour, marker=marker, markersize=4 if small else 6, label=condition, clip_on=False
        )
        for x, one in zip(xs, points.values(), strict=True):
            if one:
                axes.vlines(x, one.low, one.high, color=colour, alpha=0.55, linewidth=1.2)
    axes.axhline(level, color="#888888", linestyle=":", linewidth=1, zorder=0)
    axes.set_xticks(distances)
    axes.set_xlim(max(distances) + 0.4, min(distances) - 0.4)
    axes.set_title(title, fontsize=9 if small else 11, pad=6 if small else 10, parse_math=False)
    axes.tick_params(labelsize=8 if small else 10)
    axes.spines[["top", "right"]].set_visible(False)
    if not small:
        axes.set_xlabel("Distance to the goal (steps left)")


def at_least_to(axes: Axes, reach: float) -> None:
    """Show this much on both sides of zero, so that noise does not fill the panel."""
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -reach), max(high, reach))


def add_legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = len(labels) if sum(len(label) + 8 for label in labels) <= 130 else (len(labels) + 1) // 2
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    for label in legend.get_texts():
        label.set_parse_math(False)


def short(name: str, length: int = 44, among: Sequence[str] = ()) -> str:
    """A name without the folders and owners in it, cut to fit a label.

    A checkpoint keeps its step and its training's folder. A path keeps what tells it from those of `among`.
    """
    paths = {path for other in among for path in _PATH.findall(other)}
    name = _PATH.sub(lambda path: _end_of(path[0], paths), name)
    if len(name) <= length:
        return name
    tail = length // 2 if step_in(name) else 0
    return f"{name[: length - tail - 1]}…{name[len(name) - tail :]}"


def _end_of(path: str, paths: set[str]) -> str:
    parts, *others = (one.removeprefix("hf:").rstrip("/").split("/") for one in (path, *paths))
    kept = 1
    if step := step_in(path):
        kept = path[step.start() :].rstrip("/").count("/") + 1 + path[: step.start()].endswith("/")
    while any(other != parts and other[-kept:] == parts[-kept:] for other in others):
        kept += 1
    return "/".join(parts[-kept:])
