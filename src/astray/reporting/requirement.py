"""`--require-horizon`: whether a report shows, beyond its interval, that every horizon reaches a distance."""

import logging

from astray.analysis.findings import Finding
from astray.analysis.reach import Reach
from astray.errors import HorizonNotReachedError
from astray.reporting.names import row_names
from astray.reporting.report import Report
from astray.reporting.sections.horizon_words import horizon_headline, kind_in_full, why_limited

log = logging.getLogger(__name__)


def check_horizon(report: Report, wanted: float) -> None:
    """Raise an error unless every horizon's interval starts at `wanted` or beyond. Log what kind met it."""
    measured = [(one, one.reach) for one in report._summary.findings if one.reach]
    names = row_names([one for one, _ in measured])
    reasons = [
        f"{names[id(one)]}: {why}" for one, reach in measured if (why := _shortfall(one, reach, wanted))
    ]
    if not report.complete:
        reasons = ["the run is incomplete"]
    elif not measured:
        reasons = ["the report has no horizon. Use astray measure, or the experiment horizon"]
    if reasons:
        raise HorizonNotReachedError(
            f"--require-horizon {wanted:g} is not met: {'; '.join(reasons)}.", report
        )
    for one, _ in measured:
        # Python shows no notice below a warning, and anything but lookahead must be seen there too.
        level = logging.INFO if one.horizon_kind == "lookahead" else logging.WARNING
        log.log(level, "--require-horizon %g is met by %s: %s.", wanted, names[id(one)], kind_in_full(one))


def _shortfall(finding: Finding, reach: Reach, wanted: float) -> str | None:
    if reach.standing == "off-task":
        return "it is off task"
    if reach.is_unclear:
        return f"it has {horizon_headline(reach)}"
    if finding.searches_unasked:
        return (
            f"its horizon is not lookahead, but {kind_in_full(finding)}. To require lookahead, use "
            "--protocol continue or score, or --reasoning-effort none. To require a written search, "
            "ask for one with another --reasoning-effort"
        )
    if not reach.floor:
        return "its interval starts below the nearest distance asked"
    if reach.floor >= wanted:
        return None
    # Rounded down, so that a near miss does not read as a hit.
    start = f"its interval starts at {int(reach.floor * 100) / 100:g}"
    if reach.horizon.limited_by:
        return start + why_limited(reach)
    return f"{start}, and it was not asked far enough to fail" if reach.horizon.at_least else start
