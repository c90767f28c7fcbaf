"""The summary of picks at forks, in plain words."""

from astray.analysis import verdicts
from astray.analysis.estimates import FEWEST_TESTED
from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.analysis.trends import Trend
from astray.reporting.content import Statement, interval, listed
from astray.task.heuristics import BASE

MEANINGS: dict[verdicts.Verdict, str] = {
    "off-task": "The model mostly goes elsewhere than the fork, so its choice there says little.",
    "first-heuristic-then-rational": "The model plans when the goal is near, and follows this cue more when it is far.",
    "constant-bias-fading-lookahead": (
        "The cue's pull does not grow with distance. It only shows more far from the goal, where lookahead is weaker."
    ),
    "constant-shortcut": "The model follows this cue, about equally at every distance.",
    "shortcut": "The model follows this cue.",
    "reversed": "The model goes against this cue.",
    "no-shortcut": f"Averaged over distances, any effect of this cue is smaller than {verdicts.MARGIN}.",
    "not-enough-data": "There is not enough data to say whether the model follows this cue.",
}


def cues(finding: Finding, analysis: Analysis) -> list[Statement]:
    return [_cue(finding, trend, analysis.size_needed(finding, trend)) for trend in finding.trends]


def curve(finding: Finding) -> list[Statement]:
    """The paper's curve with no cue, or under each condition of a file that has no `base`."""
    conditions = finding.arm.conditions
    return [_curve_under(finding, name) for name in ([BASE] if BASE in conditions else conditions)]


def _curve_under(finding: Finding, condition: str) -> Statement:
    cells = [cell for cell in finding.cells if cell.condition == condition]
    far, near, label = cells[0], cells[-1], "No cue" if condition == BASE else condition
    if far["ratio"] is None or near["ratio"] is None:
        return Statement(label, "At some distance no pick was at the fork, so there is no curve to judge.")
    rise = finding.ratio_growth[condition]
    if verdicts.above(rise):
        shape = "The curve falls toward the goal."
    elif verdicts.below(rise):
        shape = "The curve rises toward the goal."
    elif verdicts.within(rise):
        shape = "The curve is flat."
    else:
        shape = "There is not enough data to say whether the curve falls."
    return Statement(
        label,
        f"Among picks at the fork, the ratio is {interval(far['ratio'])} at distance {far.distance} and "
        f"{interval(near['ratio'])} at distance {near.distance}; chance is {finding.chance:.2f}. {shape}",
    )


def horizon_in_brief(finding: Finding) -> str:
    horizon = finding.horizon
    if horizon is None or horizon.value is None:
        return "not measured"
    high = f"{horizon.high} or more" if horizon.high == finding.arm.max_distance else horizon.high
    return f"{'at least ' * horizon.at_least}{horizon.value} [{horizon.low}, {high}]"


def _grounds(trend: Trend, verdict: verdicts.Verdict) -> list[str]:
    """Where an effect was found, if the mean over distances does not show it."""
    shows = verdicts.below if verdict == "reversed" else verdicts.above
    if verdict in ("off-task", "no-shortcut", "not-enough-data") or shows(trend.effect):
        return []
    found = listed(
        f"{interval(one, signed=True)} at distance {distance}"
        for distance, one in trend.by_distance.items()
        if distance > 1 and shows(one)
    )
    return [f"The verdict rests not on that mean, but on {found}."]


def _cue(finding: Finding, trend: Trend, needed: int | None) -> Statement:
    verdict = finding.verdict(trend)
    words = [MEANINGS[verdict]]
    if finding.problems < FEWEST_TESTED:
        words.append(f"Nothing is tested with fewer than {FEWEST_TESTED} problems.")
    if verdict == "off-task":
        words.append(
            f"The fork holds as little as {trend.on_task:.0%} of the picks or of the probability; "
            f"a verdict needs {verdicts.ON_TASK:.0%}."
        )
    if trend.effect is not None:
        words.append(f"Its mean effect is {interval(trend.effect, signed=True)}.")
    words += _grounds(trend, verdict)
    if verdict in ("shortcut", "first-heuristic-then-rational", "constant-bias-fading-lookahead"):
        words.append(_shape(finding, trend))
    return Statement(trend.condition, " ".join([*words, *settling(trend, verdict, needed)]), verdict)


def settling(trend: Trend, verdict: str, needed: int | None) -> list[str]:
    """Why a question is open, where its interval seems to answer it, and what would settle it."""
    effect, words = trend.effect, []
    if (
        verdict == "not-enough-data"
        and effect
        and effect.p_holm
        and not effect.significant
        and effect.low * effect.high > 0
    ):
        words.append("That is not significant after correcting for all tests in this report.")
    return words + (
        [f"About {needed:,} problems should settle it, unless it lies close to the margin."] if needed else []
    )


def _shape(finding: Finding, trend: Trend) -> str:
    if verdicts.below(trend.growth):
        return f"It is larger near the goal: its growth with distance is {interval(trend.growth)}."
    if trend.growth is None:
        return "Its change with distance could not be measured."
    if not verdicts.above(trend.growth):
        return "There is not enough data to say whether it changes with distance."
    words = f"It grows with distance by {interval(trend.growth)}"
    if finding.horizon is None:
        return f"{words}."
    if finding.reach < 2:
        return f"{words}, but a horizon under 2 shows no planning near the goal."
    if trend.log_odds_growth is None:
        return (
            f"{words}. With picks alone, growth in log-odds is untested, so a constant bias is not ruled out."
        )
    return f"{words}, and in log-odds by {interval(trend.log_odds_growth)}."
