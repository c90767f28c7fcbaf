"""The section that follows trainings over their steps."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from astray.analysis.findings import Finding
from astray.analysis.series import Series
from astray.analysis.study import Analysis
from astray.reporting.caveats import caveats_of
from astray.reporting.content import Picture, Section, Statement, Table, interval
from astray.reporting.entries import is_complete
from astray.reporting.names import short
from astray.reporting.sections.checkpoint_figure import CAPTION, cues_in, over_steps, trend_for
from astray.reporting.sections.horizon_words import horizon_in_brief
from astray.stats.verdicts import verdict_of

MOST_IN_FULL = 4
"""With more checkpoints than this, only each training's last gets a section of its own."""


def across_checkpoints(analysis: Analysis) -> list[Section]:
    if not (series := analysis.series):
        return []
    said, pictures, tables = [], [], []
    for experiment in (experiments := dict.fromkeys(one.last.arm.experiment for one in series)):
        lines = _named([one for one in series if one.last.arm.experiment == experiment])
        where = f" in {experiment}" * (len(experiments) > 1)
        said += [Statement(name + where, _course(one)) for name, one in lines.items()]
        tables += [_horizons(lines), *(_effects(lines, cue, where) for cue in cues_in(lines))]
        if any(one.last.horizon for one in lines.values()) or cues_in(lines):
            pictures.append(Picture(f"checkpoints-{experiment}", CAPTION, partial(over_steps, lines)))
    subtitle = f"{len(set(analysis.checkpoints.values()))} checkpoints, by training step"
    said = [one for one in said if one.words] + _limits(analysis)
    tables = [one for one in tables if one.rows]
    caveats = caveats_of([finding for one in series for finding in one.points.values()])
    return [Section("Across checkpoints", subtitle, said, pictures, tables, caveats=caveats, overview=True)]


def in_full(analysis: Analysis) -> Analysis:
    """The part of an analysis that the other sections show."""
    if not analysis.series or len(analysis.checkpoints) <= MOST_IN_FULL:
        return analysis
    last = {one.last.folder for one in analysis.series}
    runs = [
        run
        for run in analysis.runs
        if any(one.folder in last or one.manifest.key not in analysis.checkpoints for one in run)
    ]
    kept = {one.folder for run in runs for one in run}
    pairs = [one for one in analysis.comparisons if one.finding.folder in kept]
    return replace(analysis, runs=runs, comparisons=pairs)


def _named(series: Sequence[Series]) -> dict[str, Series]:
    """Each by its training, and by the settings in which they differ."""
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


def _horizon(finding: Finding) -> str:
    elsewhere = finding.horizon is not None and finding.horizon.off_task
    return horizon_in_brief(finding) + " (off-task)" * elsewhere


def _basis(finding: Finding, cue: str) -> str:
    return "pull" if (trend := trend_for(finding, cue)) and trend.pull else "effect"


def _course(series: Series) -> str:
    """The first checkpoint and the last."""
    ends = {step: series.points[step] for step in (min(series.points), max(series.points))}
    words = []
    if series.last.horizon:
        horizons = (f"{_horizon(one)} at step {step:,}" for step, one in ends.items())
        words.append(f"The horizon is {' and '.join(horizons)}.")
    for cue in (trend.condition for trend in series.last.trends):
        effects = (
            f"{interval(trend.basis.mean, signed=True)} at step {step:,} ({verdict_of(trend)})"
            for step, one in ends.items()
            if (trend := trend_for(one, cue))
        )
        words.append(f"The {_basis(series.last, cue)} of {cue} is {' and '.join(effects)}.")
    return " ".join(words)


def _limits(analysis: Analysis) -> list[Statement]:
    said = []
    placed = [one for one in analysis.findings if one.manifest.key in analysis.checkpoints]
    if partial_runs := dict.fromkeys(one.model for one in placed if not is_complete(one)):
        said.append(
            Statement("Incomplete", f"These have only part of their trials: {'; '.join(partial_runs)}.")
        )
    if others := dict.fromkeys(
        o.model for o in analysis.findings if o.manifest.key not in analysis.checkpoints
    ):
        said.append(Statement("No step", f"These give no step, and are not plotted: {'; '.join(others)}."))
    shown = {one.folder for one in in_full(analysis).findings}
    if folded := [one.folder for one in placed if one.folder not in shown]:
        words = "Below, only the last checkpoint of each training is in full. For another, report on its run:"
        said.append(Statement("In full", words, command=shlex.join(["astray", "report", str(folded[0])])))
    return said


def _horizons(lines: Mapping[str, Series]) -> Table:
    rows = [
        [name, f"{step:,}", str(one.problems), _horizon(one)]
        for name, series in lines.items()
        for step, one in series.points.items()
        if one.horizon
    ]
    return Table("Horizon by step", ["training", "step", "problems", "horizon"], rows)


def _effects(lines: Mapping[str, Series], cue: str, where: str) -> Table:
    rows = [
        [
            name,
            f"{step:,}",
            str(one.problems),
            interval(trend.basis.mean, signed=True),
            interval(trend.basis.growth, signed=True),
            verdict_of(trend),
        ]
        for name, series in lines.items()
        for step, one in series.points.items()
        if (trend := trend_for(one, cue))
    ]
    basis = " or ".join(dict.fromkeys(_basis(one.last, cue) for one in lines.values()))
    header = ["training", "step", "problems", basis, "growth", "verdict"]
    return Table(f"Effect of {cue}{where} by step", header, rows)
