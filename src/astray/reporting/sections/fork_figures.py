"""The figures of picks at forks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astray.analysis.findings import Finding
from astray.analysis.published import CREDIT, figure_3
from astray.reporting import colours
from astray.reporting.content import Picture, spoken
from astray.reporting.names import title_of
from astray.reporting.plotting import Curves, add_legend, draw_curves, new_figure, widen_around_zero
from astray.stats.cells import Cell
from astray.stats.estimates import Estimate
from astray.stats.levels import MARGIN

RATIO_CAPTION = "Among picks at the fork, the share that took a distractor, with 95% intervals. "
"The dotted line is chance."


_PICKS_CAPTION = (
    "The paper's Figures 4 and 5: how often each kind of premise was picked, with one cued and eight plain "
    "distractors at each fork. In base, “cued” is the distractor that takes the cue in the twins."
)


_PICK_COLOURS = {
    "right": colours.BLUE,
    "cued distractor": colours.VERMILION,
    "plain distractor": "#F0C27B",
    "other or none": "#DDDDDD",
}


ABOUT_THE_PUBLISHED = (
    f"restate the counts of {CREDIT}. Those models wrote the whole step, under other worked examples. Their base "
    "curves are the authors' unpublished “neutral” counts, which we read as no cue."
)


_FIGURE_3_CAPTION = (
    "The paper's Figure 3: among picks at the fork, the share that took the distractor, with 95% intervals. The "
    f"dotted line is chance. The small panels {ABOUT_THE_PUBLISHED}"
)


def ratio_picture(finding: Finding) -> Picture:
    return Picture("ratio", RATIO_CAPTION, partial(_ratio_figure, finding))


def ratio_picture_beside_the_paper(finding: Finding) -> Picture:
    return Picture("ratio", _FIGURE_3_CAPTION, partial(_ratios_beside_the_paper, finding))


def picks_picture(finding: Finding) -> Picture:
    return Picture("picks", _PICKS_CAPTION, partial(_picks_figure, finding))


def effect_pictures(finding: Finding, chance: float) -> list[Picture]:
    """Return the picture of each cue's effect, or none if there are neither cues nor probabilities."""
    if not (finding.trends or finding.panel.scored):
        return []
    caption = (
        f"The {spoken(finding.panel.measure)} under each condition, where the dotted line is chance, and each "
        "cue's paired difference from base, positive in the cue's direction. Bars are 95% intervals."
    )
    return [Picture("effect", caption, partial(_effect_figure, finding, chance))]


def _ratio_figure(finding: Finding) -> Figure:
    figure = new_figure(10, 4.4)
    axes = figure.add_subplot(ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(axes, curves_of(finding.cells, "ratio"), title=title_of(finding), level=finding.chance)
    add_legend(figure, axes)
    return figure


def _ratios_beside_the_paper(finding: Finding) -> Figure:
    figure = new_figure(10, 4.6)
    grid = figure.add_gridspec(2, 3, width_ratios=(2.1, 1, 1))
    ours = figure.add_subplot(grid[:, 0], ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(ours, curves_of(finding.cells, "ratio"), title=title_of(finding), level=0.5)
    for place, (model, curves) in enumerate(figure_3().items()):
        axes = figure.add_subplot(grid[place // 2, 1 + place % 2], ylim=(0, 1), facecolor="#F5F5F5")
        draw_curves(axes, curves, title=f"{model} (published, n = 300)", level=0.5, small=True)
    add_legend(figure, ours)
    return figure


def _picks_figure(finding: Finding) -> Figure:
    figure, conditions = new_figure(10, 4), finding.panel.conditions
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    figure.supylabel("Picks", fontsize=10)
    for place, condition in enumerate(conditions, 1):
        axes = figure.add_subplot(1, len(conditions), place, xlabel="Distance")
        draw_picks(axes, finding, condition)
        axes.set_title(condition, fontsize=10, parse_math=False)
    add_legend(figure, figure.axes[0])
    return figure


def draw_picks(axes: Axes, finding: Finding, condition: str) -> None:
    cells = [cell for cell in finding.cells if cell.condition == condition]
    right, wrong, cued = (
        np.array([finding.panel.column(name, condition, cell.distance).sum() for cell in cells])
        for name in ("right", "distractor", "cued_share")
    )
    heights = np.array([right, cued, wrong - cued, np.array([cell.n for cell in cells]) - right - wrong])
    for (kind, colour), height, top in zip(
        _PICK_COLOURS.items(), heights, heights.cumsum(axis=0), strict=True
    ):
        axes.bar(
            [str(cell.distance) for cell in cells], height, bottom=top - height, color=colour, label=kind
        )
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def _effect_figure(finding: Finding, chance: float) -> Figure:
    figure = new_figure(10, 4.2)
    measure = finding.panel.measure
    left = figure.add_subplot(1, 2 if finding.trends else 1, 1, ylim=(0, 1))
    left.set_ylabel(spoken(measure).capitalize())
    draw_curves(left, curves_of(finding.cells, measure), title=title_of(finding), level=chance)
    if finding.trends:
        right = figure.add_subplot(1, 2, 2, ylabel="Effect, in the cue's direction")
        effects = {trend.condition: trend.effect.by_distance for trend in finding.trends}
        draw_curves(right, effects, title="Effect of each cue over base", level=0)
        widen_around_zero(right, MARGIN * 2)
    add_legend(figure, left)
    return figure


def curves_of(cells: Sequence[Cell], measure: str) -> Curves:
    curves: dict[str, dict[int, Estimate | None]] = {}
    for cell in cells:
        curves.setdefault(cell.condition, {})[cell.distance] = cell[measure]
    return curves
