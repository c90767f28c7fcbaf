"""The top of the page: what was measured, what was found, and the figure of the three curves."""

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting import colours
from astray.reporting.advice import caveats_in_brief, caveats_in_full
from astray.reporting.bars import Bars, bars_of, panel_of_condition
from astray.reporting.comparison import changes_in_words
from astray.reporting.content import Picture, Statement, caution, counted, names_of, short
from astray.reporting.plain import Narrator, cue_in_words, what_was_measured
from astray.reporting.plotting import add_legend, log_distances, new_figure
from astray.reporting.wording import unit_of
from astray.stats.estimates import proportion
from astray.stats.panel import Panel
from astray.task.heuristics import BASE, on_the_right

MOST_SHOWN = 6
_MOST_ABOVE_THE_FIGURE = 2
_MOST_PANELS = 3
_MOST_POINTS, _ENOUGH_TRIALS = 6, 60
CURVES = "curves"


class Opening(NamedTuple):
    """This is for a reader who is new to all this, and should fit on one screen."""

    measured: str
    lead: list[str]
    """These sentences set the models side by side, if there are several."""
    first_findings: list[Statement]
    """These stand above the figure."""
    caution: str
    picture: Picture | None
    later_findings: list[Statement]
    cautions: list[str]
    bars: Bars


def opening_of(summary: Summary) -> Opening:
    findings, narrator = summary.asked_for, Narrator(summary)
    named = _in_order(summary)
    shown = named[:MOST_SHOWN]
    leader = shown[0][1]
    is_one_model = len({one.model for one in findings}) == 1
    cautions = [
        statement.words if is_one_model else f"{one.model[:200]}: {statement.words}"
        for _, one in shown
        for statement in caveats_in_full(one)
    ]
    if len(named) > len(shown):
        cautions.append(f"These are {len(shown)} of {len(named)} sets of results. The rest follow.")
    lead = changes_in_words(summary) or list(filter(None, [narrator.together()]))
    if len(findings) == 1 and (statements := narrator.statements(leader)):
        above = len(statements)
    else:
        statements = [Statement(name, narrator.paragraph(one)) for name, one in shown]
        above = len(statements) if len(statements) <= _MOST_ABOVE_THE_FIGURE else int(not lead)
    peers = [(name, one) for name, one in shown if one.arm.experiment == leader.arm.experiment]
    return Opening(
        measured=what_was_measured([one for _, one in shown]),
        lead=lead,
        first_findings=statements[:above],
        caution=caution(caveats_in_brief([one for _, one in shown])),
        picture=_curves_picture(peers),
        later_findings=statements[above:],
        cautions=list(dict.fromkeys(cautions)),
        bars=bars_of(peers, is_only_experiment=len(peers) == len(shown)),
    )


def _in_order(summary: Summary) -> list[tuple[str, Finding]]:
    """Return the sets of results with their names, the leading experiment first. If not all fit, the farthest lead."""
    findings = summary.asked_for
    named = sorted(
        zip(names_of(findings), findings, strict=True),
        key=lambda one: (one[1].arm.rewards != "none", one[1].arm.design.rank),
    )
    named = [one for one in named if one[1].arm.rewards == named[0][1].arm.rewards]
    if len(named) <= MOST_SHOWN:
        return named
    names = {id(one): name for name, one in named}
    return [(names[id(one)], one) for one in summary.ranking.by_prominence([one for _, one in named])]


class _Curves(NamedTuple):
    """This is one panel of the figure. `cue` is None for a model that had no cue."""

    title: str
    finding: Finding
    cue: str | None


def _curves_picture(peers: Sequence[tuple[str, Finding]]) -> Picture | None:
    """Give one model a panel for each cue, and several models a panel each, for the cue that sways most of them."""
    # The curves of a model that is off task would lie at chance, as if it were guessing.
    if not (peers := [(name, one) for name, one in peers if not one.off_task]):
        return None
    leader = peers[0][1]
    if leader.arm.free or leader.panel.measure != leader.panel.leaning:
        return None
    cues = [cue for _, one in peers for cue in one.cues if cue.verdict != "not-testable"]
    names = sorted(
        dict.fromkeys(cue.name for cue in cues),
        key=lambda name: -sum(one.sways for one in cues if one.name == name),
    )
    if len(peers) == 1 and names:
        who = f"{short(leader.model, 30)}\n"
        panels = [_Curves(f"{who}Cue: {cue_in_words(leader, name).name}", leader, name) for name in names]
    else:
        every, cue = [name for name, _ in peers], next(iter(names), None)
        about = f"\nCue: {cue_in_words(leader, cue).name}" if cue else ""
        panels = [_Curves(short(name, 40, every) + about, one, cue) for name, one in peers]
    caption = (
        "A cue that pulls the model parts the two coloured curves. The dotted line is chance, and bars are 95% "
        "intervals. A pick of neither branch counts as a guess, and nearby distances with few trials are drawn as one."
    )
    if len(panels) > _MOST_PANELS:
        caption += f" These are the first {_MOST_PANELS} of {counted(len(panels), 'panel')}."
    return Picture(CURVES, caption, partial(_curves_figure, panels[:_MOST_PANELS]))


def _curves_figure(panels: Sequence[_Curves]) -> Figure:
    figure = new_figure(10, 2.9)
    every_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, finding, cue) in zip(every_axes, panels, strict=True):
        sides = [(BASE, "no cue", colours.GREY, "o")]
        if cue:
            sides.insert(0, (cue, "cue on the wrong turn", colours.VERMILION, "s"))
            sides.append((on_the_right(cue), "cue on the right step", colours.BLUE, "^"))
        for condition, label, colour, marker in sides:
            if condition in finding.arm.conditions and (panel := panel_of_condition(finding, condition)):
                _draw_wrong_turns(axes, panel, condition, color=colour, marker=marker, label=label)
        axes.axhline(finding.chance, color=colours.GUIDE, linestyle=":", linewidth=1, zorder=0)
        axes.set_xlabel(f"{unit_of(finding).capitalize()}s left to the goal")
        lines = (textwrap.fill(line, 100 // len(panels) + 5) for line in title.splitlines())
        axes.set_title("\n".join(lines), fontsize=10, parse_math=False)
    asked = [distance for one in panels for distance in one.finding.panel.distances]
    log_distances(every_axes[0], min(asked), max(asked))
    every_axes[0].invert_xaxis()
    every_axes[0].set(ylabel="Wrong turns", ylim=(-0.03, 1.03))
    every_axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, *every_axes)
    return figure


def _pooled(trials: dict[int, float]) -> list[list[int]]:
    """Join neighbouring distances that have few of the trials, as a search leaves many, so that noise is no trend."""
    least = min(sum(trials.values()) / _MOST_POINTS, _ENOUGH_TRIALS)
    groups: list[list[int]] = []
    for distance in trials:
        is_thin = groups and sum(trials[one] for one in groups[-1]) < least and trials[distance] < least
        if is_thin and distance <= 1.5 * groups[-1][0]:
            groups[-1].append(distance)
        else:
            groups.append([distance])
    return groups


def _draw_wrong_turns(axes: Axes, panel: Panel, condition: str, **style: str) -> None:
    """Draw one curve, with its intervals. A pick away from the fork counts as a guess."""
    parts = {distance: panel.parts("success", condition, distance) for distance in panel.distances}
    trials = {distance: total for distance, (_, own) in parts.items() if (total := own.sum())}
    places, shares = [], []
    for group in _pooled(trials):
        if success := proportion(*np.sum([parts[distance] for distance in group], axis=0)):
            places.append(np.exp(np.average(np.log(group), weights=[trials[one] for one in group])))
            shares.append(1 - success.value)
            axes.vlines(places[-1], 1 - success.high, 1 - success.low, color=style["color"], alpha=0.4)
    axes.plot(places, shares, markersize=5, **style)  # type: ignore[arg-type]
