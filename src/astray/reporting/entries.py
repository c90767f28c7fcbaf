"""An analysis as the lists of `report --json`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.mechanisms.summary import Explanation
from astray.observations import THOUGHT, WHOLE
from astray.reporting.sections import thinking
from astray.reporting.sections.horizon_words import ending_of, measured
from astray.reporting.views.base import view_of
from astray.stats.cells import RATES, Cell
from astray.stats.estimates import Estimate
from astray.stats.horizons import Horizon
from astray.stats.thinking import Thinking, ThinkingCell
from astray.stats.trends import Trend
from astray.stats.verdicts import grows, verdict_of
from astray.task.heuristics import BASE

Entry = dict[str, Any]


def entries(analysis: Analysis, explanations: Sequence[Explanation] = ()) -> dict[str, list[Entry]]:
    findings, labels = analysis.findings, partial(_labels, analysis)
    lists = {
        "cells": [labels(one) | _cell(one, cell) for one in findings for cell in one.cells],
        "horizons": [labels(one) | _horizon(one, one.horizon) for one in findings if one.horizon],
        "trends": [labels(one) | _trend(one, trend, analysis) for one in findings for trend in one.trends],
        "thinking": [
            labels(one) | _thinking(one, one.thinking, cell)
            for one in findings
            if one.thinking
            for cell in one.thinking.cells
        ],
    }
    if analysis.comparisons:
        lists["comparisons"] = [
            labels(one.finding) | _comparison(one, analysis) for one in analysis.comparisons
        ]
    if explanations:
        lists["mechanisms"] = [
            labels(one.finding) | point._asdict() for one in explanations for point in one.points
        ]
    return lists


def _labels(analysis: Analysis, finding: Finding) -> Entry:
    checkpoint = analysis.checkpoints.get(finding.manifest.key)
    return {
        "model": str(finding.model),
        "spec": finding.spec,
        **(checkpoint._asdict() if checkpoint else {}),
        "experiment": finding.arm.experiment,
        "protocol": finding.protocol,
        "factors": finding.factors,
        "seed": finding.arm.seed,
        "complete": is_complete(finding),
        "mixed_models": len(finding.service.served) > 1,
    } | ({"shard": str(finding.manifest.shard)} if finding.manifest.shard else {})


def is_complete(finding: Finding) -> bool:
    return not (finding.unfinished or finding.manifest.shard)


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
    if finding.arm.free:
        entry |= {name: _whole(cell[name]) for name in RATES}
        entry["wrong_turns"] = [_counts(turn) for turn in finding.turns if turn.condition == cell.condition]
    return entry | {name: _whole(cell[name]) for name in view_of(finding).measures}


def _counts(cell: Cell) -> Entry:
    return {
        "distance": None if cell.distance == WHOLE else cell.distance,
        "n": cell.n,
        **{str(outcome): count for outcome, count in cell.counts.items()},
        **_flat(cell["ratio"], "ratio", "low", "high"),
    }


def _horizon(finding: Finding, horizon: Horizon) -> Entry:
    return {
        "horizon": horizon.value,
        "low": horizon.low,
        "high": horizon.high,
        "at_least": horizon.at_least,
        "off_task": horizon.off_task,
        "fitted": horizon.fitted._asdict(),
        "clear": horizon.clear,
        "token_limit": (horizon.limited_by == "token-limit"),
        "measures": measured(finding),
        "stopped": ending_of(finding),
        "n": len(horizon.panel.problems),
        "contrasts": [
            {"distance": distance, **asdict(one)} for distance, one in horizon.contrasts.items() if one
        ],
    }


def _trend(finding: Finding, trend: Trend, analysis: Analysis) -> Entry:
    return {
        "condition": trend.condition,
        "verdict": verdict_of(trend),
        "grows_with_distance": grows(trend),
        "n_needed": analysis.size_needed(finding, trend),
        "effect": _whole(trend.effect.mean),
        "growth": _whole(trend.effect.growth),
        "controlled": trend.pull is not None,
        **dict(zip(("pull_near", "pull_far"), map(_whole, trend.ends()), strict=True)),
        "pull": _whole(trend.pull.mean if trend.pull else None),
        "pull_growth": _whole(trend.pull.growth if trend.pull else None),
        "disruption": _whole(trend.disruption),
        "distances": list(trend.on_task),
        "only_near": trend.only_near,
        "off_task_at": trend.off_task_at,
        "log_odds_growth": _whole(trend.log_odds_growth),
        "mention_effect": _whole(trend.mention_effect),
        "ratio_growth": _whole(finding.ratio_growth[trend.condition]),
        "base_ratio_growth": _whole(finding.ratio_growth[BASE]),
        "thinking_read": thinking.is_read(finding, trend.condition),
        "thinking": _in_thinking(finding, trend.condition),
    }


def _in_thinking(finding: Finding, cue: str) -> Entry | None:
    if not (finding.thinking and (found := finding.thinking.cues.get(cue))):
        return None
    trend = thinking.first_branch(finding, cue)
    near, far = trend.ends() if trend else (None, None)
    return {
        "read": found.read,
        "verdict": trend and verdict_of(trend),
        "effect": _whole(trend.effect.mean if trend else None),
        "pull": _whole(trend.pull.mean if trend and trend.pull else None),
        "pull_near": _whole(near),
        "pull_far": _whole(far),
        "token_cost": _whole(found.token_cost.mean),
    }


def _thinking(finding: Finding, found: Thinking, cell: ThinkingCell) -> Entry:
    return {
        **{name: _whole(one) if isinstance(one, Estimate) else one for name, one in cell._asdict().items()},
        "distance": None if cell.distance == WHOLE else cell.distance,
        **dict(zip(("pull", "effect", "token_cost"), map(_whole, found.changes(cell)), strict=True)),
        "source": max(THOUGHT, key=finding.sources.__getitem__),
    }


def _comparison(comparison: Comparison, analysis: Analysis) -> Entry:
    return {
        "folder": str(comparison.finding.folder),
        "against": _labels(analysis, comparison.reference)
        | {"folder": str(comparison.reference.folder), "lost": comparison.lost[1]},
        "lost": comparison.lost[0],
        "measure": comparison.measure,
        "n": comparison.problems,
        "off_task": comparison.off_task,
        "difference": _whole(comparison.overall),
        "accuracy": _whole(comparison.accuracy),
        "by_condition": {name: _whole(one) for name, one in comparison.by_condition.items()},
    }
