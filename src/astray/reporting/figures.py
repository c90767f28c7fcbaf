"""The figures of one finding."""

from functools import partial
from typing import Literal

from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.analysis.horizons import Horizon
from astray.analysis.published import CREDIT, figure_3
from astray.analysis.verdicts import LOG_ODDS_MARGIN, MARGIN
from astray.reporting.content import Picture
from astray.reporting.plotting import Curves, add_legend, at_least_to, draw_curves, new_figure, short
from astray.task.heuristics import BASE


def pictures(finding: Finding) -> list[Picture]:
    made = [
        Picture(
            "ratio",
            "Among picks at the fork, the share that took a wrong branch, with 95% intervals. The dotted line is "
            "chance. The horizon (shaded) ends where base first rises above the dashed line.",
            partial(_horizon, finding, finding.horizon),
        )
        if finding.horizon
        else Picture(
            "ratio",
            "The paper's Figure 3: among picks at the fork, the share that took the distractor, with 95% "
            f"intervals. The dotted line is chance. The small panels restate the counts of {CREDIT}. Those models "
            "wrote the whole step, under other worked examples. Their base curves are the authors' unpublished "
            "“neutral” counts, which we read as no cue.",
            partial(_beside_the_paper, finding),
        )
    ]
    if finding.trends or finding.panel.scored:
        made.append(
            Picture(
                "effect",
                f"Left: the {finding.panel.measure} under each condition; the dotted line is chance. Right: each "
                "cue's paired difference from base, positive in the cue's direction. Bars are 95% intervals.",
                partial(_effects, finding),
            )
        )
    return made


def _curves(finding: Finding, measure: Literal["ratio", "preference"]) -> Curves:
    return {
        condition: {
            cell.distance: getattr(cell, measure) for cell in finding.cells if cell.condition == condition
        }
        for condition in finding.arm.conditions
    }


def _title(finding: Finding) -> str:
    return f"{short(finding.model)}, n = {finding.problems}"


def _beside_the_paper(finding: Finding) -> Figure:
    figure = new_figure(10, 4.6)
    grid = figure.add_gridspec(2, 3, width_ratios=(2.1, 1, 1))
    ours = figure.add_subplot(grid[:, 0], ylim=(0, 1), ylabel="Ratio: distractor / (distractor + right)")
    draw_curves(ours, _curves(finding, "ratio"), title=_title(finding), level=0.5)
    for place, (model, curves) in enumerate(figure_3().items()):
        axes = figure.add_subplot(grid[place // 2, 1 + place % 2], ylim=(0, 1), facecolor="#F5F5F5")
        draw_curves(axes, curves, title=f"{model} (published, n = 300)", level=0.5, small=True)
    add_legend(figure, ours)
    return figure


def _horizon(finding: Finding, horizon: Horizon) -> Figure:
    figure = new_figure(10, 4.4)
    scored = any(horizon.contrasts.values())
    left = figure.add_subplot(1, 1 + scored, 1, ylim=(0, 1), ylabel="Ratio: wrong branch / any branch")
    draw_curves(left, _curves(finding, "ratio"), title=_title(finding), level=finding.chance)
    left.axhline(horizon.threshold, color="#888888", linestyle="--", linewidth=1, zorder=0)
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
    measure: Literal["ratio", "preference"] = "preference" if finding.panel.scored else "ratio"
    left = figure.add_subplot(1, 2 if finding.trends else 1, 1, ylim=(0, 1))
    left.set_ylabel(f"{measure.capitalize()} for the distractor")
    draw_curves(left, _curves(finding, measure), title=_title(finding), level=finding.chance)
    if finding.trends:
        right = figure.add_subplot(1, 2, 2, ylabel="Effect, in the cue's direction")
        effects = {trend.condition: trend.by_distance for trend in finding.trends}
        draw_curves(right, effects, title="Effect of each cue over base", level=0)
        at_least_to(right, MARGIN * 2)
    add_legend(figure, left)
    return figure
