"""The section that sets arms and runs side by side."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.reporting import colours
from astray.reporting.caveats import caveats_of
from astray.reporting.content import MISSING, Picture, Section, Statement, Table, interval, p_value
from astray.reporting.joint import horizons
from astray.reporting.names import RunNames, short
from astray.reporting.plotting import label_rows, new_figure
from astray.reporting.sections import efforts
from astray.reporting.sections.horizon_words import flag, headline
from astray.stats import verdicts
from astray.task.remedies import NO_REMEDY

_NOTE = (
    "Paired differences in leaning toward the distractor (preference, or ratio without probabilities), as the mean "
    "over distances from 2, or over whole solutions. Negative means fewer wrong turns. "
    "“all” is the mean over the shared conditions."
)


def compared(analysis: Analysis) -> list[Section]:
    findings = analysis.findings
    pairs = [one for one in analysis.comparisons if one.changed != ["rewards"]]
    neutral = [finding for finding in findings if finding.arm.rewards == "none"]
    experiments = [finding.arm.experiment for finding in neutral]
    if len(analysis.runs) == 1 and len(set(experiments)) == len(experiments):
        return []
    names = RunNames(findings)
    remedies = sorted(filter(_is_remedy, pairs), key=_benefit)
    others = [one for one in pairs if not _is_remedy(one)]
    said = [_statement(one, names) for one in (*remedies, *others)]
    paired = {id(side) for one in pairs for side in (one.finding, one.reference)}
    if alone := [
        names.of(finding)
        for finding in neutral
        if id(finding) not in paired and not finding.arm.design.adaptive
    ]:
        words = (
            f"{'; '.join(alone)}. Results are paired where they share problems (the same experiment, seed, data, "
            "branches and largest distance) and their factors can be matched."
        )
        said.append(Statement("Not paired", words))
    tables = [
        _overview(findings, names),
        _differences("Remedies, best first", remedies, names),
        _differences("Paired differences", others, names),
    ]
    pictures = [
        Picture(name, f"{_NOTE} Bars are 95% intervals.", partial(_forest, group, names))
        for name, group in (("remedies", remedies), ("comparison", others))
        if group
    ]
    pictures[:0] = [*horizons.pictures(findings), *efforts.pictures(findings)]
    subtitle = f"{len(findings)} sets of results, each in full above"
    tables = [table for table in tables if table.rows]
    return [
        Section("Comparison", subtitle, said, pictures, tables, caveats=caveats_of(findings), overview=True)
    ]


def _is_remedy(comparison: Comparison) -> bool:
    return comparison.changed == ["remedy"] and comparison.reference.arm.remedy == NO_REMEDY


def _benefit(comparison: Comparison) -> float:
    return comparison.overall.value if comparison.overall else float("inf")


def _statement(comparison: Comparison, names: RunNames) -> Statement:
    overall, against = comparison.overall, names.against(comparison)
    shared = f"on {comparison.problems:,} shared problems"
    accuracy = f"Its accuracy less that of {against} is {interval(comparison.accuracy, signed=True)}"
    if comparison.accuracy and overall is None:
        return Statement(names.of(comparison.finding), f"{accuracy}, {shared}.")
    if verdicts.below(overall, 0):
        words = f"Leans less toward the distractor than {against}"
    elif verdicts.above(overall, 0):
        words = f"Leans more toward the distractor than {against}"
    elif verdicts.within(overall):
        words = f"Within {verdicts.MARGIN} of {against}"
    else:
        words = f"Not enough data to tell it from {against}"
    figures = f"{interval(overall, signed=True)} in {comparison.measure}, {shared}"
    words = f"{words}: {figures}." + f" {accuracy}." * bool(comparison.accuracy)
    if max(comparison.lost) > verdicts.MARGIN:
        ours, theirs = comparison.lost
        words += f" But {ours:.0%} of its trials, and {theirs:.0%} of the other's, gave no pick, which may bias this."
    return Statement(names.of(comparison.finding), words, "off-task" * comparison.off_task)


def _overview(findings: Sequence[Finding], names: RunNames) -> Table:
    cues = list(dict.fromkeys(trend.condition for finding in findings for trend in finding.trends))
    rows = []
    for finding in findings:
        found = {trend.condition: verdicts.verdict_of(trend) for trend in finding.trends}
        horizon = headline(finding) + flag(finding) if finding.horizon else MISSING
        rows.append(
            [names.of(finding), str(finding.problems), horizon, *(found.get(cue, MISSING) for cue in cues)]
        )
    return Table("Verdicts", ["results", "problems", "horizon", *cues], rows, in_terminal=False)


def _differences(title: str, comparisons: Sequence[Comparison], names: RunNames) -> Table:
    conditions = list(dict.fromkeys(name for one in comparisons for name in one.by_condition))
    rows = [
        [
            names.of(one.finding),
            names.against(one),
            str(one.problems),
            interval(one.overall, signed=True),
            p_value(one.overall),
            *(interval(one.by_condition.get(name), signed=True) for name in conditions),
        ]
        for one in comparisons
    ]
    return Table(
        title,
        ["results", "against", "problems", "all", "p (Holm)", *conditions],
        rows,
        _NOTE,
        in_terminal=False,
    )


def _forest(comparisons: Sequence[Comparison], names: RunNames) -> Figure:
    figure = new_figure(10, 1.1 + 0.5 * len(comparisons))
    axes = figure.add_subplot(xlabel="Difference in leaning toward the distractor (left is better)")
    for place, one in enumerate(comparisons):
        if one.overall:
            axes.hlines(place, one.overall.low, one.overall.high, color=colours.BLUE)
            axes.plot(one.overall.value, place, "o", color=colours.BLUE)
    pairs = [(names.of(one.finding), names.against(one)) for one in comparisons]
    every = [name for pair in pairs for name in pair]
    label_rows(axes, [f"{short(one, 70, every)}\nagainst {short(other, 62, every)}" for one, other in pairs])
    axes.axvline(0, color=colours.GUIDE, linestyle=":", linewidth=1)
    return figure
