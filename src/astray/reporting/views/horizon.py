"""`horizon`: how far the model plans."""

from functools import partial

from matplotlib.figure import Figure

from astray.analysis import verdicts
from astray.analysis.findings import Finding
from astray.analysis.horizons import Horizon
from astray.analysis.verdicts import LOG_ODDS_MARGIN
from astray.reporting import colours
from astray.reporting.content import Picture, Statement, listed
from astray.reporting.names import title_of
from astray.reporting.plotting import add_legend, at_least_to, draw_curves, new_figure
from astray.reporting.sections.fork_figures import curves_of
from astray.reporting.sections.fork_words import horizon_in_brief
from astray.reporting.views.base import ForkView
from astray.task.heuristics import BASE

_HORIZON = (
    "Among picks at the fork, the share that took a wrong branch, with 95% intervals. The dotted line is chance. "
    "The horizon (shaded) ends where base first rises above the dashed line."
)


class HorizonView(ForkView):
    name = "horizon"
    picks_note = "Each problem is asked once for each branch, so n counts questions."

    def summary(self, finding: Finding) -> list[Statement]:
        assert finding.horizon
        return [_horizon(finding, finding.horizon), *_contrast(finding.horizon)]

    def picture(self, finding: Finding) -> Picture:
        assert finding.horizon
        return Picture("ratio", _HORIZON, partial(_figure, finding, finding.horizon))


def _horizon(finding: Finding, horizon: Horizon) -> Statement:
    bar = f"{1 - horizon.threshold:.0%} of its picks at the fork"
    if horizon.value is None:
        words = "No pick at distance 1 was at the fork."
    elif horizon.value == finding.arm.max_distance:
        words = f"With no cue, the model is right in at least {bar} at every distance asked. Raise --max-distance."
    elif horizon.at_least:
        words = f"At distance {horizon.value + 1} no pick was at the fork, so nothing is known from there on."
    elif horizon.value == 0:
        words = (
            f"Even at distance 1, where the right premise names the goal, the model is right in under {bar}."
        )
    else:
        words = f"With no cue, the model is right in at least {bar} up to this distance, but not at the next."
    if horizon.value == 1:
        words += " At distance 1 the right premise names the goal, so this shows no lookahead."
    off_task = verdicts.off_task(horizon.on_task)
    if off_task:
        words += f" The fork holds as little as {horizon.on_task:.0%} of the picks or of the probability."
    return Statement("Horizon", f"{horizon_in_brief(finding).capitalize()}. {words}", "off-task" * off_task)


def _contrast(horizon: Horizon) -> list[Statement]:
    contrasts = {distance: one for distance, one in horizon.contrasts.items() if one and distance > 1}
    if not contrasts:
        return []
    margin = verdicts.LOG_ODDS_MARGIN
    if seen := [distance for distance, one in contrasts.items() if verdicts.above(one, margin)]:
        where = f"distance{'s' * (len(seen) > 1)} {listed(seen)}"
        words = f"The question alone moves the choice toward the right branch at {where}."
    elif all(verdicts.within(one, margin) for one in contrasts.values()):
        words = f"From distance 2 on, the question moves the choice by less than {margin} in log-odds."
    else:
        words = "There is not enough data to say whether the question moves the choice from distance 2 on."
    return [Statement("Lookahead", words)]


def _figure(finding: Finding, horizon: Horizon) -> Figure:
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
