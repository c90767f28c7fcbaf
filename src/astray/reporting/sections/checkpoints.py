"""The section that follows trainings over their steps."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from astray.analysis.findings import Finding
from astray.analysis.series import Series
from astray.analysis.summary import Summary
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import Picture, Section, Statement, Table, interval
from astray.reporting.names import short
from astray.reporting.sections.checkpoint_figure import STEPS_CAPTION, cues_of_series, figure_over_steps
from astray.reporting.sections.cue_words import verdict_with_limits
from astray.reporting.sections.horizon_words import horizon_in_a_list, horizon_in_whole_steps, kind_in_brief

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
