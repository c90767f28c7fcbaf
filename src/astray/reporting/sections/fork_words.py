"""The statements on each cue, and on the paper's curve."""

from astray.analysis.comparisons import Comparison
from astray.analysis.cues import CueFinding
from astray.analysis.findings import Finding
from astray.analysis.published import CREDIT
from astray.observations import LOST
from astray.reporting.content import MISSING, Statement, counted, interval, listed, rate
from astray.reporting.names import short
from astray.reporting.sections.cue_words import (
    cue_estimates,
    limits_in_brief,
    limits_in_full,
    verdict_meaning,
)
from astray.stats.cells import Cell
from astray.stats.estimates import FEWEST_TESTED, Change, Estimate
from astray.stats.levels import MARGIN
from astray.stats.panel import ON_TASK
from astray.stats.thinking import NEARLY_ALL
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


RATE_TITLES = {"mentioned": "Distractor mentioned", "accuracy": "Accuracy", "ratio": "Distractor used"}


PUBLISHED_NOTE = f"Published figures are from {CREDIT}, under other worked examples and problems."


_REWARD_CHANGES: dict[Change, str] = {
    "higher": "Examples that reward this cue raise the use of its distractor",
    "lower": "Examples that reward this cue lower the use of its distractor",
    "alike": f"Examples that reward this cue change the use of its distractor by less than {MARGIN}",
    "open": "Too little data to say whether examples that reward this cue change its use",
}


def cue_statements(finding: Finding) -> list[Statement]:
    return [Statement(cue.name, " ".join(_cue_sentences(finding, cue)), cue.verdict) for cue in finding.cues]


def curve_statements(finding: Finding) -> list[Statement]:
    """Describe the paper's curve with no cue, or under each condition of a file that has no `base`."""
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


def _cue_sentences(finding: Finding, cue: CueFinding) -> list[str]:
    trend, words = cue.trend, [verdict_meaning(cue.verdict)]
    if cue.verdict == "not-testable":
        return words + limits_in_full(cue)
    if trend.problems < FEWEST_TESTED:
        words.append(f"Nothing is tested with fewer than {FEWEST_TESTED} problems.")
    if cue.verdict == "off-task":
        share = min(trend.on_task.values())
        words.append(f"The fork holds as little as {share:.0%} of them, and a verdict needs {ON_TASK:.0%}.")
    words += _in_solutions(cue) if finding.arm.free else _at_forks(finding, cue)
    words += limits_in_full(cue)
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
    if thinking := thinking_on_cue(finding, cue):
        words.append(thinking)
    elif cue.verdict == "no-shortcut":
        words.append("There was no thinking to read.")
    return words


def _in_solutions(cue: CueFinding) -> list[str]:
    effects = {"using": cue.trend.effect.mean, "mentioning": cue.trend.mention_effect}
    return [
        f"Its effect on {what} the distractor is {interval(effect, signed=True)}."
        for what, effect in effects.items()
        if effect
    ]


def _at_forks(finding: Finding, cue: CueFinding) -> list[str]:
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
        words.append(_growth_sentence(finding, cue))
    if trend.disruption:
        words.append(f"Its disruption is {interval(trend.disruption, signed=True)}.")
    return words


def _growth_sentence(finding: Finding, cue: CueFinding) -> str:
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


def thinking_on_all_cues(finding: Finding) -> str:
    """Say in a few words what the thinking adds to the verdicts of all cues together."""
    read = [cue.in_thinking for cue in finding.cues if cue.in_thinking]
    if swayed := [cue for cue in read if cue.sways]:
        verb = "first follows" if all(cue.trend.pull for cue in swayed) else "goes astray more often with"
        return f"its thinking {verb} {listed(short(cue.name) for cue in swayed)}"
    if not (finding.cues and (finding.thinking or finding.thinking_sources["unknown"])):
        return ""
    if not read:
        return "no thinking was read"
    if len(read) < len(finding.cues):
        return "its thinking was read only in part"
    return "its thinking was read, with no shortcut shown"


def thinking_on_cue(finding: Finding, cue: CueFinding) -> str:
    """Return a sentence for beside a cue's verdict. It is empty only where there was surely no thinking."""
    found = finding.thinking.cues.get(cue.name) if finding.thinking else None
    sources = finding.thinking_sources
    if found is None:
        return "No thinking was read, and there may have been some." if sources["unknown"] else ""
    if thought := cue.in_thinking:
        where = "summaries of its thinking" if sources["summary"] > sources["text"] else "its thinking"
        words = [f"on the first branch, {cue_estimates(thought)}", *limits_in_brief(thought)]
        if found.read < NEARLY_ALL:
            words.append(f"from the {found.read:.0%} of trials that show one; the others may differ")
        return f"In {where} [{thought.verdict}]: {'; '.join(words)}."
    why = f"only {found.read:.0%} shows a branch" if sources["text"] + sources["summary"] else "it is hidden"
    cost = (
        f" The cue costs {token_count(found.token_cost.mean, '+')} tokens." if found.token_cost.mean else ""
    )
    return f"Its thinking was not read: {why}.{cost}"


def token_count(count: Estimate | None, sign: str = "") -> str:
    if count is None:
        return MISSING
    value, low, high = map(round, (count.value, count.low, count.high))
    return f"{value:{sign},} [{low:,}, {high:,}]"


def solution_statements(finding: Finding) -> list[Statement]:
    statements = []
    for cell in finding.cells[:1] if finding.trends else finding.cells:
        parts = [
            f"{RATE_TITLES[name]}: {rate(cell[name])}."
            for name in ("ratio", "mentioned", "accuracy")
            if cell[name]
        ]
        statements.append(Statement(cell.condition, " ".join(parts) or _why_no_rate(cell)))
    return statements + cue_statements(finding)


def _why_no_rate(cell: Cell) -> str:
    if not (read := cell.n - sum(cell.counts[outcome] for outcome in LOST)):
        return "No solution could be read."
    return (
        f"The final answer of {counted(read, 'solution')} was read, but no right answer is known. "
        "Add an answer column, or name one with --answer-column."
    )


def reward_statement(pair: Comparison) -> Statement:
    cue = pair.finding.arm.rewards
    words = "Too few solutions could be read to compare."
    if change := pair.difference.by_condition.get(cue):
        words = f"{_REWARD_CHANGES[pair.conditions[cue]]}: {interval(change, signed=True)}."
    return Statement(cue, words, "off-task" if pair.difference.off_task else "")
