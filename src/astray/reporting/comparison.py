"""The section that sets arms and runs side by side, with its statements, tables and figures."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.changes import Outcome
from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting import colours
from astray.reporting.advice import caveats_in_brief
from astray.reporting.content import (
    MISSING,
    Picture,
    RunNames,
    Section,
    Statement,
    Table,
    interval,
    listed,
    short,
    span,
    spoken,
    table_row,
    tested,
)
from astray.reporting.figures import horizon_mark
from astray.reporting.horizons_figure import horizon_rows, horizons_caption, horizons_figure
from astray.reporting.plotting import add_legend, draw_estimate, label_rows, new_figure, styles_of
from astray.reporting.wording import farther_than, horizon_in_a_row, verdict_with_limits
from astray.stats.estimates import Change
from astray.stats.levels import MARGIN
from astray.task.heuristics import BASE

_DrawPanel = Callable[[Axes, Sequence[Comparison]], None]

_LEANING_NOTE = (
    "Paired differences in leaning toward the distractor (preference, or ratio without probabilities), as the mean "
    "over distances from 2, or over whole solutions. Negative means fewer wrong turns. "
    "“all” is the mean over the shared conditions, in which a change in pull can cancel."
)
_PULL_NOTE = (
    "A change in pull is the first one's pull less the other's, so negative means less pull. Runs on the same "
    "problems are paired, at the distances that both were judged at. Two searches are paired under --like or "
    "--system, unless the horizon has moved past the far distance. Otherwise they are compared beyond each one's "
    "horizon, or else at a distance that both were asked."
)
_RATIO_NOTE = (
    "The ratio is the first one's horizon over the other's. There is none for a bound or an unclear horizon."
)
_PULL_CHANGES: dict[Change, str] = {
    "higher": "The pull of {} is stronger",
    "lower": "The pull of {} is weaker",
    "alike": f"The pull of {{}} differs by less than {MARGIN}",
    "open": "There is not enough data to tell the pulls of {} apart",
}
_LEANINGS: dict[Change, str] = {
    "higher": "It leans more toward the distractor",
    "lower": "It leans less toward the distractor",
    "alike": f"Within {MARGIN} under every condition",
    "open": "The mean over conditions shows no difference that is significant after correction",
}


def comparison_sections(summary: Summary) -> list[Section]:
    """Return the section that sets arms and runs side by side, or none if no two are of one experiment."""
    findings = summary.findings
    neutral = [finding for finding in findings if finding.arm.rewards == "none"]
    experiments = [finding.arm.experiment for finding in neutral]
    if len(summary.runs) == 1 and len(set(experiments)) == len(experiments):
        return []
    names, remedies = RunNames(findings), summary.remedies
    others = [one for one in summary.comparisons if not one.is_remedy and one.changed != ["rewards"]]
    pairs = [*remedies, *others]
    statements = [_statement(one, names) for one in pairs]
    sides = {id(side) for one in pairs for side in (one.finding, one.reference)}
    if alone := [names.of(finding) for finding in neutral if id(finding) not in sides]:
        words = (
            f"{'; '.join(alone)}. Results are paired where they share problems (the same experiment, seed, data, "
            "branches and largest distance) and their factors can be matched."
        )
        statements.append(Statement("Not paired", words))
    tables = [
        _verdicts_table(findings, names),
        _changes_table(pairs, names),
        _differences_table("Remedies, best first", remedies, names),
        _differences_table("Paired differences", others, names),
    ]
    pictures = [
        *all_horizons_pictures(findings),
        *effort_pictures(findings),
        *_difference_pictures("remedies", remedies, names),
        *_difference_pictures("comparison", others, names),
    ]
    subtitle = f"{len(findings)} sets of results, each in full above"
    tables = [table for table in tables if table.rows]
    return [
        Section(
            "Comparison",
            subtitle,
            statements,
            pictures,
            tables,
            caveats=caveats_in_brief(findings),
            overview=True,
        )
    ]


def _statement(comparison: Comparison, names: RunNames) -> Statement:
    difference = comparison.difference
    problems = f"on {difference.problems:,} shared problems" if difference.paired else "not paired"
    words = [
        f"Against {names.against(comparison)}, {problems}.",
        *([outcomes_in_words(comparison)] if comparison.is_before_and_after else []),
        *_horizon_sentences(comparison),
        *_pull_sentences(comparison),
        *_leaning_sentences(comparison),
    ]
    if difference.accuracy:
        words.append(f"Its accuracy less the other's is {interval(difference.accuracy, signed=True)}.")
    if comparison.may_be_biased:
        ours, theirs = difference.lost
        words.append(
            f"But {ours:.0%} of its trials, and {theirs:.0%} of the other's, gave no pick, which may bias this."
        )
    return Statement(names.of(comparison.finding), " ".join(words), "off-task" if difference.off_task else "")


_OUTCOMES: dict[Outcome, str] = {
    "better": "is better",
    "worse": "is worse",
    "kept": "is kept",
    "not-enough-data": "has not enough data to judge it",
}


_MOST_CHANGES = 3


def changes_in_words(summary: Summary) -> list[str]:
    """Return a short paragraph for each of the first comparisons that `--like` or `--system` asked for."""
    names = RunNames(summary.asked_for)
    return [
        f"{short(names.of(one.finding), 60)}, against {short(names.against(one), 60)}. {outcomes_in_words(one)}"
        for one in [one for one in summary.comparisons if one.is_before_and_after][:_MOST_CHANGES]
    ]


def outcomes_in_words(comparison: Comparison) -> str:
    """Say of the horizon and of each pull whether it is better, worse or kept, with the figure for that."""
    words = []
    if outcome := comparison.horizon_outcome:
        ratio = f" ({interval(comparison.horizon_ratio)} times as far)" if comparison.horizon_ratio else ""
        words.append(f"The horizon {_OUTCOMES[outcome]}{ratio}.")
    elif comparison.unlike:
        words.append(
            f"The horizons cannot be compared, since they differ in {listed(map(spoken, comparison.unlike))}."
        )
    for cue, pulled in comparison.pull_outcomes.items():
        change = comparison.difference.pulls[cue]
        moved = f" (it moved by {interval(change.estimate, signed=True)})" if change else ""
        words.append(f"The pull of {cue} {_OUTCOMES[pulled]}{moved}.")
    return " ".join(words)


def _horizon_sentences(comparison: Comparison) -> list[str]:
    if not (comparison.finding.reach and comparison.reference.reach):
        return []
    words = []
    if comparison.farther is comparison.finding:
        words.append(f"It {farther_than(comparison.finding)} the other.")
    elif comparison.farther:
        words.append(f"The other {farther_than(comparison.farther)} it does.")
    if ratio := comparison.horizon_ratio:
        unlike = ""
        if comparison.unlike:
            unlike = f", but they differ in {listed(map(spoken, comparison.unlike))} and are not ranked"
        words.append(f"Its horizon is {interval(ratio)} times the other's{unlike}.")
    else:
        words.append("Their horizons have no ratio, since one is a bound or unclear.")
    return words


def _pull_sentences(comparison: Comparison) -> list[str]:
    words = []
    for cue, change in comparison.difference.pulls.items():
        if change:
            ours, theirs = map(span, change.distances)
            where = f"over distances {ours}" if len(change.distances[0]) > 1 else f"at distance {ours}"
            if ours != theirs:
                where += f" against {theirs}"
            shown = _PULL_CHANGES[comparison.pulls[cue]].format(cue)
            words.append(f"{shown}: {interval(change.estimate, signed=True)} {where}.")
    return words


def _leaning_sentences(comparison: Comparison) -> list[str]:
    difference = comparison.difference
    if difference.overall is None:
        return []
    words = [
        f"{_LEANINGS[comparison.leaning]}: {interval(difference.overall, signed=True)} in {difference.measure}."
    ]
    differing = [
        f"{interval(difference.by_condition[name], signed=True)} under {name}"
        for name, change in comparison.conditions.items()
        if change in ("higher", "lower") and change != comparison.leaning
    ]
    if differing:
        words.append(f"But that mean hides a difference of {listed(differing)}.")
    return words


def _verdicts_table(findings: Sequence[Finding], names: RunNames) -> Table:
    cues = list(dict.fromkeys(cue.name for finding in findings for cue in finding.cues))
    rows = []
    for finding in findings:
        found = {cue.name: verdict_with_limits(cue) for cue in finding.cues}
        horizon = horizon_in_a_row(finding) if finding.reach else None
        rows.append(table_row(names.of(finding), finding.problems, horizon, *map(found.get, cues)))
    return Table("Verdicts", ["results", "problems", "horizon", *cues], rows, in_terminal=False)


def _changes_table(comparisons: Sequence[Comparison], names: RunNames) -> Table:
    cues = list(dict.fromkeys(cue for one in comparisons for cue in one.pulls))
    rows = []
    for one in comparisons:
        if one.pulls or one.horizon_ratio:
            changes = map(one.difference.pulls.get, cues)
            pulls = [interval(change.estimate, signed=True) if change else MISSING for change in changes]
            unlike = ", ".join(map(spoken, one.unlike)) or MISSING
            rows.append(
                table_row(names.of(one.finding), names.against(one), one.horizon_ratio, unlike, *pulls)
            )
    header = ["results", "against", "ratio of horizons", "unlike in", *(f"pull of {cue}" for cue in cues)]
    return Table(
        "Changes in horizon and pull", header, rows, f"{_RATIO_NOTE} {_PULL_NOTE}", in_terminal=False
    )


def _differences_table(title: str, comparisons: Sequence[Comparison], names: RunNames) -> Table:
    conditions = list(dict.fromkeys(name for one in comparisons for name in one.conditions))
    rows = [
        table_row(
            names.of(one.finding),
            names.against(one),
            one.difference.problems,
            *tested(one.difference.overall),
            *(interval(one.difference.by_condition.get(name), signed=True) for name in conditions),
        )
        for one in comparisons
        if one.difference.paired
    ]
    header = ["results", "against", "problems", "all", "p (Holm)", *conditions]
    return Table(title, header, rows, _LEANING_NOTE, in_terminal=False)


def _difference_pictures(name: str, comparisons: Sequence[Comparison], names: RunNames) -> list[Picture]:
    """Return one figure with a panel for the pulls and one for the leaning, as far as there are any."""
    panels: dict[str, _DrawPanel] = {}
    if any(one.pulls for one in comparisons):
        panels[_PULL_NOTE] = _draw_pulls
    if any(one.difference.overall for one in comparisons):
        panels[_LEANING_NOTE] = _draw_leanings
    if not panels:
        return []
    caption = f"{' '.join(panels)} Bars are intervals of 95% or more."
    return [Picture(name, caption, partial(_differences_figure, comparisons, names, list(panels.values())))]


def _differences_figure(
    comparisons: Sequence[Comparison], names: RunNames, panels: Sequence[_DrawPanel]
) -> Figure:
    figure = new_figure(10, 1.4 + 0.5 * len(comparisons))
    pairs = [(names.of(one.finding), names.against(one)) for one in comparisons]
    every = [name for pair in pairs for name in pair]
    labels = [f"{short(one, 56, every)}\nagainst {short(other, 48, every)}" for one, other in pairs]
    for place, draw in enumerate(panels, 1):
        axes = figure.add_subplot(1, len(panels), place)
        draw(axes, comparisons)
        label_rows(axes, labels)
        axes.tick_params(labelleft=place == 1)
        axes.axvline(0, color=colours.GUIDE, linestyle=":", linewidth=1)
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, -2 * MARGIN), max(high, 2 * MARGIN))
    if _draw_pulls in panels:
        add_legend(figure, figure.axes[0])
    return figure


def _draw_pulls(axes: Axes, comparisons: Sequence[Comparison]) -> None:
    styles = styles_of(cue for one in comparisons for cue in one.pulls)
    for order, (cue, (colour, marker)) in enumerate(styles.items()):
        shift = 0.7 * (order - (len(styles) - 1) / 2) / len(styles)
        for place, one in enumerate(comparisons):
            if change := one.difference.pulls.get(cue):
                pull = change.estimate
                draw_estimate(
                    axes, place + shift, pull.value, pull.ends, colour, marker, sideways=True, label=cue
                )
    axes.set_xlabel("Change in pull\n(left is less)")


def _draw_leanings(axes: Axes, comparisons: Sequence[Comparison]) -> None:
    for place, one in enumerate(comparisons):
        if overall := one.difference.overall:
            draw_estimate(axes, place, overall.value, overall.ends, colours.GREY, sideways=True)
    axes.set_xlabel("Difference in leaning toward the distractor\n(left is better)")


def all_horizons_pictures(findings: Sequence[Finding]) -> list[Picture]:
    """Return the page's figure of all horizons together, if there are several."""
    if len(measured := horizon_rows(findings)) < 2:
        return []
    return [Picture("horizons", horizons_caption(measured), partial(horizons_figure, measured, 10))]


_EFFORT, _DEFAULT_EFFORT = "reasoning_effort", "default"
_EFFORT_ORDER = ("none", "minimal", "low", "medium", "on", "high", "xhigh", "max", _DEFAULT_EFFORT)
_EFFORTS_CAPTION = (
    "Each fitted horizon with its interval, against the reasoning effort and against the mean thinking tokens in "
    "the trials that it rests on. A search asks near the horizon, so a farther one has longer problems too. An "
    "arrowhead marks a bound, and a hollow mark is off task or unclear. Without thinking the horizon is lookahead, "
    "and with it written search. An effort whose tokens are unknown is missing on the right."
)


def effort_pictures(findings: Sequence[Finding]) -> list[Picture]:
    """Return the figure of the horizon against reasoning effort, if any model was asked at several efforts."""
    names, series = RunNames(findings), dict[str, list[Finding]]()
    for finding in findings:
        if finding.horizon:
            series.setdefault(names.without(finding, _EFFORT, "protocol") or finding.model, []).append(
                finding
            )
    series = {name: own for name, own in series.items() if len(set(map(_effort, own))) > 1}
    return [Picture("efforts", _EFFORTS_CAPTION, partial(_efforts_figure, series))] if series else []


def mean_thinking_tokens(finding: Finding) -> float | None:
    """Return the mean over the trials that the horizon rests on, or None if it is unknown."""
    if finding.thinking is None or finding.horizon is None:
        return None if finding.thinking_sources["unknown"] else 0
    panel = finding.thinking.panel
    panel = panel.only(sorted(set(finding.horizon.panel.problems) & set(panel.problems)))
    total, count = np.sum([panel.parts("tokens", BASE, one) for one in panel.distances], axis=(0, 2))
    return float(total / count) if count else None


def _effort(finding: Finding) -> str:
    return str(finding.factors.get(_EFFORT, _DEFAULT_EFFORT))


def _efforts_figure(series: dict[str, list[Finding]]) -> Figure:
    given = dict.fromkeys(_effort(one) for own in series.values() for one in own)
    efforts = [one for one in _EFFORT_ORDER if one in given] + [
        one for one in given if one not in _EFFORT_ORDER
    ]
    figure = new_figure(10, 4.4)
    left = figure.add_subplot(1, 2, 1, xlabel="Reasoning effort", ylabel="Planning horizon (steps)")
    right = figure.add_subplot(1, 2, 2, xlabel="Mean thinking tokens a trial", sharey=left)
    for (name, own), colour in zip(series.items(), colours.series(len(series)), strict=True):
        own = sorted(own, key=lambda one: efforts.index(_effort(one)))
        places = [efforts.index(_effort(one)) for one in own]
        for axes, xs in ((left, places), (right, list(map(mean_thinking_tokens, own)))):
            line = []
            for x, reach in zip(xs, (one.reach for one in own), strict=True):
                if x is not None and reach and (mark := horizon_mark(reach)):
                    line.append((x, mark.place))
                    shape = {">": "^", "<": "v"}.get(mark.shape, mark.shape)
                    draw_estimate(axes, x, mark.place, mark.ends, colour, shape, hollow=not mark.is_sound)
            label = short(name, 50, list(series))
            axes.plot([x for x, _ in line], [y for _, y in line], color=colour, zorder=0, label=label)
    left.set_xticks(range(len(efforts)), efforts, parse_math=False)
    left.set_xlim(-0.4, len(efforts) - 0.6)
    left.set_ylim(0, None)
    add_legend(figure, left)
    return figure
