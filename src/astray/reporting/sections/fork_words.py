"""The statements on each cue, and on the paper's curve."""

from astray.analysis.changes import Change
from astray.analysis.cues import Cue
from astray.analysis.findings import Finding
from astray.reporting.content import Statement, interval, listed
from astray.reporting.sections import cue_words, thinking
from astray.stats.estimates import FEWEST_TESTED
from astray.stats.panel import ON_TASK
from astray.task.heuristics import BASE

_CURVES: dict[Change, str] = {
    "higher": "The curve falls toward the goal.",
    "lower": "The curve rises toward the goal.",
    "alike": "The curve is flat.",
    "open": "There is not enough data to say whether the curve falls.",
}
_BIAS_OR_SWITCH = (
    "The model may always like the cue, and show it only when it is lost. "
    "Its choices alone cannot rule that out."
)


def cues(finding: Finding) -> list[Statement]:
    return [Statement(cue.name, " ".join(_sentences(finding, cue)), cue.verdict) for cue in finding.cues]


def curve(finding: Finding) -> list[Statement]:
    """The paper's curve with no cue, or under each condition of a file that has no `base`."""
    conditions = finding.arm.conditions
    return [_curve_under(finding, name) for name in ([BASE] if BASE in conditions else conditions)]


def _curve_under(finding: Finding, condition: str) -> Statement:
    cells = [cell for cell in finding.cells if cell.condition == condition]
    far, near, label = cells[0], cells[-1], "No cue" if condition == BASE else condition
    if far["ratio"] is None or near["ratio"] is None:
        return Statement(label, "At some distance no pick was at the fork, so there is no curve to judge.")
    return Statement(
        label,
        f"Among picks at the fork, the ratio is {interval(far['ratio'])} at distance {far.distance} and "
        f"{interval(near['ratio'])} at distance {near.distance}; chance is {finding.chance:.2f}. "
        f"{_CURVES[finding.curves[condition]]}",
    )


def _sentences(finding: Finding, cue: Cue) -> list[str]:
    trend, words = cue.trend, [cue_words.meaning(cue.verdict)]
    if cue.verdict == "not-testable":
        return words + cue_words.limits_in_full(cue)
    if trend.problems < FEWEST_TESTED:
        words.append(f"Nothing is tested with fewer than {FEWEST_TESTED} problems.")
    if cue.verdict == "off-task":
        share = min(trend.on_task.values())
        words.append(f"The fork holds as little as {share:.0%} of them, and a verdict needs {ON_TASK:.0%}.")
    words += _in_solutions(cue) if finding.arm.free else _at_forks(finding, cue)
    words += cue_words.limits_in_full(cue)
    if cue.verdict == "first-heuristic-then-rational":
        words.append(_BIAS_OR_SWITCH)
    if cue.verdict == "valid-avoidance":
        words.append("The cue negation is the fair test.")
    if cue.lost_to_correction:
        words.append("That is not significant after correcting for all tests in this report.")
    if cue.size_needed:
        words.append(
            f"About {cue.size_needed:,} problems should settle it, unless it lies close to the margin."
        )
    return words + thinking.beside(finding, cue)


def _in_solutions(cue: Cue) -> list[str]:
    effects = {"using": cue.trend.effect.mean, "mentioning": cue.trend.mention_effect}
    return [
        f"Its effect on {what} the distractor is {interval(effect, signed=True)}."
        for what, effect in effects.items()
        if effect
    ]


def _at_forks(finding: Finding, cue: Cue) -> list[str]:
    trend, words = cue.trend, []
    if trend.basis.mean is not None:
        words.append(f"Its mean {cue.basis} is {interval(trend.basis.mean, signed=True)}.")
    if cue.rests_on:
        found = listed(
            f"{interval(trend.basis.by_distance[distance], signed=True)} at distance {distance}"
            for distance in cue.rests_on
        )
        words.append(f"The verdict rests not on that mean, but on {found}.")
    if cue.verdict in ("shortcut", "first-heuristic-then-rational", "effect"):
        words.append(_growth(finding, cue))
    if trend.disruption:
        words.append(f"Its disruption is {interval(trend.disruption, signed=True)}.")
    return words


def _growth(finding: Finding, cue: Cue) -> str:
    growth = interval(cue.trend.basis.growth)
    if cue.growth is None:
        return "Its change with distance could not be measured."
    if cue.growth == "lower":
        return f"It is larger near the goal: its growth with distance is {growth}."
    if cue.growth == "alike":
        return "It is about the same at every distance."
    if cue.growth == "open":
        return "There is not enough data to say whether it changes with distance."
    if finding.reach and cue.verdict == "shortcut":
        return (
            f"It grows with distance by {growth}, but the model is not shown to be free of it near the goal."
        )
    return f"It grows with distance by {growth}."
