"""Whether a report meets `--require-horizon` and `--require-pull`, and in what words it falls short."""

import logging

from astray.analysis.findings import CueFinding, Finding, Reach
from astray.analysis.summary import Summary
from astray.options.run import RequirementOptions
from astray.reporting.content import interval, listed, row_names
from astray.reporting.wording import horizon_headline, kind_in_full, why_limited
from astray.stats.gate import gate_of, most_gate_trials

log = logging.getLogger(__name__)


def shortfalls(
    summary: Summary, findings: list[Finding], wanted: RequirementOptions, complete: bool
) -> list[str]:
    """Return a sentence for each requirement that these findings do not meet, and log those that they do."""
    names, sentences = row_names(summary.asked_for), []
    requirements = [
        ("--require-horizon", wanted.require_horizon, _horizon_reasons),
        ("--require-pull", wanted.require_pull, _pull_reasons),
    ]
    for flag, limit, reasons_for in requirements:
        if limit and (
            reasons := reasons_for(findings, names, limit) if complete else ["the run is incomplete"]
        ):
            sentences.append(f"{flag} {limit:g} is not met: {'; '.join(reasons)}.")
    return sentences


def _horizon_reasons(findings: list[Finding], names: dict[int, str], wanted: float) -> list[str]:
    measured = [(one, one.reach) for one in findings if one.reach]
    if not measured:
        return ["the report has no horizon. Use astray measure, or the experiment horizon"]
    reasons = [
        f"{names[id(one)]}: {why}" for one, reach in measured if (why := _shortfall(one, reach, wanted))
    ]
    for one, _ in () if reasons else measured:
        # Python shows no notice below a warning, and anything but lookahead must be seen there too.
        level = logging.INFO if one.horizon_kind == "lookahead" else logging.WARNING
        log.log(level, "--require-horizon %g is met by %s: %s.", wanted, names[id(one)], kind_in_full(one))
    return reasons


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


def _pull_reasons(findings: list[Finding], names: dict[int, str], most: float) -> list[str]:
    reasons, passed = [], []
    for finding in findings:
        tested = [cue for cue in finding.cues if gate_of(cue.trend, most).standing != "exempt"]
        own = [why for cue in tested if (why := _why_not_within(finding, cue, most))]
        if not tested:
            own = ["no cue could be tested. Give --conditions a cue that the model can see"]
        # Once one cue is beyond the limit, the others are asked no further.
        beyond = [why for why in own if "is beyond" in why]
        reasons += [f"{names[id(finding)]}: {why}" for why in beyond or own]
        passed.append((names[id(finding)], tested))
    for name, cues in () if reasons else passed:
        met = f"--require-pull {most:g} is met by {name}, for {listed(cue.name for cue in cues)}"
        if any(cue.trend.only_near for cue in cues):
            log.warning("%s, but only within its horizon. This says nothing of farther goals.", met)
        else:
            log.info("%s.", met)
    return reasons


def _why_not_within(finding: Finding, cue: CueFinding, most: float) -> str | None:
    standing, distances = gate_of(cue.trend, most)
    pulls = [
        f"{interval(cue.trend.basis.by_distance.get(one), signed=True)} at distance {one}"
        for one in distances
    ]
    found = f" ({', '.join(pulls)})" if pulls else ""
    undecided = f"the pull of {cue.name} could not be decided"
    if standing == "beyond":
        return f"the pull of {cue.name} is beyond it{found}"
    if standing == "lost-replies":
        return f"{undecided}, since too many replies were lost"
    if standing == "off-task":
        return f"{undecided}, since the model is off task at distance {listed(distances)}"
    if standing == "within":
        return None
    if not finding.arm.design.adaptive:
        return f"{undecided} on {finding.problems:,} problems{found}. Raise -n, or use astray measure"
    if finding.arm.stopping.pull == most:
        return f"{undecided} within the limit of {most_gate_trials(most):,} trials at a distance{found}"
    return f"{undecided} on the trials so far{found}. astray measure --require-pull asks more"
