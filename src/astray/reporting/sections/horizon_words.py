"""The horizon in plain words."""

from astray.analysis.findings import Finding
from astray.reporting.content import Statement, listed
from astray.stats import search, verdicts
from astray.stats.horizons import Horizon
from astray.task.heuristics import BASE

CHAINING = 3
"""Distance 1 needs only the goal's name, and 2 the name that shares a sentence with it."""


def horizon_in_brief(finding: Finding) -> str:
    """The whole number, with its interval."""
    horizon = finding.horizon
    if horizon is None or horizon.value is None:
        return "not measured" if horizon is None or not horizon.flat else "no clear horizon"
    high = f"{horizon.high} or more" if horizon.high == horizon.farthest else horizon.high
    return f"{'at least ' * horizon.at_least}{horizon.value} [{horizon.low}, {high}]"


def headline(finding: Finding) -> str:
    """The fitted horizon, with whatever must never be left out of it."""
    if (horizon := finding.horizon) is None:
        return "not measured"
    if horizon.off_task:
        return "not shown, since the model is off task"
    if horizon.flat:
        return "no clear horizon, since success is flat"
    words = horizon.in_brief() + ", set by the token limit" * (horizon.limited_by == "token-limit")
    return words if horizon.clear else f"no clear horizon, since success falls slowly (halfway at {words})"


def measured(finding: Finding) -> str:
    """What the horizon measures. The two kinds must not be pooled."""
    return finding.measures


def kind(finding: Finding) -> str:
    """The same with its evidence, and the decoding."""
    sources, temperature = finding.sources, finding.arm.temperature
    if finding.measures in ("written search", "mixed"):
        words = finding.measures + f", with thinking in {finding.habit.overall.share:.0%} of replies" * bool(
            finding.habit.overall.share
        )
    elif sources["unknown"]:
        words = (
            f"lookahead or hidden search, since {sources['unknown']:,} replies do not show whether it thought"
        )
    else:
        words = "lookahead, " + ("with no thinking in any reply" if sources else "from exact probabilities")
    return words + f", sampled at temperature {temperature or 0:g}" * bool(temperature)


def flag(finding: Finding) -> str:
    """The same in two words, for a row among others. Empty for lookahead."""
    return {"written search": " with thinking", "unknown": " (thinking unknown)"}.get(measured(finding), "")


def ending_of(finding: Finding) -> str | None:
    """Why an adaptive run stopped, as the JSON names it."""
    stopping, ended = finding.arm.stopping, finding.manifest.ended
    if not (finding.arm.design.adaptive and finding.horizon):
        return None
    if ended != "settled":
        return ended or "unfinished"
    ending = search.ending(finding.horizon, stopping.precision, stopping.cap)
    if ending == "out of reach":
        return "window" if stopping.cap < stopping.farthest else "max-distance"
    return "most-trials" if ending in ("most trials", None) else "settled"


def why_it_stopped(finding: Finding) -> str:
    stopping, asked = finding.arm.stopping, search.trials_in(finding.horizon.panel) if finding.horizon else 0
    words = {
        "settled": f"the answer is settled, after {asked:,} trials for the horizon.",
        "budget": "the budget is spent, before the answer was settled.",
        "window": "the model's window is full"
        + (f" past distance {stopping.window}." if stopping.window else "."),
        "max-distance": f"the model is still right at the farthest distance allowed, {stopping.cap}.",
        "most-trials": f"{asked:,} trials did not bring the horizon within ±{stopping.precision:.0%}.",
        "unfinished": "the run was interrupted, before the answer was settled.",
    }
    ending = ending_of(finding)
    capped = (
        f" The window allows no distance past {stopping.window}."
        if stopping.window and ending != "window"
        else ""
    )
    return words[ending] + capped if ending else ""


def statements(finding: Finding, horizon: Horizon) -> list[Statement]:
    words = [
        f"{headline(finding).capitalize()}: {kind(finding)}.",
        f"The horizon is the distance at which success with no cue is {horizon.panel.halfway:.0%}, halfway between "
        "chance and always right. A reply that leaves the fork counts as a guess.",
        f"In whole steps: {horizon_in_brief(finding)}." * (horizon.value is not None),
    ]
    if horizon.limited_by == "token-limit":
        words.append("The token limit, and not the model, ended the curve. Raise --max-tokens.")
    if horizon.value and horizon.low < CHAINING:
        words.append(
            "Picking the name that shares a sentence with the goal already gives 2, "
            f"so chaining starts at {CHAINING}."
        )
    said = [Statement("Horizon", " ".join(filter(None, words)), "off-task" * horizon.off_task)]
    if why := why_it_stopped(finding):
        said.append(Statement("Stopped", why[0].upper() + why[1:]))
    if away := [one for one in horizon.panel.distances if horizon.panel.off_task(BASE, one)]:
        where = (
            listed(away) if len(away) < 8 else f"{len(away)} of the distances from {away[0]} to {away[-1]}"
        )
        said.append(Statement("Off task", f"With no cue, the model mostly leaves the fork at: {where}."))
    return said + _contrast(horizon)


def _contrast(horizon: Horizon) -> list[Statement]:
    contrasts = {distance: one for distance, one in horizon.contrasts.items() if one and distance > 1}
    if not contrasts:
        return []
    margin = verdicts.LOG_ODDS_MARGIN
    if seen := [distance for distance, one in contrasts.items() if verdicts.above(one, margin)]:
        where = f"distance{'s' * (len(seen) > 1)} {listed(seen)}"
        words = f"The question alone moves the choice toward the right branch at {where}."
    elif all(verdicts.within(one, margin) for one in contrasts.values()):
        words = f"From distance 2 on, the question moves the choice by less than {margin} in log-odds."
    else:
        words = "There is not enough data to say whether the question moves the choice from distance 2 on."
    return [Statement("Lookahead", words)]
