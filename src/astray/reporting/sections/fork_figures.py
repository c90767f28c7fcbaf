"""The figures of picks at forks."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.reporting.content import Picture, spoken
from astray.reporting.names import title_of
from astray.reporting.plotting import Curves, add_legend, at_least_to, draw_curves, new_figure
from astray.stats.cells import Cell
from astray.stats.estimates import Estimate
from astray.stats.verdicts import MARGIN

RATIO = "Among picks at the fork, the share that took a distractor, with 95% intervals. The dotted line is chance."


def ratios(finding: Finding) -> Figure:
    figure = new_figure(10, 4.4)
    axes = figure.add_subplot(ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(axes, curves_of(finding.cells, "ratio"), title=title_of(finding), level=finding.chance)
    add_legend(figure, axes)
    return figure


def effects(finding: Finding, chance: float) -> list[Picture]:
    caption = (
        f"The {spoken(finding.panel.measure)} under each condition, where the dotted line is chance, and each "
        "cue's paired difference from base, positive in the cue's direction. Bars are 95% intervals."
    )
    return (
        [Picture("effect", caption, partial(_effects, finding, chance))]
        if finding.trends or finding.panel.scored
        else []
    )


def curves_of(cells: Sequence[Cell], measure: str) -> Curves:
    curves: dict[str, dict[int, Estimate | None]] = {}
    for cell in cells:
        curves.setdefault(cell.condition, {})[cell.distance] = cell[measure]
    return curves


def _effects(finding: Finding, chance: float) -> Figure:
    figure = new_figure(10, 4.2)
    measure = finding.panel.measure
    left = figure.add_subplot(1, 2 if finding.trends else 1, 1, ylim=(0, 1))
    left.set_ylabel(spoken(measure).capitalize())
    draw_curves(left, curves_of(finding.cells, measure), title=title_of(finding), level=chance)
    if finding.trends:
        right = figure.add_subplot(1, 2, 2, ylabel="Effect, in the cue's direction")
        effects = {trend.condition: trend.effect.by_distance for trend in finding.trends}
        draw_curves(right, effects, title="Effect of each cue over base", level=0)
        at_least_to(right, MARGIN * 2)
    add_legend(figure, left)
    return figure
