"""The figures of one set of results: of its horizon, of its picks at forks, and of its whole solutions.

To add a figure, write a function that returns a `Picture`, and list it in the experiment's view in `sections.py`.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import MOST_POINTS, CueFinding, Finding, Reach
from astray.analysis.published import CREDIT, MODELS, figure_3, published_table
from astray.reporting import colours
from astray.reporting.content import Picture, short, spoken, title_of
from astray.reporting.plotting import (
    DISTANCE_LABEL,
    Curves,
    add_legend,
    draw_curves,
    draw_estimate,
    log_distances,
    new_figure,
    widen_around_zero,
)
from astray.reporting.tables import reward_shares
from astray.reporting.wording import PUBLISHED_NOTE, RATE_TITLES, horizon_headline
from astray.stats.estimates import Estimate
from astray.stats.levels import MARGIN
from astray.stats.panel import Cell, Panel
from astray.stats.trends import LOG_ODDS_MARGIN
from astray.task.heuristics import BASE

_SUCCESS_CAPTION = (
    "Success with no cue, with 95% intervals and the fitted curve. A pick away from the fork counts as a guess, "
    "a lost reply is left out, and a hollow point is off task. The dotted line is chance, and the horizon is where "
    f"the curve crosses the dashed one. Where there are over {MOST_POINTS} distances, neighbours share a point."
)
FITTED_TO_THE_SEARCH = (
    "Points include the trials with no cue that came after the search. "
    "A curve is fitted only to those of the search."
)
_PULL_CAPTION = (
    "Pull is half the difference in wrong turns between the cue on the distractor and the cue on the right premise, "
    "positive in the cue's direction. Bars are 95% intervals, which allow for an early stop."
)


def horizon_pictures(finding: Finding) -> list[Picture]:
    pictures = []
    if finding.reach:
        caption = (
            f"{_SUCCESS_CAPTION} {FITTED_TO_THE_SEARCH}" if is_fitted_to_part(finding) else _SUCCESS_CAPTION
        )
        pictures.append(Picture("success", caption, partial(_success_figure, finding, finding.reach)))
    if pulled := [cue for cue in finding.cues if any(cue.trend.ends()) and cue.verdict != "not-testable"]:
        pictures.append(Picture("pull", _PULL_CAPTION, partial(_pull_figure, finding, pulled)))
    return pictures


def is_fitted_to_part(finding: Finding) -> bool:
    """Say whether the horizon rests on only some of the problems, as after a search with tests of cues."""
    return finding.horizon is not None and len(finding.horizon.panel.problems) < finding.problems


class HorizonMark(NamedTuple):
    """This is how a horizon is drawn as one point. An arrowhead stands for a bound."""

    place: float
    ends: tuple[float, float]
    shape: str
    is_sound: bool


def horizon_mark(reach: Reach) -> HorizonMark | None:
    horizon = reach.horizon
    value, low, high = horizon.fitted
    if not (place := value or low or high):
        return None
    if value:
        ends = low or horizon.panel.distances[0], high or horizon.farthest
        return HorizonMark(place, ends, "o", reach.is_sound)
    return HorizonMark(place, (place, place), ">" if low else "<", reach.is_sound)


def draw_success(
    axes: Axes, reach: Reach, colour: str, marker: str = "o", *, among_others: bool = False
) -> None:
    """Draw success with no cue at each distance, and its fitted curve.

    Among other curves, bars would hide each other, so there a point's size shows how many problems it has.
    """
    for point in reach.points:
        if share := point.success:
            ends, size = (share.low, share.high), 6.0
            if among_others:
                ends, size = (share.value, share.value), min(5, 1.5 + math.sqrt(share.n) / 2)
            draw_estimate(
                axes, point.place, share.value, ends, colour, marker, hollow=point.off_task, markersize=size
            )
    horizon = reach.horizon
    if horizon.has_curve:
        distances = np.geomspace(horizon.panel.distances[0], horizon.farthest, 100)
        axes.plot(distances, horizon.curve.success(distances), color=colour, label="fitted curve")


def draw_success_levels(axes: Axes, panel: Panel, colour: str) -> None:
    """Draw chance as a dotted line, and the success that marks the horizon as a dashed one."""
    axes.axhline(panel.guess, color=colour, linestyle=":", linewidth=1, zorder=0)
    axes.axhline(panel.halfway, color=colour, linestyle="--", linewidth=1, zorder=0)


def lay_out_success(axes: Axes, nearest: int, farthest: int) -> None:
    """Set up the axes of success by distance, with the nearest distance to the right."""
    log_distances(axes, nearest, farthest)
    axes.invert_xaxis()
    axes.set(xlabel=DISTANCE_LABEL, ylabel="Success at the fork", ylim=(0, 1.03))


def _success_figure(finding: Finding, reach: Reach) -> Figure:
    horizon = reach.horizon
    panel, has_contrasts = horizon.panel, any(horizon.contrasts.values())
    figure = new_figure(10, 4.4)
    axes = figure.add_subplot(1, 2 if has_contrasts else 1, 1)
    draw_success(axes, reach, colours.BLUE)
    _, low, high = horizon.fitted
    lost = {point.place: point.lost.value for point in reach.points if point.lost and point.lost.value}
    if lost:
        axes.plot(
            list(lost), list(lost.values()), "x", color=colours.VERMILION, label="share of replies lost"
        )
    if horizon.limited_by and low:
        axes.axvline(low, color=colours.BLUE, linewidth=1, label="the horizon's lower bound")
    if reach.standing == "estimate":
        ends = low or panel.distances[0], high or horizon.farthest
        axes.axvspan(*ends, color="#E3EEFA", zorder=-1, label="the horizon's interval")
    if lost or horizon.has_curve:
        add_legend(figure, axes)
    draw_success_levels(axes, panel, colours.GUIDE)
    lay_out_success(axes, panel.distances[0], finding.panel.distances[-1])
    fitted = f" ({len(panel.problems)} in the search)" if is_fitted_to_part(finding) else ""
    title = f"{title_of(finding)}{fitted}\nHorizon: {horizon_headline(reach)}"
    # Wrapping measures text between dollar signs as mathematics, whatever `parse_math` says.
    axes.set_title(title.replace("$", r"\$"), fontsize=11, wrap=True)
    if has_contrasts:
        right = figure.add_subplot(1, 2, 2, ylabel="Log-odds toward the right branch")
        draw_curves(
            right, {BASE: horizon.contrasts}, title="How far the question alone moves the choice", level=0
        )
        widen_around_zero(right, LOG_ODDS_MARGIN * 2)
    return figure


def _pull_figure(finding: Finding, cues: list[CueFinding]) -> Figure:
    figure = new_figure(10, 4)
    axes = figure.add_subplot(ylabel="Pull, in the cue's direction")
    sizes = [str(cues[0].trend.problems)]
    if len({cue.trend.problems for cue in cues}) > 1:
        sizes = [f"{cue.trend.problems} for {cue.name}" for cue in cues]
    pulls = {cue.name: cue.trend.basis.by_distance for cue in cues}
    draw_curves(axes, pulls, title=title_of(finding, ", ".join(sizes)), level=0)
    widen_around_zero(axes, MARGIN * 2)
    add_legend(figure, axes)
    return figure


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


_PUBLISHED_MARKERS = dict(zip(MODELS, "s^Dv", strict=True))
_OUR_STYLES = ((colours.BLUE, "o"), (colours.VERMILION, "P"))


def solution_pictures(finding: Finding) -> list[Picture]:
    measures = [name for name in RATE_TITLES if any(cell[name] for cell in finding.cells)]
    pictures = []
    if measures:
        caption = "Shares among solutions that could be read, with 95% intervals."
        _, theirs = published_table(finding.arm.experiment, "accuracy")
        if theirs:
            caption += f" {PUBLISHED_NOTE}"
        panels = {name: {short(finding.model): [cell[name] for cell in finding.cells]} for name in measures}
        pictures.append(
            Picture("rates", caption, partial(_rates_figure, finding, finding.arm.conditions, panels))
        )
    if finding.turns:
        caption = (
            "Among solutions that reached a distance without a wrong turn and then used a real premise, the share "
            "that took a distractor there, with 95% intervals. In chain the distractor continues the path at each of "
            "distances 3, 2 and 1 in a quarter of the problems, and never at 4, so chance is far below 0.5."
        )
        pictures.append(Picture("wrong-turns", caption, partial(_wrong_turns_figure, finding)))
    return pictures


def rewards_picture(neutral: Finding, pairs: Sequence[Comparison]) -> Picture:
    """Return the picture of `shots`, which sets each cue's rewarding examples against the neutral ones."""
    caption = (
        "Each cue's problems under neutral examples, and under the same examples changed to reward it. "
        "Bars are 95% intervals."
    )
    cues = [pair.finding.arm.rewards for pair in pairs]
    panels = {measure: reward_shares(pairs, measure) for measure in ("mentioned", "ratio")}
    return Picture("rates", caption, partial(_rates_figure, neutral, cues, panels))


def _draw_shares(
    axes: Axes,
    conditions: Sequence[str],
    ours: Mapping[str, Sequence[Estimate | None]],
    theirs: Mapping[str, Mapping[str, float]],
) -> None:
    """Draw our shares with their intervals, and to their right the published ones as open marks."""
    for series, (label, estimates) in enumerate(ours.items()):
        # Our marks stand left of the published ones, or else around the condition's tick.
        shift = 0.14 * (series - (len(ours) if theirs else (len(ours) - 1) / 2))
        colour, marker = _OUR_STYLES[series]
        for place, share in enumerate(estimates):
            if share:
                draw_estimate(
                    axes, place + shift, share.value, share.ends, colour, marker, label=label, clip_on=False
                )
    for order, (model, shares) in enumerate(theirs.items()):
        xs = [place + 0.04 + 0.08 * order for place in range(len(conditions))]
        ys = [shares.get(name, float("nan")) for name in conditions]
        axes.plot(
            xs,
            ys,
            _PUBLISHED_MARKERS[model],
            color=colours.GREY,
            fillstyle="none",
            markersize=5,
            label=f"{model} (published)",
            clip_on=False,
        )
    axes.set_xticks(range(len(conditions)), conditions, parse_math=False, fontsize=9)
    axes.set(ylim=(0, 1), xlim=(-0.5, len(conditions) - 0.5))


def _rates_figure(
    finding: Finding, conditions: Sequence[str], panels: Mapping[str, Mapping[str, Sequence[Estimate | None]]]
) -> Figure:
    """Draw a panel for each measure. `panels` has our shares by measure, label and condition."""
    figure = new_figure(10, 4)
    figure.suptitle(title_of(finding), parse_math=False, fontsize=11)
    for place, (measure, ours) in enumerate(panels.items(), 1):
        source, theirs = published_table(finding.arm.experiment, measure)
        axes = figure.add_subplot(1, len(panels), place)
        _draw_shares(axes, conditions, ours, theirs)
        title = f"{RATE_TITLES[measure]} ({source})" if source else RATE_TITLES[measure]
        axes.set_title(title, fontsize=10, pad=10)
    add_legend(figure, figure.axes[0])
    return figure


def _wrong_turns_figure(finding: Finding) -> Figure:
    figure = new_figure(10, 3.8)
    axes = figure.add_subplot(ylim=(0, 1), ylabel="Share that took a distractor")
    draw_curves(
        axes, curves_of(finding.turns, "ratio"), title=f"First wrong turns: {title_of(finding)}", level=0
    )
    add_legend(figure, axes)
    return figure
