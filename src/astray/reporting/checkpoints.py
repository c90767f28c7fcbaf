"""The section that follows trainings over their steps, with its statements, tables and figure."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from astray.analysis.findings import Finding
from astray.analysis.series import Series
from astray.analysis.summary import Summary
from astray.reporting import colours
from astray.reporting.advice import caveats_in_brief
from astray.reporting.content import Picture, Section, Statement, Table, interval, short
from astray.reporting.plotting import new_figure, widen_around_zero
from astray.reporting.wording import (
    horizon_in_a_list,
    horizon_in_whole_steps,
    kind_in_brief,
    verdict_with_limits,
)
from astray.stats.levels import MARGIN

MOST_IN_FULL = 4
"""With more checkpoints than this, only each training's last gets a section of its own."""


def checkpoint_section(summary: Summary) -> Section:
    series = summary.series
    statements, pictures, tables = [], [], []
    for experiment in (experiments := dict.fromkeys(one.last.arm.experiment for one in series)):
        lines = _named([one for one in series if one.last.arm.experiment == experiment])
        where = f" in {experiment}" if len(experiments) > 1 else ""
        statements += [Statement(name + where, _first_and_last(one)) for name, one in lines.items()]
        tables += [
            _horizons_table(lines),
            *(_effects_table(lines, cue, where) for cue in cues_of_series(lines)),
        ]
        if any(one.last.horizon for one in lines.values()) or cues_of_series(lines):
            pictures.append(
                Picture(f"checkpoints-{experiment}", STEPS_CAPTION, partial(figure_over_steps, lines))
            )
    subtitle = f"{len(set(summary.checkpoints.values()))} checkpoints, by training step"
    statements = [one for one in statements if one.words] + _what_is_left_out(summary)
    tables = [one for one in tables if one.rows]
    caveats = caveats_in_brief([finding for one in series for finding in one.points.values()])
    return Section(
        "Across checkpoints", subtitle, statements, pictures, tables, caveats=caveats, overview=True
    )


def shown_in_full(summary: Summary) -> Summary:
    """Return the part of a summary that the other sections show."""
    if len(summary.checkpoints) <= MOST_IN_FULL:
        return summary
    last = {one.last.folder for one in summary.series}
    runs = [
        run
        for run in summary.runs
        if any(one.folder in last or one.manifest.key not in summary.checkpoints for one in run)
    ]
    kept = {one.folder for run in runs for one in run}
    pairs = [one for one in summary.comparisons if one.finding.folder in kept]
    return replace(summary, runs=runs, comparisons=pairs)


def _named(series: Sequence[Series]) -> dict[str, Series]:
    """Name each series by its training, and by the settings in which it differs from the others."""
    trainings = [str(one.labels["training"]) for one in series]
    brief = {one: short(one, len(one), among=trainings).removeprefix("hf:") for one in trainings}
    distinct = len(set(brief.values())) == len(brief)
    names = [
        [brief[training] if distinct else training]
        + [
            f"{key} {value}"
            for key, value in one.labels.items()
            if key != "training" and any(other.labels.get(key) != value for other in series)
        ]
        for training, one in zip(trainings, series, strict=True)
    ]
    return {", ".join(name): one for name, one in zip(names, series, strict=True)}


def _whole_steps(finding: Finding) -> str:
    assert finding.reach is not None
    words = horizon_in_whole_steps(finding.reach) + kind_in_brief(finding)
    return f"{words} (off-task)" if finding.reach.standing == "off-task" else words


def _first_and_last(series: Series) -> str:
    """Describe the first checkpoint of a series and its last."""
    ends = {step: series.points[step] for step in (min(series.points), max(series.points))}
    words = []
    if series.last.reach:
        words += [f"At step {step:,}: {horizon_in_a_list(one)}." for step, one in ends.items()]
    for last in series.last.cues:
        effects = (
            f"{interval(cue.trend.basis.mean, signed=True)} at step {step:,} ({verdict_with_limits(cue)})"
            for step, one in ends.items()
            if (cue := one.cue(last.name))
        )
        words.append(f"The {last.basis} of {last.name} is {' and '.join(effects)}.")
    return " ".join(words)


def _what_is_left_out(summary: Summary) -> list[Statement]:
    statements = []
    placed = [one for one in summary.findings if one.manifest.key in summary.checkpoints]
    if partial_runs := dict.fromkeys(one.model for one in placed if not one.complete):
        statements.append(
            Statement("Incomplete", f"These have only part of their trials: {'; '.join(partial_runs)}.")
        )
    if others := dict.fromkeys(
        one.model for one in summary.findings if one.manifest.key not in summary.checkpoints
    ):
        statements.append(
            Statement("No step", f"These give no step, and are not plotted: {'; '.join(others)}.")
        )
    shown = {one.folder for one in shown_in_full(summary).findings}
    if folded := [one.folder for one in placed if one.folder not in shown]:
        words = "Below, only the last checkpoint of each training is in full. For another, report on its run:"
        statements.append(
            Statement("In full", words, command=shlex.join(["astray", "report", str(folded[0])]))
        )
    return statements


def _horizons_table(lines: Mapping[str, Series]) -> Table:
    rows = [
        [name, f"{step:,}", str(one.problems), _whole_steps(one)]
        for name, series in lines.items()
        for step, one in series.points.items()
        if one.horizon
    ]
    return Table("Horizon by step", ["training", "step", "problems", "horizon in whole steps"], rows)


def _effects_table(lines: Mapping[str, Series], cue_name: str, where: str) -> Table:
    found = [
        (name, step, cue)
        for name, series in lines.items()
        for step, one in series.points.items()
        if (cue := one.cue(cue_name))
    ]
    rows = [
        [
            name,
            f"{step:,}",
            str(cue.trend.problems),
            interval(cue.trend.basis.mean, signed=True),
            interval(cue.trend.basis.growth, signed=True),
            verdict_with_limits(cue),
        ]
        for name, step, cue in found
    ]
    basis = " or ".join(dict.fromkeys(cue.basis for *_, cue in found))
    header = ["training", "step", "problems", basis, "growth", "verdict"]
    return Table(f"Effect of {cue_name}{where} by step", header, rows)


STEPS_CAPTION = (
    "Each line is one training under one set of settings, with 95% intervals. The horizon is in whole steps. A cue's "
    "pull, or its effect if it marked only distractors, is the mean over distances. Its growth is how much larger it "
    "is at the farthest distance than at the nearest, by a least-squares line. A hollow mark is off-task, and an "
    "arrowhead is a lower bound. Lines are set slightly apart, so that equal values show."
)
_COLOURS = (
    colours.GREY,
    colours.VERMILION,
    colours.BLUE,
    colours.GREEN,
    colours.PURPLE,
    colours.ORANGE,
    colours.SKY,
)
_MARKERS = ("o", "s", "D", "P", "X")
_DASHES = ("-", "--", ":", "-.")

NamedSeries = Mapping[str, Series]


class _StepMark(NamedTuple):
    value: float
    low: float
    high: float
    off_task: bool
    at_least: bool = False


def cues_of_series(lines: NamedSeries) -> list[str]:
    return list(dict.fromkeys(cue.name for one in lines.values() for cue in one.last.cues))


def figure_over_steps(lines: NamedSeries) -> Figure:
    """Draw the horizon and each cue's effect over the steps of training."""
    findings = [finding for one in lines.values() for finding in one.points.values()]
    cues, top = cues_of_series(lines), int(any(one.horizon for one in findings))
    growing = any(trend.basis.growth for one in findings for trend in one.trends)
    kinds = dict.fromkeys(cue.basis for one in findings for cue in one.cues)
    measures = {"mean": f"mean {' or '.join(kinds)}"} | (
        {"growth": "growth with distance"} if growing else {}
    )
    figure = new_figure(10, 0.8 + 2.5 * (top + len(cues)) + 0.12 * len(lines))
    grid = figure.add_gridspec(top + len(cues), len(measures))
    if top:
        farthest = max((one.horizon.high or one.horizon.low) + 1 for one in findings if one.horizon)
        axes = figure.add_subplot(grid[0, :], ylim=(-0.3, farthest + 0.3), ylabel="Distance")
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        _draw_series(axes, "Planning horizon", lines, _horizon_mark)
    for column, (measure, words) in enumerate(measures.items() if cues else ()):
        for row, cue in enumerate(cues, top):
            above = figure.axes[-1] if row > top else None
            axes = figure.add_subplot(grid[row, column], sharey=above)
            axes.set_ylabel("" if column else "In the cue's direction")
            _draw_series(axes, f"{cue}: {words}", lines, partial(_trend_mark, cue, measure))
            axes.axhline(0, color=colours.GUIDE, linestyle=":", linewidth=1, zorder=0)
        widen_around_zero(axes, MARGIN * 2)
    _add_legend(figure, lines)
    return figure


def _horizon_mark(finding: Finding) -> _StepMark | None:
    if (horizon := finding.horizon) is None or horizon.value is None:
        return None
    return _StepMark(
        horizon.value, horizon.low, horizon.high or horizon.value, horizon.off_task, horizon.at_least
    )


def _trend_mark(name: str, measure: str, finding: Finding) -> _StepMark | None:
    cue = finding.cue(name)
    if cue is None or cue.verdict == "not-testable" or (one := getattr(cue.trend.basis, measure)) is None:
        return None
    return _StepMark(one.value, one.low, one.high, bool(cue.trend.off_task_at))


def _style(place: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[place % len(_COLOURS)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": _DASHES[place // len(_COLOURS) % len(_DASHES)],
    }


def _draw_series(
    axes: Axes, title: str, lines: NamedSeries, read: Callable[[Finding], _StepMark | None]
) -> None:
    _lay_out_steps(axes, sorted({step for one in lines.values() for step in one.points}))
    for place, series in enumerate(lines.values()):
        shift = (place - (len(lines) - 1) / 2) * min(3, 12 / len(lines))
        moved = offset_copy(axes.transData, axes.get_figure(root=True), x=shift, units="points")
        points = {step: read(finding) for step, finding in series.points.items()}
        style: dict[str, Any] = _style(place) | {"transform": moved, "markersize": 5}
        values = [one.value if one else float("nan") for one in points.values()]
        line: dict[str, Any] = style | {"marker": ""}
        bar: dict[str, Any] = line | {"linestyle": "-", "alpha": 0.5}
        axes.plot(list(points), values, **line)
        for step, one in points.items():
            if one:
                ends = [(step, one.low), (step, one.high)]
                axes.update_datalim(ends)
                axes.plot(*zip(*ends, strict=True), **bar)
                mark: dict[str, Any] = {"marker": "^", "markersize": 9} if one.at_least else {}
                face = "white" if one.off_task else style["color"]
                axes.plot(step, one.value, **style | mark, markerfacecolor=face)
    axes.autoscale_view()
    axes.set_title(title, fontsize=11, parse_math=False)


def _lay_out_steps(axes: Axes, steps: list[int]) -> None:
    """Set up the step axis. It is logarithmic if steps crowd at the start, as Pythia's 1, 2, 4, … 143,000 do."""
    if median(steps) < steps[-1] / 10:
        axes.set_xscale("symlog", linthresh=min(filter(None, steps)), linscale=0.5)
        axes.set_xlabel("Training step (logarithmic)")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 4, 5, 10]))
        axes.set_xlabel("Training step")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.update_datalim([(steps[0], 0), (steps[-1], 0)])


def _add_legend(figure: Figure, lines: NamedSeries) -> None:
    marks = {"linestyle": "", "color": "black"}
    keys = {name: _style(place) for place, name in enumerate(lines)}
    drawn = [line for axes in figure.axes for line in axes.lines]
    if any(line.get_markerfacecolor() == "white" for line in drawn):
        keys["off-task"] = marks | {"marker": "o", "markerfacecolor": "white"}
    if any(line.get_marker() == "^" for line in drawn):
        keys["at least"] = marks | {"marker": "^"}
    legend = figure.legend(
        [Line2D([], [], **style) for style in keys.values()],
        list(keys),
        loc="outside lower center",
        ncols=max(1, 120 // (max(map(len, keys)) + 8)),
        frameon=False,
    )
    for label in legend.get_texts():
        label.set_parse_math(False)
