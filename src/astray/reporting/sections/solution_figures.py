"""Figures for free solutions."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.published import MODELS, published_table
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import short, title_of
from astray.reporting.plotting import add_legend, draw_curves, draw_estimate, new_figure
from astray.reporting.sections.fork_figures import curves_of
from astray.reporting.sections.fork_words import PUBLISHED_NOTE, RATE_TITLES
from astray.reporting.sections.solutions import reward_shares
from astray.stats.estimates import Estimate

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
