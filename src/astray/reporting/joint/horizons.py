"""Who plans farther: in a sentence, a figure and a table."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.reporting import colours
from astray.reporting.content import MISSING, Picture, Section, Table, interval, listed
from astray.reporting.joint.settings import joint_section
from astray.reporting.joint.sizes import COLUMN, in_both_sizes
from astray.reporting.names import rows_of
from astray.reporting.plotting import DISTANCE, label_rows, new_figure
from astray.reporting.sections import thinking
from astray.reporting.sections.horizon_figures import log_distances, mark_of, points_of
from astray.reporting.sections.horizon_words import flag, headline
from astray.reporting.sections.horizon_words import measured as kind_of
from astray.stats.estimates import FEWEST_TESTED
from astray.stats.horizons import Horizon
from astray.stats.trends import Trend
from astray.stats.verdicts import verdict_of

_CAPTION = (
    "Success with no cue and its fitted curve, and each horizon with its interval. A larger point has more problems. "
    "The horizon is where a curve crosses the dashed line, halfway between chance (dotted) and always right. "
    "An arrowhead marks a bound, and a hollow mark is off task or unclear."
)
_MOST_NAMED = 3


def _measured(findings: Sequence[Finding]) -> dict[str, tuple[Finding, Horizon]]:
    rows = rows_of([one for one in findings if one.horizon])
    return {name: (one, one.horizon) for name, [one, *_] in rows.items() if one.horizon}


def who_plans_farther(findings: Sequence[Finding]) -> str:
    """One plans farther only if its interval lies wholly above the other's. Empty with under two horizons."""
    if len(measured := _measured(findings)) < 2:
        return ""
    sound = {
        name: horizon
        for name, (one, horizon) in measured.items()
        if horizon.clear and not horizon.off_task and one.problems >= FEWEST_TESTED
    }

    def described(names: Sequence[str]) -> str:
        said = [f"{name} ({'horizon ' * (name in sound)}{_in_words(measured[name][0])})" for name in names]
        more = len(said) - _MOST_NAMED
        return listed([*said[:_MOST_NAMED], *[f"{more} more"] * (more > 0)])

    unsound = [name for name in measured if name not in sound]
    if len(sound) < 2:
        have = "have" if len(unsound) > 1 else "has"
        return f"These runs cannot say who plans farther: {described(unsound)} {have} no horizon to compare."
    first, *rest = sorted(sound, key=lambda name: -_place(sound[name]))
    level = [name for name in rest if _ceiling(sound[name]) >= (sound[first].fitted.low or 0)]
    if not level:
        words = f"{described([first])} plans farther than {described(rest)}"
    else:
        behind = [name for name in rest if name not in level]
        why = f"the intervals of {described([first, *level])} overlap"
        if cut := [name for name in level if sound[name].limited_by]:
            why = f"{described(cut)} might pass {described([first])} with more tokens"
        words = f"None is shown to plan farthest, since {why}"
        words += f"; {first} plans farther than {described(behind)}" if behind else ""
    if len({kind_of(measured[name][0]) for name in sound}) > 1:
        words += ", though a horizon with thinking and one without measure different things"
    return words + (f"; there is no horizon to compare for {described(unsound)}." if unsound else ".")


def _in_words(finding: Finding) -> str:
    return headline(finding) + flag(finding) + ", from too few problems" * (finding.problems < FEWEST_TESTED)


def _place(horizon: Horizon) -> float:
    return horizon.fitted.value or horizon.fitted.low or 0


def _ceiling(horizon: Horizon) -> float:
    """With a higher token limit, a model that was cut off might plan any distance."""
    return math.inf if (horizon.limited_by == "token-limit") else horizon.fitted.high or math.inf


def pictures(findings: Sequence[Finding]) -> list[Picture]:
    """For the page, if there are several horizons."""
    measured = _measured(findings)
    return [Picture("horizons", _CAPTION, partial(_figure, measured, 10))] * (len(measured) > 1)


def sections(findings: Sequence[Finding]) -> list[Section]:
    if not (measured := _measured(findings)):
        return []
    own = [one for one, _ in measured.values()]
    drawn = in_both_sizes("figure-horizons", _CAPTION, partial(_figure, measured))
    return [
        joint_section("figure-horizons", own, pictures=drawn),
        joint_section("table-horizons", own, tables=[_table(measured)]),
    ]


def _table(measured: dict[str, tuple[Finding, Horizon]]) -> Table:
    trends = [trend for one, _ in measured.values() for trend in one.trends]
    pulled = any(trend.pull for trend in trends)
    header = ["Model", "Horizon", *["Cue", *["Pull, near", "Pull, far"] * pulled, "Verdict"] * bool(trends)]
    rows = []
    for name, (finding, _) in measured.items():
        cues = [
            [one.condition + where, *_pulls(trend) * pulled, _verdict(trend)]
            for one in finding.trends
            for where, trend in (("", one), (", in thinking", thinking.first_branch(finding, one.condition)))
            if trend
        ]
        for place, cue in enumerate(cues or [[MISSING] * (len(header) - 2)]):
            rows.append([*(["", ""] if place else [name, _in_words(finding)]), *cue])
    note = "Horizons are in steps, and brackets hold intervals of 95% or more."
    if not all(trend.pull for trend in trends):
        note += " An uncontrolled cue marked only distractors, so disruption is not ruled out."
    return Table("Planning horizons", header, rows, note + " Each pull is given with its distance." * pulled)


def _verdict(trend: Trend) -> str:
    """With the distances that it says nothing of."""
    verdict, away = verdict_of(trend), trend.off_task_at
    near = trend.only_near and verdict == "no-shortcut"
    partly = f", off task at {listed(away)}" if away and verdict != "off-task" else ""
    return verdict + " within the horizon" * near + partly + ", uncontrolled" * (trend.pull is None)


def _pulls(trend: Trend) -> list[str]:
    found = trend.pull.by_distance if trend.pull else {}
    if not found:
        return [MISSING, MISSING]
    return [f"{interval(found[at], signed=True)} at {at}" for at in (min(found), max(found))]


def _figure(measured: dict[str, tuple[Finding, Horizon]], width: float) -> Figure:
    names = [textwrap.fill(name + flag(one), int(4 * width) + 8) for name, (one, _) in measured.items()]
    rows = len(names) * (0.12 + 0.13 * max(name.count("\n") + 1 for name in names))
    if width == COLUMN:
        figure = new_figure(width, 2.5 + rows)
        grid = figure.add_gridspec(2, 1, height_ratios=(2, 0.5 + rows))
        curves, marks = (figure.add_subfigure(grid[row]).add_subplot() for row in range(2))
    else:
        figure = new_figure(width, max(0.36 * width, 0.6 + rows))
        curves, marks = figure.subplots(1, 2, width_ratios=(3, 2))
    horizons = [horizon for _, horizon in measured.values()]
    for place, horizon in enumerate(horizons):
        _draw(curves, marks, horizon, place)
    alike = len({one.panel.guess for one in horizons}) == 1
    for place, horizon in enumerate(horizons[:1] if alike else horizons):
        colour = colours.GUIDE if alike else colours.SERIES[place % len(colours.SERIES)]
        for level, style in ((horizon.panel.guess, ":"), (horizon.panel.halfway, "--")):
            curves.axhline(level, color=colour, linestyle=style, linewidth=0.8, zorder=0)
    log_distances(curves, 1, max(one.farthest for one in horizons))
    curves.set(xlabel=DISTANCE, ylabel="Success at the fork", ylim=(0, 1.03))
    curves.invert_xaxis()
    curves.spines[["top", "right"]].set_visible(False)
    log_distances(marks, 1, max(2, *(one.fitted.high or one.farthest for one in horizons)))
    marks.set_xlabel("Horizon (steps)")
    label_rows(marks, names)
    return figure


def _draw(curves: Axes, marks: Axes, horizon: Horizon, place: int) -> None:
    colour, shape = colours.SERIES[place % len(colours.SERIES)], "osDPXph"[place % 7]
    for point in points_of(horizon):
        face = "white" if point.off_task else colour
        size = min(5, 1.5 + math.sqrt(point.share.n) / 2)
        curves.plot(point.distance, point.share.value, shape, color=colour, markerfacecolor=face, ms=size)
    if horizon.has_curve:
        line = np.geomspace(horizon.panel.distances[0], horizon.farthest, 100)
        curves.plot(line, horizon.curve.success(line), color=colour)
    if not horizon.off_task and (mark := mark_of(horizon)):
        marks.hlines(place, *mark.span, color=colour)
        face = colour if mark.sound else "white"
        marks.plot(
            mark.place,
            place,
            shape if mark.shape == "o" else mark.shape,
            color=colour,
            markerfacecolor=face,
            ms=4,
        )
    else:
        marks.plot(1, place, shape, color=colour, markerfacecolor="white", ms=3.5)
        words = "off task" if horizon.off_task else "no clear horizon"
        marks.annotate(words, (1, place), (6, 0), textcoords="offset points", color=colours.GREY, va="center")
