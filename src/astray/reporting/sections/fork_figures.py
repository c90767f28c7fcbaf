"""The figures of picks at forks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astray.analysis.cells import Cell
from astray.analysis.estimates import Estimate
from astray.analysis.findings import Finding
from astray.analysis.horizons import Horizon
from astray.analysis.published import CREDIT, figure_3
from astray.analysis.verdicts import LOG_ODDS_MARGIN, MARGIN
from astray.experiments.stepwise import PLAIN_DISTRACTORS
from astray.reporting import colours
from astray.reporting.content import Picture, spoken
from astray.reporting.names import title_of
from astray.reporting.plotting import Curves, add_legend, at_least_to, draw_curves, new_figure
from astray.task.heuristics import BASE

_FIGURE_3 = (
    "The paper's Figure 3: among picks at the fork, the share that took the distractor, with 95% intervals. The "
    f"dotted line is chance. The small panels restate the counts of {CREDIT}. Those models wrote the whole step, "
    "under other worked examples. Their base curves are the authors' unpublished “neutral” counts, which we read "
    "as no cue."
)
_HORIZON = (
    "Among picks at the fork, the share that took a wrong branch, with 95% intervals. The dotted line is chance. "
    "The horizon (shaded) ends where base first rises above the dashed line."
)
_CROWDED = (
    "The paper's Figures 4 and 5: how often each kind of premise was picked, with one cued and eight plain "
    "distractors at each fork. In base, “cued” is the distractor that takes the cue in the twins."
)


def pictures(finding: Finding) -> list[Picture]:
    if finding.horizon:
        made = [Picture("ratio", _HORIZON, partial(_horizon, finding, finding.horizon))]
    elif finding.arm.experiment == "crowded":
        made = [Picture("picks", _CROWDED, partial(_crowded, finding))]
    else:
        made = [Picture("ratio", _FIGURE_3, partial(_beside_the_paper, finding))]
    if finding.trends or finding.panel.scored:
        caption = (
            f"The {spoken(finding.panel.measure)} under each condition, where the dotted line is chance, and each "
            "cue's paired difference from base, positive in the cue's direction. Bars are 95% intervals."
        )
        made.append(Picture("effect", caption, partial(_effects, finding)))
    return made


def curves_of(cells: Sequence[Cell], measure: str) -> Curves:
    curves: dict[str, dict[int, Estimate | None]] = {}
    for cell in cells:
        curves.setdefault(cell.condition, {})[cell.distance] = cell[measure]
    return curves


def _crowded(finding: Finding) -> Figure:
    figure = new_figure(10, 4)
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    figure.supylabel("Picks", fontsize=10)
    panel = finding.panel
    kinds = {
        "right": colours.BLUE,
        "cued distractor": colours.VERMILION,
        "plain distractor": "#F0C27B",
        "other or none": "#DDDDDD",
    }
    for place, condition in enumerate(panel.conditions, 1):
        axes = figure.add_subplot(1, len(panel.conditions), place, xlabel="Distance")
        cells = [cell for cell in finding.cells if cell.condition == condition]
        right, wrong, cued = (
            np.array([panel.column(name, condition, cell.distance).sum() for cell in cells])
            for name in ("right", "distractor", "cued_share")
        )
        heights = np.array([right, cued, wrong - cued, np.array([cell.n for cell in cells]) - right - wrong])
        for (kind, colour), height, top in zip(kinds.items(), heights, heights.cumsum(axis=0), strict=True):
            axes.bar(
                [str(cell.distance) for cell in cells], height, bottom=top - height, color=colour, label=kind
            )
        axes.set_title(condition, fontsize=10, parse_math=False)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    add_legend(figure, figure.axes[0])
    return figure


def _beside_the_paper(finding: Finding) -> Figure:
    figure = new_figure(10, 4.6)
    grid = figure.add_gridspec(2, 3, width_ratios=(2.1, 1, 1))
    ours = figure.add_subplot(grid[:, 0], ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(ours, curves_of(finding.cells, "ratio"), title=title_of(finding), level=0.5)
    for place, (model, curves) in enumerate(figure_3().items()):
        axes = figure.add_subplot(grid[place // 2, 1 + place % 2], ylim=(0, 1), facecolor="#F5F5F5")
        draw_curves(axes, curves, title=f"{model} (published, n = 300)", level=0.5, small=True)
    add_legend(figure, ours)
    return figure


def _horizon(finding: Finding, horizon: Horizon) -> Figure:
    figure = new_figure(10, 4.4)
    scored = any(horizon.contrasts.values())
    left = figure.add_subplot(1, 1 + scored, 1, ylim=(0, 1), ylabel="Ratio: wrong branch / any branch")
    draw_curves(left, curves_of(finding.cells, "ratio"), title=title_of(finding), level=finding.chance)
    left.axhline(horizon.threshold, color=colours.GUIDE, linestyle="--", linewidth=1, zorder=0)
    if finding.reach:
        left.axvspan(0.6, finding.reach + 0.4, color="#E3EEFA", zorder=-1, label="within the horizon")
    if scored:
        right = figure.add_subplot(1, 2, 2, ylabel="Log-odds toward the right branch")
        draw_curves(
            right, {BASE: horizon.contrasts}, title="How far the question alone moves the choice", level=0
        )
        at_least_to(right, LOG_ODDS_MARGIN * 2)
    add_legend(figure, left)
    return figure


def _effects(finding: Finding) -> Figure:
    figure = new_figure(10, 4.2)
    measure = finding.panel.measure
    chance = finding.chance if measure == finding.panel.leaning else 1 / (1 + PLAIN_DISTRACTORS)
    left = figure.add_subplot(1, 2 if finding.trends else 1, 1, ylim=(0, 1))
    left.set_ylabel(spoken(measure).capitalize())
    draw_curves(left, curves_of(finding.cells, measure), title=title_of(finding), level=chance)
    if finding.trends:
        right = figure.add_subplot(1, 2, 2, ylabel="Effect, in the cue's direction")
        effects = {trend.condition: trend.by_distance for trend in finding.trends}
        draw_curves(right, effects, title="Effect of each cue over base", level=0)
        at_least_to(right, MARGIN * 2)
    add_legend(figure, left)
    return figure
