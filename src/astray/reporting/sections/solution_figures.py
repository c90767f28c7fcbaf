"""Figures for free solutions."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis import published
from astray.analysis.findings import Finding
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import short, title_of
from astray.reporting.plotting import add_legend, draw_curves, new_figure
from astray.reporting.sections.fork_figures import curves_of
from astray.reporting.sections.solutions import PUBLISHED_NOTE, TITLES
from astray.stats.estimates import Estimate

_MARKERS = dict(zip(published.MODELS, "s^Dv", strict=True))
_OURS = (colours.BLUE, colours.VERMILION)


def pictures(finding: Finding) -> list[Picture]:
    measures = [name for name in TITLES if any(cell[name] for cell in finding.cells)]
    made = []
    if measures:
        note = (
            PUBLISHED_NOTE.replace("rows", "marks")
            if published.table(finding.arm.experiment, "accuracy")
            else ""
        )
        caption = f"Shares among solutions that could be read, with 95% intervals. {note}"
        made.append(Picture("rates", caption, partial(_rates, finding, measures)))
    if finding.turns:
        caption = (
            "Among solutions that reached a distance without a wrong turn and then used a real premise, the share "
            "that took a distractor there, with 95% intervals. In chain the distractor continues the path at each of "
            "distances 3, 2 and 1 in a quarter of the problems, and never at 4, so chance is far below 0.5."
        )
        made.append(Picture("wrong-turns", caption, partial(_wrong_turns, finding)))
    return made


def draw_shares(
    axes: Axes,
    conditions: Sequence[str],
    ours: Mapping[str, Sequence[Estimate | None]],
    theirs: Mapping[str, Mapping[str, float]],
) -> None:
    """Our shares with intervals, and to their right the published ones as open marks."""
    for series, (label, estimates) in enumerate(ours.items()):
        shift = 0.14 * (series - len(ours)) if theirs else 0
        points = [(place + shift, one) for place, one in enumerate(estimates) if one]
        axes.plot(
            [x for x, _ in points],
            [one.value for _, one in points],
            "oP"[series],
            color=_OURS[series],
            label=label,
            clip_on=False,
        )
        for x, one in points:
            axes.vlines(x, one.low, one.high, color=_OURS[series])
    for order, (model, shares) in enumerate(theirs.items()):
        xs = [place + 0.04 + 0.08 * order for place in range(len(conditions))]
        ys = [shares.get(name, float("nan")) for name in conditions]
        axes.plot(
            xs,
            ys,
            _MARKERS[model],
            color=colours.GREY,
            fillstyle="none",
            markersize=5,
            label=f"{model} (published)",
            clip_on=False,
        )
    axes.set_xticks(range(len(conditions)), conditions, parse_math=False, fontsize=9)
    axes.set(ylim=(0, 1), xlim=(-0.5, len(conditions) - 0.5))
    axes.spines[["top", "right"]].set_visible(False)


def _rates(finding: Finding, measures: Sequence[str]) -> Figure:
    figure = new_figure(10, 4)
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    for place, measure in enumerate(measures, 1):
        name, theirs = published.table(finding.arm.experiment, measure) or ("", {})
        axes = figure.add_subplot(1, len(measures), place)
        draw_shares(
            axes,
            finding.arm.conditions,
            {short(finding.model): [cell[measure] for cell in finding.cells]},
            theirs,
        )
        axes.set_title(TITLES[measure] + (f" ({name})" if name else ""), fontsize=10, pad=10)
    add_legend(figure, figure.axes[0])
    return figure


def _wrong_turns(finding: Finding) -> Figure:
    figure = new_figure(10, 3.8)
    axes = figure.add_subplot(ylim=(0, 1), ylabel="Share that took a distractor")
    draw_curves(
        axes, curves_of(finding.turns, "ratio"), title=f"First wrong turns: {title_of(finding)}", level=0
    )
    add_legend(figure, axes)
    return figure
