"""Words and a table for the controls of `measure`."""

from astray.analysis.findings import Finding, Reach
from astray.reporting.content import MISSING, Statement, Table, number
from astray.stats.controls import Control, ControlName, WhyNotRun

_TITLES: dict[ControlName, str] = {
    "context-size": "size of the context",
    "poor-fit": "fit of the curve",
    "taste": "constant taste",
    "direct-question": "direct question",
}
_WHY_NOT: dict[WhyNotRun, str] = {
    "never-fails": "the model never failed",
    "never-succeeds": "the model fails even next to the goal",
    "no-horizon": "there is no horizon to check",
    "off-task": "the model is off task",
    "lost-replies": "too many replies were lost",
    "window": "the model's window is too small",
    "max-distance": "--max-distance is too small",
    "protocol": "it needs the protocol score",
    "branches": "with over two branches, noise would pass for a taste",
    "model": "this network cannot read the question",
    "domain": "the domain has no words for the question",
    "asked-directly": "every question is direct",
    "earlier-release": "the run is from an earlier release",
}


def failures_in_words(finding: Finding, second_horizon: str = "") -> str:
    """Say what each failed control shows. `second_horizon` is that under the direct question, if there is one."""
    failed = [one for one in finding.controls if one.status == "failed"]
    undecided = [one for one in finding.controls if one.status == "undecided"]
    return " ".join([*(_failure(finding, one, second_horizon) for one in failed), *map(_doubt, undecided)])


def _doubt(control: Control) -> str:
    return (
        f"The control for the {_TITLES[control.name]} is undecided: it found {control.success:.0%} against "
        f"{control.expected:.0%} at distance {control.distance}, which is too far off to pass."
    )


def _failure(finding: Finding, control: Control, second_horizon: str) -> str:
    found, expected, distance = f"{control.success:.0%}", f"{control.expected:.0%}", control.distance
    if control.name == "context-size":
        return (
            f"The size of the context limits the model: at distance {distance} its success "
            f"is {expected} in small contexts, and {found} in those that are large enough for twice the horizon."
        )
    if control.name == "poor-fit":
        return (
            f"The curve does not fit: success rises from {expected} at distance {control.nearer} to {found} at "
            f"distance {distance}."
        )
    if control.name == "taste":
        return (
            f"A taste of about {control.taste:.1f} log-odds for one branch hides farther lookahead: at distance "
            f"{distance} the picks are right {expected} of the time, but the question still moves the scores the "
            f"right way in {found} of contexts."
        )
    horizon = f", and its horizon is {second_horizon}" if second_horizon else ""
    return (
        "The model can look farther ahead than it does when it solves. Asked directly which branch is needed, "
        f"it is right {found} of the time at distance {distance}{horizon}."
    )


def control_statements(finding: Finding) -> list[Statement]:
    words = failures_in_words(finding)
    return [Statement("Controls", words)] if words else []


def controls_table(reach: Reach | None) -> Table:
    return Table(
        "Controls",
        ["control", "result", "distance", "contexts", "found", "against"],
        [_row(one) for one in reach.controls] if reach else [],
        "Size: success near the goal in deep contexts, against the curve. Fit: whether success rises anywhere up to "
        "this distance. Taste: how often the question moves the scores the right way, against the success of the "
        "picks. Direct question: its success, against the curve.",
    )


def _row(control: Control) -> list[str]:
    result = control.status if control.why_not_run is None else f"not run: {_WHY_NOT[control.why_not_run]}"
    shares = [MISSING if one is None else number(one) for one in (control.success, control.expected)]
    return [
        _TITLES[control.name],
        result,
        str(control.distance or MISSING),
        str(control.contexts or MISSING),
        *shares,
    ]
