"""Findings as the lists of `report --json`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from astray.analysis.cells import Cell
from astray.analysis.estimates import Estimate
from astray.analysis.findings import Finding
from astray.analysis.trends import Trend
from astray.analysis.verdicts import grows
from astray.task.heuristics import BASE

Entry = dict[str, Any]


def entries(findings: Sequence[Finding]) -> dict[str, list[Entry]]:
    return {
        "cells": [_labels(one) | _cell(one, cell) for one in findings for cell in one.cells],
        "horizons": [],
        "trends": [_labels(one) | _trend(one, trend) for one in findings for trend in one.trends],
    }


def _labels(finding: Finding) -> Entry:
    return {
        "model": finding.model,
        "experiment": finding.arm.experiment,
        "protocol": finding.manifest.settings.protocol,
        "factors": finding.arm.factors,
        "seed": finding.arm.seed,
        "complete": finding.complete,
    }


def _whole(estimate: Estimate | None) -> Entry | None:
    return asdict(estimate) if estimate else None


def _flat(estimate: Estimate | None, value: str, low: str, high: str) -> Entry:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((value, low, high), values, strict=True))


def _cell(finding: Finding, cell: Cell) -> Entry:
    effects = {trend.condition: trend.by_distance[cell.distance] for trend in finding.trends}
    return {
        "condition": cell.condition,
        "distance": cell.distance,
        "n": cell.n,
        **{str(outcome): count for outcome, count in cell.counts.items()},
        **_flat(cell.ratio, "ratio", "low", "high"),
        **_flat(cell.preference, "preference", "preference_low", "preference_high"),
        "at_fork": cell.at_fork.value if cell.at_fork else None,
        "outside": cell.outside.value if cell.outside else None,
        "effect": _whole(effects.get(cell.condition)),
    }


def _trend(finding: Finding, trend: Trend) -> Entry:
    return {
        "condition": trend.condition,
        "verdict": finding.verdict(trend),
        "grows_with_distance": grows(trend),
        "effect": _whole(trend.effect),
        "growth": _whole(trend.growth),
        "log_odds_growth": _whole(trend.log_odds_growth),
        "ratio_growth": _whole(finding.ratio_growth[trend.condition]),
        "base_ratio_growth": _whole(finding.ratio_growth[BASE]),
    }
