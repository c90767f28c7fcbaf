"""`--require-horizon`: whether a report shows, beyond its interval, that every horizon reaches a distance."""

from collections.abc import Mapping
from typing import Any

from astray.errors import HorizonNotReachedError
from astray.reporting.report import Report


def require_horizon(report: Report, wanted: float) -> None:
    reasons = [f"{_name(one)}: {why}" for one in report.horizons if (why := _shortfall(one, wanted))]
    if not report.complete:
        reasons = ["the run is incomplete"]
    elif not report.horizons:
        reasons = ["the report has no horizon. Use astray measure, or the experiment horizon"]
    if reasons:
        raise HorizonNotReachedError(
            f"--require-horizon {wanted:g} is not met: {'; '.join(reasons)}.", report
        )


def _name(horizon: Mapping[str, Any]) -> str:
    effort = horizon["factors"].get("reasoning_effort")
    return f"{horizon['model']}{f' at effort {effort}' if effort else ''}"


def _shortfall(horizon: Mapping[str, Any], wanted: float) -> str | None:
    low = horizon["fitted"]["low"]
    if horizon["off_task"]:
        return "it is off task"
    if horizon["horizon"] is None or not horizon["clear"]:
        return "it has no clear horizon"
    if low is None:
        return "its interval starts below the nearest distance asked"
    if low >= wanted:
        return None
    # Rounded down, so that a near miss does not read as a hit.
    start = f"its interval starts at {int(low * 100) / 100:g}"
    if horizon["token_limit"]:
        return f"{start}, and its replies ran into the token limit"
    return f"{start}, and it was not asked far enough to fail" if horizon["at_least"] else start
