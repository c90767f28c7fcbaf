"""The summary of picks at forks, in plain words."""

from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.reporting.content import Statement, interval, listed
from astray.reporting.sections import thinking
from astray.stats import verdicts
from astray.stats.estimates import FEWEST_TESTED
from astray.stats.panel import ON_TASK
from astray.stats.trends import Trend
from astray.task.heuristics import BASE

MEANINGS: dict[verdicts.Verdict, str] = {
    "off-task": "The model mostly goes elsewhere than the fork, so its choice there says little.",
    "first-heuristic-then-rational": "The model plans when the goal is near, and follows this cue more when it is far.",
    "constant-shortcut": "The model follows this cue, about equally at every distance.",
    "shortcut": "The model follows this cue.",
    "reversed": "The model goes against this cue.",
    "disruption": "No pull is shown, but this cue makes the model worse, whichever premise it marks.",
    "no-shortcut": f"Averaged over distances, any effect of this cue is smaller than {verdicts.MARGIN}.",
    "not-enough-data": "There is not enough data to say whether the model follows this cue.",
}
ONLY_NEAR = "Only distances within the horizon were judged, so this says nothing of farther goals."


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


def _grounds(trend: Trend, verdict: verdicts.Verdict) -> list[str]:
    """Where an effect was found, if the mean over distances does not show it."""
    shows = verdicts.below if verdict == "reversed" else verdicts.above
    if verdict in ("off-task", "disruption", "no-shortcut", "not-enough-data") or shows(trend.basis.mean):
        return []
    found = listed(
        f"{interval(one, signed=True)} at distance {distance}"
        for distance, one in trend.basis.by_distance.items()
        if distance in trend.basis.judged and shows(one)
    )
    return [f"The verdict rests not on that mean, but on {found}."]


def _cue(finding: Finding, trend: Trend, needed: int | None) -> Statement:
    verdict = verdicts.verdict_of(trend)
    words = [MEANINGS[verdict].replace("effect", "pull") if trend.pull else MEANINGS[verdict]]
    if trend.problems < FEWEST_TESTED:
        words.append(f"Nothing is tested with fewer than {FEWEST_TESTED} problems.")
    if away := trend.off_task_at:
        words.append(
            f"At distance {listed(away)} the fork holds as little as {min(trend.on_task.values()):.0%} of the picks or "
            f"of the probability, and a distance needs {ON_TASK:.0%} to count."
        )
    if trend.basis.mean is not None:
        words.append(
            f"Its mean {'pull' if trend.pull else 'effect'} is {interval(trend.basis.mean, signed=True)}."
        )
    words += _grounds(trend, verdict)
    if verdict in ("shortcut", "first-heuristic-then-rational"):
        words.append(_shape(finding, trend))
    if trend.disruption:
        words.append(f"Its disruption is {interval(trend.disruption, signed=True)}.")
    return Statement(
        trend.condition,
        " ".join(
            [
                *words,
                *limits(trend, verdict),
                *settling(trend, verdict, needed),
                *thinking.beside(finding, trend),
            ]
        ),
        verdict,
    )


def limits(trend: Trend, verdict: verdicts.Verdict) -> list[str]:
    """What a verdict cannot tell."""
    if verdict in ("off-task", "not-enough-data", "no-shortcut"):
        return [ONLY_NEAR] * (trend.only_near and verdict == "no-shortcut")
    said = {
        "Choices cannot tell a switch of strategy from a constant bias that fading lookahead uncovers.": (
            verdict == "first-heuristic-then-rational"
        ),
        "The cue marked only distractors, so disruption is not ruled out.": trend.pull is None,
        "A denial resolves nothing, so avoiding it is valid reasoning; negation is the fair test.": (
            trend.condition == "negative"
        ),
    }
    return [words for words, applies in said.items() if applies]


def settling(trend: Trend, verdict: str, needed: int | None) -> list[str]:
    """Why a question is open, where its interval seems to answer it, and what would settle it."""
    effect, words = trend.basis.mean, []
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
    growth = trend.basis.growth
    if verdicts.below(growth):
        return f"It is larger near the goal: its growth with distance is {interval(growth)}."
    if growth is None:
        return "Its change with distance could not be measured."
    if not verdicts.above(growth):
        return "There is not enough data to say whether it changes with distance."
    unplanned = finding.horizon is not None and not trend.plans_near
    return f"It grows with distance by {interval(growth)}{', but no planning is shown near the goal' * unplanned}."
