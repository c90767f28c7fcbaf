"""The only wording of a horizon. Every output takes its words from here."""

from astray.analysis.findings import Finding
from astray.analysis.points import group_neighbours
from astray.analysis.reach import Reach, Standing
from astray.reporting.content import Statement, listed, span
from astray.stats import search
from astray.stats.panel import LossCause
from astray.stats.thinking import HorizonKind, ThinkingHabit
from astray.stats.verdicts import LOG_ODDS_MARGIN
from astray.task.heuristics import BASE

CHAINING = 3
"""Distance 1 needs only the goal's name, and 2 the name that shares a sentence with it."""
_MOST_SHARES = 4
_NO_HORIZON: dict[Standing, str] = {
    "off-task": "not shown, since the model is off task",
    "flat": "no clear horizon, since success is flat",
    "slow": "no clear horizon, since success falls slowly (halfway at {})",
    "unclear": "no clear horizon",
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
_REACHES: dict[HorizonKind, str] = {
    "lookahead": "The model plans {} steps ahead",
    "written search": "The model's written search reaches {} steps",
    "mixed": "The model, which thinks in only some replies, finds the right branch from {} steps away",
    "unknown": "The model finds the right branch from {} steps away",
}


def horizon_headline(reach: Reach) -> str:
    """Return the fitted horizon, with whatever must never be left out of it."""
    figure = reach.horizon.in_brief()
    words = _NO_HORIZON.get(reach.standing, "{}").format(figure)
    return words + why_limited(reach)


def why_limited(reach: Reach) -> str:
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
        words += (
            f", with thinking in {_per_cent(habit.overall.share)} of replies ({_thinking_by_distance(habit)})"
        )
    elif habit.overall.with_thinking:
        words += f", with thinking in {_per_cent(habit.overall.share)} of replies"
    if 2 * habit.in_reply > sum(one.with_thinking for one in habit.by_distance.values()):
        words += ", written in the visible reply"
    if finding.arm.temperature:
        words += f", sampled at temperature {finding.arm.temperature:g}"
    return words


def _per_cent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def _thinking_by_distance(habit: ThinkingHabit) -> str:
    shares: list[str] = []
    for group in group_neighbours(list(habit.by_distance), _MOST_SHARES):
        where = span(group) if shares else f"distance {span(group)}"
        shares.append(f"{_per_cent(habit.at(group).share)} at {where}")
    return ", ".join(shares)


def horizon_in_a_sentence(finding: Finding, reach: Reach) -> str:
    """Return the horizon in a sentence for a reader who is new to all this."""
    if reach.standing == "off-task":
        return "Too little of the model's choice falls on the fork, so this run cannot say how far it plans."
    if reach.standing in _NO_HORIZON:
        return f"The model has {horizon_headline(reach)}."
    if reach.too_few:
        return "There are too few problems to say how far the model plans."
    return f"{_planning(finding, reach)} (horizon {horizon_headline(reach)}; {kind_in_full(finding)})."


def _planning(finding: Finding, reach: Reach) -> str:
    if reach.planning == "shown":
        how = "about" if reach.standing == "estimate" else "at least"
        return _REACHES[finding.horizon_kind].format(
            f"{how} {round(reach.place, 1 if reach.place < 100 else 0):g}"
        )
    if reach.planning == "likely":
        return "The model seems to plan ahead, but there is not enough data to be sure"
    if reach.planning == "open":
        return "There is not enough data to say whether the model plans ahead"
    if any(reach.question_moves.values()):
        return "The model does not reliably plan ahead, though the question draws it the right way"
    return "The model does not reliably plan ahead"


def stop_in_brief(reach: Reach) -> str:
    """Return why a search stopped, to follow a horizon in a list. A bound from lost replies is not settled."""
    if reach.stopped is None or (reach.stopped == "settled" and reach.horizon.limited_by):
        return ""
    return f" (stopped: {reach.stopped})"


def why_it_stopped(finding: Finding, reach: Reach) -> str:
    """Return why a search stopped, in a sentence. For a sweep it is empty."""
    if reach.stopped is None:
        return ""
    stopping, asked = finding.arm.stopping, search.trials_in(reach.horizon.panel)
    past = f" past distance {stopping.window}" if stopping.window else ""
    words = {
        "settled": f"the answer is settled, after {asked:,} trials for the horizon.",
        "budget": "the budget is spent, before the answer was settled.",
        "window": f"the model's window is full{past}.",
        "max-distance": f"the model is still right at the farthest distance allowed, {stopping.cap}.",
        "most-trials": f"{asked:,} trials did not bring the horizon within ±{stopping.precision:.0%}.",
        "unfinished": "the run was interrupted, before the answer was settled.",
    }[reach.stopped]
    if reach.stopped == "settled" and reach.horizon.limited_by:
        words = f"after {asked:,} trials for the horizon, since farther ones would be lost too."
    if stopping.window and reach.stopped != "window":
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
