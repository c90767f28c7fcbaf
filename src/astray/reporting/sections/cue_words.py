"""The only wording of a cue's verdict and of its limits. Every output takes its words from here."""

from collections.abc import Sequence

from astray.analysis.cues import CueFinding, VerdictLimit
from astray.reporting.content import interval, listed, number
from astray.stats.panel import ON_TASK
from astray.stats.verdicts import Verdict
from astray.task.heuristics import BASE, on_the_right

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
"""A summary gives the verdicts in this order."""


def verdict_meaning(verdict: Verdict, names: Sequence[str] = ()) -> str:
    """Return a sentence about the cues of these names, or without any about "this cue"."""
    if not names:
        return VERDICT_MEANINGS[verdict].format("this cue")
    noun = "the cues" if len(names) > 1 else "the cue"
    return VERDICT_MEANINGS[verdict].format(f"{noun} {listed(f'“{name[:60]}”' for name in names)}")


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
    found = [f"{interval(basis.by_distance[one], signed=True)} at {one}" for one in distances]
    return f"{cue.basis} {', '.join(found) or interval(basis.mean, signed=True)}"
