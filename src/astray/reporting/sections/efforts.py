"""The horizon against reasoning effort, and against the tokens that the effort took."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.reporting import colours
from astray.reporting.content import Picture
from astray.reporting.names import RunNames, short
from astray.reporting.plotting import add_legend, draw_estimate, new_figure
from astray.reporting.sections.horizon_figures import horizon_mark
from astray.task.heuristics import BASE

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
    for (name, own), colour in zip(series.items(), itertools.cycle(colours.SERIES)):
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
