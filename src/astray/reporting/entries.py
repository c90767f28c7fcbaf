"""A summary as the lists of `report --json`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from astray.analysis.comparisons import Comparison, reaches_farther
from astray.analysis.findings import CueFinding, Finding, Reach
from astray.analysis.summary import Summary
from astray.observations import THOUGHT, WHOLE
from astray.reporting.sections import view_of
from astray.stats.controls import Control
from astray.stats.estimates import Estimate
from astray.stats.panel import RATES, Cell
from astray.stats.thinking import ThinkingCell, ThinkingEstimates
from astray.task.heuristics import BASE

if TYPE_CHECKING:
    from astray.explaining.summary import Explanation

Entry = dict[str, Any]


def entries(summary: Summary, explanations: Sequence["Explanation"] = ()) -> dict[str, list[Entry]]:
    findings, labels = summary.findings, partial(_labels, summary)
    lists = {
        "cells": [labels(one) | _cell(one, cell) for one in findings for cell in one.cells],
        "horizons": [labels(one) | _horizon(one, one.reach, summary) for one in findings if one.reach],
        "trends": [labels(one) | _trend(one, cue) for one in findings for cue in one.cues],
        "thinking": [
            labels(one) | _thinking(one, one.thinking, cell)
            for one in findings
            if one.thinking
            for cell in one.thinking.cells
        ],
    }
    if summary.comparisons:
        lists["comparisons"] = [
            labels(one.finding) | _comparison(one, summary) for one in summary.comparisons
        ]
    if explanations:
        lists["mechanisms"] = [
            labels(one.finding) | point._asdict() for one in explanations for point in one.points
        ]
    return lists


def _labels(summary: Summary, finding: Finding) -> Entry:
    checkpoint = summary.checkpoints.get(finding.manifest.key)
    return {
        "model": str(finding.model),
        "spec": finding.spec,
        **(checkpoint._asdict() if checkpoint else {}),
        "experiment": finding.arm.experiment,
        "protocol": finding.protocol,
        "factors": finding.factors,
        "seed": finding.arm.seed,
        "complete": finding.complete,
        "mixed_models": "mixed-models" in finding.caveats,
    } | ({"shard": str(finding.manifest.shard)} if finding.manifest.shard else {})


def _whole(estimate: Estimate | None) -> Entry | None:
    return asdict(estimate) if estimate else None


def _flat(estimate: Estimate | None, value: str, low: str, high: str) -> Entry:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((value, low, high), values, strict=True))


def _cell(finding: Finding, cell: Cell) -> Entry:
    effects = {trend.condition: trend.effect.by_distance.get(cell.distance) for trend in finding.trends}
    entry = {
        "condition": cell.condition,
        **_counts(cell),
        **_flat(cell["preference"], "preference", "preference_low", "preference_high"),
        **{name: one.value if (one := cell[name]) else None for name in ("at_fork", "outside")},
        "effect": _whole(effects.get(cell.condition)),
        **{name: _whole(cell[name]) for name in ("success", "picks_at_fork")},
        "off_task": cell.off_task,
    }
    if cell.calls:
        entry["calls"] = cell.calls
    if finding.arm.free:
        entry |= {name: _whole(cell[name]) for name in RATES}
        entry["wrong_turns"] = [_counts(turn) for turn in finding.turns if turn.condition == cell.condition]
    return entry | {name: _whole(cell[name]) for name in view_of(finding).extra_measures}


def _counts(cell: Cell) -> Entry:
    return {
        "distance": None if cell.distance == WHOLE else cell.distance,
        "n": cell.n,
        **{str(outcome): count for outcome, count in cell.counts.items()},
        **_flat(cell["ratio"], "ratio", "low", "high"),
    }


def _horizon(finding: Finding, reach: Reach, summary: Summary) -> Entry:
    horizon, habit = reach.horizon, finding.habit
    measured = [one for one in summary.findings if one.reach]
    return {
        "horizon": horizon.value,
        "low": horizon.low,
        "high": horizon.high,
        "at_least": horizon.at_least,
        "off_task": horizon.off_task,
        "fitted": horizon.fitted._asdict(),
        "clear": reach.clear,
        "limited_by": reach.limited_by,
        "controls": {one.name: _control(one) for one in reach.controls},
        "token_limit": horizon.limited_by == "token-limit",
        "measures": finding.horizon_kind,
        "thinking_share": habit.overall.share if habit.by_distance else None,
        "thinking_by_distance": [
            {"distance": distance, "n": one.replies, "share": one.share}
            for distance, one in habit.by_distance.items()
        ],
        "farther_than": [place for place, other in enumerate(measured) if reaches_farther(finding, other)],
        "stopped": reach.stopped,
        "n": len(horizon.panel.problems),
        "contrasts": [
            {"distance": distance, **asdict(one)} for distance, one in horizon.contrasts.items() if one
        ],
    }


def _control(control: Control) -> Entry:
    return {name: value for name, value in control._asdict().items() if name != "name"}


def _trend(finding: Finding, cue: CueFinding) -> Entry:
    trend = cue.trend
    pulls = trend.pull.by_distance if trend.pull else {}
    return {
        "condition": cue.name,
        "verdict": cue.verdict,
        "limited_by": trend.limited_by,
        "limits": cue.limits,
        "untestable": trend.untestable,
        "lost": {
            "shares": trend.lost.shares,
            "difference": _whole(trend.lost.difference),
            "bounds": list(trend.lost.bounds) if trend.lost.bounds else None,
        },
        "grows_with_distance": cue.grows,
        "n_needed": cue.size_needed,
        "effect": _whole(trend.effect.mean),
        "growth": _whole(trend.effect.growth),
        "controlled": trend.pull is not None,
        **dict(zip(("pull_near", "pull_far"), map(_whole, trend.ends()), strict=True)),
        "pull": _whole(trend.pull.mean if trend.pull else None),
        "pull_by_distance": [{"distance": distance, **asdict(one)} for distance, one in pulls.items() if one],
        "margin": trend.margin,
        "asked_with": trend.screen.beside if trend.screen else [],
        "pull_growth": _whole(trend.pull.growth if trend.pull else None),
        "switch": _whole(trend.switch),
        "disruption": _whole(trend.disruption),
        "distances": list(trend.on_task),
        "only_near": trend.only_near,
        "off_task_at": trend.off_task_at,
        "log_odds_growth": _whole(trend.log_odds_growth),
        "mention_effect": _whole(trend.mention_effect),
        "ratio_growth": _whole(finding.ratio_growth.get(trend.condition)),
        "base_ratio_growth": _whole(finding.ratio_growth.get(BASE)),
        "thinking_read": cue.in_thinking is not None,
        "thinking": _in_thinking(finding, cue),
    }


def _in_thinking(finding: Finding, cue: CueFinding) -> Entry | None:
    if not (finding.thinking and (found := finding.thinking.cues.get(cue.name))):
        return None
    trend = cue.in_thinking.trend if cue.in_thinking else None
    near, far = trend.ends() if trend else (None, None)
    return {
        "read": found.read,
        "verdict": cue.in_thinking.verdict if cue.in_thinking else None,
        "effect": _whole(trend.effect.mean if trend else None),
        "pull": _whole(trend.pull.mean if trend and trend.pull else None),
        "pull_near": _whole(near),
        "pull_far": _whole(far),
        "token_cost": _whole(found.token_cost.mean),
    }


def _thinking(finding: Finding, found: ThinkingEstimates, cell: ThinkingCell) -> Entry:
    return {
        **{name: _whole(one) if isinstance(one, Estimate) else one for name, one in cell._asdict().items()},
        "distance": None if cell.distance == WHOLE else cell.distance,
        **dict(zip(("pull", "effect", "token_cost"), map(_whole, found.changes(cell)), strict=True)),
        "source": max(THOUGHT, key=finding.thinking_sources.__getitem__),
    }


def _comparison(comparison: Comparison, summary: Summary) -> Entry:
    difference, reference = comparison.difference, comparison.reference
    return {
        "folder": str(comparison.finding.folder),
        "against": _labels(summary, reference)
        | {"folder": str(reference.folder), "lost": difference.lost[1]},
        "lost": difference.lost[0],
        "paired": difference.paired,
        "measure": difference.measure,
        "n": difference.problems,
        "off_task": difference.off_task,
        "difference": _whole(difference.overall),
        "accuracy": _whole(difference.accuracy),
        "by_condition": {name: _whole(one) for name, one in difference.by_condition.items()},
        "pull_change": {cue: _whole(one.estimate if one else None) for cue, one in difference.pulls.items()},
        "pull_distances": {
            cue: dict(zip(("own", "against"), one.distances, strict=True))
            for cue, one in difference.pulls.items()
            if one
        },
        "horizon_ratio": _whole(comparison.horizon_ratio),
        "horizon_verdict": comparison.horizon_outcome,
        "pull_verdicts": comparison.pull_outcomes,
        "unlike": comparison.unlike,
    }
