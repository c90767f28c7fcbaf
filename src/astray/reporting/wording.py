"""The only wording of each conclusion. Every output takes its words from here.

In order, this words a horizon, the ranking of horizons, a cue's verdict with its limits, and the statements that a
section makes of its cues and rates.
"""

from collections.abc import Sequence

from astray.analysis.comparisons import Comparison, RankedGroup
from astray.analysis.findings import CueFinding, Finding, Reach, Standing, VerdictLimit, group_neighbours
from astray.analysis.published import CREDIT
from astray.analysis.summary import Summary
from astray.reporting.content import (
    MISSING,
    Statement,
    counted,
    interval,
    listed,
    number,
    rate,
    row_names,
    short,
    span,
    spoken,
    whole_per_cent,
)
from astray.stats import search
from astray.stats.estimates import FEWEST_TESTED, Change, Estimate
from astray.stats.levels import MARGIN
from astray.stats.panel import ON_TASK, Cell, LossCause
from astray.stats.thinking import NEARLY_ALL, HorizonKind, ThinkingHabit
from astray.stats.trends import LOG_ODDS_MARGIN, Verdict
from astray.task.heuristics import BASE, on_the_right

CHAINING = 3
"""Distance 1 needs only the goal's name, and 2 the name that shares a sentence with it."""
_MOST_SHARES = 4
_NO_HORIZON: dict[Standing, str] = {
    "off-task": "not shown, since the model is off task",
    "flat": "no clear horizon, since success is flat",
    "slow": "no clear horizon, since success falls slowly (halfway at {})",
    "unclear": "no clear horizon",
    "context-size": "no clear horizon, since the size of the context limits it",
    "poor-fit": "no clear horizon, since the curve does not fit",
}
_LOSS_CAUSES: dict[LossCause, str] = {
    "lost-replies": "replies were lost",
    "token-limit": "replies ran into the token limit",
}
_KINDS_IN_BRIEF: dict[HorizonKind, str] = {
    "lookahead": "",
    "written search": " with thinking",
    "mixed": " with thinking in some replies",
    "unknown": " (thinking unknown)",
}


def horizon_headline(reach: Reach) -> str:
    """Return the fitted horizon, with whatever must never be left out of it."""
    figure = reach.horizon.in_brief()
    words = _NO_HORIZON.get(reach.standing, "{}").format(figure)
    return words + why_limited(reach)


def unit_of(finding: Finding) -> str:
    """Return what the distance to the goal is counted in."""
    return "call" if finding.arm.has_tools else "step"


def why_limited(reach: Reach) -> str:
    if reach.limited_by == "taste":
        return "; a taste hides farther lookahead"
    if (limit := reach.horizon.limited_by) is None or reach.standing == "off-task":
        return ""
    if reach.standing == "at-least":
        return f"; {_LOSS_CAUSES[limit]} beyond that"
    return f", since too many {_LOSS_CAUSES[limit]}"


def kind_in_brief(finding: Finding) -> str:
    """Return what the horizon measures, in a few words to follow it. For lookahead there are none."""
    return _KINDS_IN_BRIEF[finding.horizon_kind]


def horizon_in_a_row(finding: Finding) -> str:
    """Return the headline and what the horizon measures, for a row of a table."""
    if (reach := finding.reach) is None:
        return "not measured"
    figure = _NO_HORIZON.get(reach.standing, "{}").format(reach.horizon.in_brief())
    few = ", from too few problems" if reach.too_few else ""
    return figure + kind_in_brief(finding) + why_limited(reach) + few


def second_horizon(finding: Finding, summary: Summary) -> str:
    """Return the horizon that the finding's arm went on to find under the direct question, if it did."""
    follow_up = summary.follow_up_of(finding)
    return horizon_in_a_row(follow_up) if follow_up else ""


def horizon_in_a_list(finding: Finding) -> str:
    """Return the same as `horizon_in_a_row`, with the word "horizon" in it."""
    if finding.reach and finding.reach.is_unclear:
        return horizon_in_a_row(finding)
    return f"horizon {horizon_in_a_row(finding)}"


def horizon_in_whole_steps(reach: Reach) -> str:
    horizon = reach.horizon
    if horizon.value is None:
        return horizon_headline(reach)
    if horizon.high is None:
        return f"at least {horizon.low}{why_limited(reach)}"
    high = f"{horizon.high} or more" if horizon.high == horizon.farthest else horizon.high
    words = f"{horizon.value} [{horizon.low}, {high}]"
    return f"at least {words}" if horizon.at_least else words


def kind_in_full(finding: Finding) -> str:
    """Return what the horizon measures, with the evidence and the decoding."""
    habit, words = finding.habit, str(finding.horizon_kind)
    if finding.horizon_kind == "unknown":
        words = f"lookahead or hidden search, since {habit.unknown:,} replies do not show whether it thought"
    elif finding.horizon_kind == "lookahead":
        words += (
            ", with no thinking in any reply" if finding.thinking_sources else ", from exact probabilities"
        )
    elif finding.horizon_kind == "mixed":
        words += f", with thinking in {whole_per_cent(habit.overall.share)} of replies ({_thinking_by_distance(habit)})"
    elif habit.overall.with_thinking:
        words += f", with thinking in {whole_per_cent(habit.overall.share)} of replies"
    if 2 * habit.in_reply > sum(one.with_thinking for one in habit.by_distance.values()):
        words += ", written in the visible reply"
    if finding.arm.temperature:
        words += f", sampled at temperature {finding.arm.temperature:g}"
    return words


def _thinking_by_distance(habit: ThinkingHabit) -> str:
    shares: list[str] = []
    for group in group_neighbours(list(habit.by_distance), _MOST_SHARES):
        where = span(group) if shares else f"distance {span(group)}"
        shares.append(f"{whole_per_cent(habit.at(group).share)} at {where}")
    return ", ".join(shares)


def why_it_stopped(finding: Finding, reach: Reach) -> str:
    """Return why a search stopped, in a sentence. For a sweep it is empty."""
    if reach.stopped is None:
        return ""
    stopping, asked = finding.arm.stopping, search.trials_in(reach.horizon.panel)
    past = f" past distance {stopping.window}" if stopping.window else ""
    words = {
        "settled": f"the answer is settled, after {asked:,} trials for the horizon.",
        "budget": "the budget is spent, before the answer was settled.",
        "window": f"the model's window{', or its limit on tools,' if finding.arm.has_tools else ''} is full{past}.",
        "max-distance": f"the model is still right at the farthest distance allowed, {stopping.cap}.",
        "most-trials": f"{asked:,} trials did not bring the horizon within ±{stopping.precision:.0%}.",
        "unfinished": "the run was interrupted, before the answer was settled.",
    }[reach.stopped]
    if reach.stopped == "settled" and reach.horizon.limited_by:
        words = f"after {asked:,} trials for the horizon, since farther ones would be lost too."
    # A window that only keeps the fit from being checked far out is told in the table of controls.
    if stopping.window and reach.stopped != "window" and stopping.window < round(2 * reach.place):
        words += f" The window allows no distance past {stopping.window}."
    return words


def horizon_statements(finding: Finding, reach: Reach) -> list[Statement]:
    horizon = reach.horizon
    words = [
        f"{horizon_headline(reach).capitalize()}: {kind_in_full(finding)}.",
        f"The horizon is the distance at which success with no cue is {horizon.panel.halfway:.0%}, halfway between "
        "chance and always right. A pick away from the fork counts as a guess.",
    ]
    if horizon.limited_by:
        words.append("A lost reply is no evidence of a guess, so no upper bound is known.")
    elif horizon.value is not None:
        words.append(f"In whole steps: {horizon_in_whole_steps(reach)}.")
    if horizon.value and horizon.low < CHAINING:
        words.append(
            "Picking the name that shares a sentence with the goal already gives 2, "
            f"so chaining starts at {CHAINING}."
        )
    statements = [Statement("Horizon", " ".join(words), "off-task" if reach.standing == "off-task" else "")]
    if why := why_it_stopped(finding, reach):
        statements.append(Statement("Stopped", why[0].upper() + why[1:]))
    if away := [one for one in horizon.panel.distances if horizon.panel.off_task(BASE, one)]:
        where = (
            listed(away) if len(away) < 8 else f"{len(away)} of the distances from {away[0]} to {away[-1]}"
        )
        statements.append(
            Statement("Off task", f"With no cue, the model mostly leaves the fork at: {where}.")
        )
    if reach.question_moves:
        statements.append(Statement("Lookahead", _what_the_question_moves(reach.question_moves)))
    return statements


def _what_the_question_moves(moves: dict[int, bool | None]) -> str:
    if seen := [distance for distance, moved in moves.items() if moved]:
        noun = "distances" if len(seen) > 1 else "distance"
        return f"The question alone moves the choice toward the right branch at {noun} {listed(seen)}."
    if None in moves.values():
        return "There is not enough data to say whether the question moves the choice from distance 2 on."
    return f"From distance 2 on, the question moves the choice by less than {LOG_ODDS_MARGIN} in log-odds."


_MOST_NAMED = 3
_VERBS: dict[HorizonKind, str] = {"lookahead": "plans", "written search": "searches"}


def farther_than(finding: Finding) -> str:
    """Return the words for a farther horizon. Only lookahead is planning, and a model that writes it out searches."""
    return f"{_VERBS[finding.horizon_kind]} farther than"


def ranking_in_words(summary: Summary) -> str:
    """Say whose horizon is farther, or nothing if there are fewer than two."""
    ranking, measured = summary.ranking, [one for one in summary.asked_for if one.reach]
    if len(measured) < 2:
        return ""
    names = row_names(measured)
    sentences = [_group_in_words(group, names) for group in ranking.groups]
    apart = [f"{names[id(one)]}{_differs_in(settings)}" for one, settings in ranking.alone]
    apart += [names[id(one)] for one in ranking.unrankable]
    if apart:
        sentences.append(f"Not ranked: {_first_few(apart)}.")
        sentences.append(
            "Only clear horizons from the same task are ranked, lookahead apart from written search."
        )
    return " ".join(sentences)


def _group_in_words(group: RankedGroup, names: dict[int, str]) -> str:
    def named(findings: Sequence[Finding]) -> str:
        return _first_few([names[id(one)] for one in findings])

    sentences = []
    if group.behind:
        sentences.append(f"{named([group.first])} {farther_than(group.first)} {named(group.behind)}.")
    if group.level:
        words = f"The data cannot tell which of {named([group.first, *group.level])} reaches farthest"
        if bounds := [one for one in group.level if one.reach and one.reach.standing == "at-least"]:
            words += f", since only a lower bound is known for {named(bounds)}"
        sentences.append(f"{words}.")
    return " ".join(sentences)


def _differs_in(settings: Sequence[str]) -> str:
    return f" (others differ in {listed(map(spoken, settings))})" if settings else ""


def _first_few(words: Sequence[str]) -> str:
    if len(words) <= _MOST_NAMED + 1:
        return listed(words)
    return listed([*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED} more"])


VERDICT_MEANINGS: dict[Verdict, str] = {
    "first-heuristic-then-rational": "The model plans when the goal is near, and is swayed by {} when it is far.",
    "constant-shortcut": "The model is swayed by {}, about equally at every distance.",
    "shortcut": "The model is swayed by {}.",
    "effect": "The model's choice changes when the distractor has {}.",
    "reversed": "The model goes against {}.",
    "disruption": "No pull of {} is shown, but the model does worse whichever premise is marked.",
    "valid-avoidance": "The model avoids {}. A denial cannot be used, so that is valid reasoning and no shortcut.",
    "no-shortcut": "The model's picks are not noticeably swayed by {}.",
    "not-testable": "This run cannot test {}.",
    "off-task": "Too few of the model's choices are at the fork to judge {}.",
    "not-enough-data": "There is not enough data to judge {}.",
}


def verdict_with_limits(cue: CueFinding) -> str:
    """Return the verdict's name and its limits in a few words, for a table or a list."""
    limits = limits_in_brief(cue)
    return f"{cue.verdict} ({'; '.join(limits)})" if limits else cue.verdict


def limits_in_brief(cue: CueFinding) -> list[str]:
    return [_limit_words(cue, limit)[0] for limit in cue.limits]


def limits_in_full(cue: CueFinding) -> list[str]:
    return [_limit_words(cue, limit)[1] for limit in cue.limits]


def _limit_words(cue: CueFinding, limit: VerdictLimit) -> tuple[str, str]:
    """Return a limit in a few words, and in a sentence."""
    trend = cue.trend
    if limit == "lost-replies":
        return _lost_replies(cue)
    if limit == "off-task-in-part":
        where, least = listed(trend.off_task_at), min(trend.on_task.values())
        return (
            f"off task at {where}",
            f"At distance {where} the fork holds as little as {least:.0%} of the picks or of the probability, "
            f"and a distance needs {ON_TASK:.0%} to count.",
        )
    if limit == "within-horizon":
        return (
            "judged only within the horizon",
            "Only distances within the horizon were judged, so this says nothing of farther goals.",
        )
    if limit == "unseen":
        return "the model cannot see it", "The model cannot see it: it moves none of the model's scores."
    if limit == "early-stop":
        return (
            "its size may be too large",
            "The run stopped before the cue was asked on fresh contexts, so its estimate may be too large.",
        )
    if limit == "calls-in-turn":
        return (
            "or it calls both tools, in their order",
            "Only an agent's first call is seen, so one that calls both tools in their order looks the same. "
            "Whole episodes tell the two apart.",
        )
    if limit == "unmatched":
        return (
            "may be a taste for longer names",
            "No other name was matched to the cue's, so this design cannot tell the goal's name from a taste for "
            "longer or possessive names.",
        )
    if limit == "one-sided":
        return (
            "may be disruption",
            "The cue marked only distractors, so this design cannot tell a pull from disruption.",
        )
    return (
        "part of it may be disruption",
        "The cue marked only distractors. It takes the choice past chance, which disruption cannot, "
        "but part of the effect may be disruption.",
    )


def _lost_replies(cue: CueFinding) -> tuple[str, str]:
    lost = cue.trend.lost
    sides = {
        cue.name: "with the cue on the distractor",
        on_the_right(cue.name): "with the cue on the right premise",
        BASE: "with no cue",
    }
    shares = listed(f"{share:.0%} {sides[name]}" for name, share in lost.shares.items())
    brief = (
        f"more replies were lost {sides[cue.lost_more]}" if cue.lost_more else "lost replies could change it"
    )
    words = [f"This rests on the picks that were made, and {brief}. The shares lost are {shares}."]
    if lost.without_picks:
        words.append(f"At distance {listed(lost.without_picks)}, too few picks are left to judge.")
    if lost.bounds:
        least, most = (number(bound, signed=True) for bound in lost.bounds)
        words.append(
            f"With lost replies as guesses or as right, the mean {cue.basis} is from {least} to {most}."
        )
    return brief, " ".join(words)


def cue_estimates(cue: CueFinding) -> str:
    """Return the estimates that the verdict rests on, in brief."""
    trend, basis = cue.trend, cue.trend.basis
    if cue.verdict == "not-testable":
        return "not judged"
    if cue.verdict == "disruption":
        return f"{interval(trend.disruption, signed=True)} wrong turns, on either side"
    distances = cue.rests_on[-1:]
    if trend.pull:
        if not basis.judged:
            return "not judged"
        distances = sorted({basis.judged[0], basis.judged[-1], *distances})
    if trend.screen:  # The screen only glances at the nearer distances, unless the cue pulls.
        distances = basis.judged if trend.screen.found_at else trend.screen.open_at or basis.judged[-1:]
    found = [f"{interval(basis.by_distance[one], signed=True)} at {one}" for one in distances]
    return f"{cue.basis} {', '.join(found) or interval(basis.mean, signed=True)}"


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
    trend, words = cue.trend, [VERDICT_MEANINGS[cue.verdict].format("this cue")]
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
    if trend.screen and cue.verdict == "no-shortcut":
        far = trend.basis.judged[-1]
        words.append(f"At distance {far}, any {cue.basis} is within ±{trend.margin:g}.")
    if trend.screen and trend.screen.beside:
        words.append(f"It was asked together with {listed(trend.screen.beside)}, on either side.")
    if trend.disruption:
        words.append(f"Its disruption is {interval(trend.disruption, signed=True)}.")
    return words


def _growth_sentence(finding: Finding, cue: CueFinding) -> str:
    growth = interval(cue.trend.basis.growth)
    if cue.growth is None:
        return "Its change with distance could not be measured."
    if cue.growth == "lower":
        return f"It is larger near the goal: its growth with distance is {growth}."
    if cue.growth == "alike" and cue.trend.screen and cue.verdict == "shortcut":
        return "It is about the same near the goal and far from it, but not in between."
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
    if finding.arm.has_tools:
        return "With tools, only its calls are read, and not its thinking."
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
    if not (read := cell.n - cell.lost):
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
