"""The top of the page: the verdict, and one figure, for a reader who is new to all this."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.analysis.findings import Finding
from astray.observations import WHOLE, Outcome
from astray.reporting.caveats import CAVEATS, about_the_sample, caveats_of
from astray.reporting.content import Picture, Statement, caution, counted, listed
from astray.reporting.joint import horizons
from astray.reporting.names import names_of, short
from astray.reporting.sections import thinking
from astray.reporting.sections.fork_words import ONLY_NEAR
from astray.reporting.sections.horizon_figures import neighbours
from astray.reporting.sections.horizon_words import headline, kind
from astray.reporting.views.base import view_of
from astray.stats import verdicts
from astray.stats.cells import Cell
from astray.stats.estimates import FEWEST_TESTED
from astray.stats.horizons import Horizon
from astray.task.heuristics import BASE, cue_of

MOST_SHOWN, MOST_BARS = 6, 10
_NO_HORIZONS = "To say who plans farther, each model needs a horizon, which astray measure finds."
_CUES = {
    BASE: "no cue",
    "overlap": "the wrong turn has the goal's name in it",
    "position": "the wrong turn comes before the right step in the text",
    "negative": "the wrong turn is a denial, which should repel",
    "negation": "the wrong turn ends in a negated aside",
    "placebo": "the wrong turn has someone else's name",
    "recency": "the wrong turn comes after the right step in the text",
}
_AT_A_FORK = {
    "right": "right step",
    "wrong": "wrong turn",
    "other": "another sentence",
    "lost": "no usable reply",
}
_IN_A_SOLUTION = _AT_A_FORK | {"right": "no wrong turn", "other": "invented, or cannot tell"}
_SAYINGS: dict[verdicts.Verdict, str] = {
    "first-heuristic-then-rational": "It is swayed by {}, more strongly when the goal is far.",
    "constant-shortcut": "It is swayed by {}, about equally at every distance.",
    "shortcut": "It is swayed by {}.",
    "reversed": "It goes against {}.",
    "disruption": "It is not drawn by {}, but does worse wherever it appears.",
    "no-shortcut": "It is not noticeably swayed by {}.",
    "off-task": "Too few of its choices are at the fork to judge {}.",
    "not-enough-data": "There is not enough data to judge {}.",
}


class Bar(NamedTuple):
    label: str
    n: int
    counts: dict[str, int]
    """Of `right`, `wrong`, `other` and `lost`."""


class Bars(NamedTuple):
    title: str
    note: str
    bars: list[Bar]


class Opening(NamedTuple):
    model: str
    """Empty if there are several."""
    lead: str
    """Who plans farther, if there are several to compare."""
    picture: Picture | None
    """Their horizons."""
    verdicts: list[Statement]
    cautions: list[str]
    title: str
    kinds: dict[str, str]
    panels: list[Bars]
    caption: str
    caution: str
    """For the bars, which may be copied without the rest."""


def opening_of(findings: Sequence[Finding]) -> Opening:
    named = sorted(
        zip(names_of(findings), findings, strict=True),
        key=lambda one: (one[1].arm.rewards != "none", one[1].arm.design.rank),
    )
    lead = named[0][1]
    named = [one for one in named if one[1].arm.rewards == lead.arm.rewards]
    shown = named[:MOST_SHOWN]
    alone = len({one.model for one in findings}) == 1
    cautions = [
        said.words if alone else f"{one.model[:200]}: {said.words}"
        for _, one in shown
        for said in about_the_sample(one)
        if said.label in CAVEATS
    ]
    if len(named) > len(shown):
        cautions.append(f"These are the first {len(shown)} of {len(named)} sets of results. The rest follow.")
    said = [
        Statement(
            f"{name if len(findings) > 1 else one.arm.experiment}, {counted(one.problems, 'problem')}",
            _verdict(one),
        )
        for name, one in shown
    ]
    peers = [(name, one) for name, one in shown if one.arm.experiment == lead.arm.experiment]
    source = f"From the {lead.arm.experiment} experiment. " * (len(peers) < len(shown))
    return Opening(
        lead.model[:200] * alone,
        horizons.who_plans_farther(findings) or _NO_HORIZONS * (not alone),
        next(iter(horizons.pictures(findings)), None),
        said,
        list(dict.fromkeys(cautions)),
        _title(lead),
        _IN_A_SOLUTION if lead.arm.free else _AT_A_FORK,
        _panels(peers),
        source + _caption([one for _, one in peers]),
        caution(caveats_of([one for _, one in peers])),
    )


def _verdict(finding: Finding) -> str:
    cues: dict[verdicts.Verdict, list[str]] = {verdict: [] for verdict in _SAYINGS}
    for trend in finding.trends:
        cues[verdicts.verdict_of(trend)].append(f"“{trend.condition[:60]}”")
    words = [
        _SAYINGS[verdict].format(f"the cue{'s' * (len(names) > 1)} {listed(names)}")
        for verdict, names in cues.items()
        if names
    ]
    if any(trend.only_near for trend in finding.trends) and cues["no-shortcut"]:
        words.append(ONLY_NEAR)
    if note := thinking.in_a_word(finding):
        words.append(f"Those are its answers; {note}.")
    unswayed = ("off-task", "not-enough-data", "no-shortcut")
    if any(one.pull is None and verdicts.verdict_of(one) not in unswayed for one in finding.trends):
        words.append("A cue that marked only wrong turns may just have made the search harder.")
    return (
        " ".join([*_planning(finding), *words])
        or "No cue was set against a plain problem, so there is no verdict."
    )


def _planning(finding: Finding) -> list[str]:
    horizon = finding.horizon
    if horizon is None:
        return []
    if not horizon.clear and not horizon.off_task:
        return [f"The model has {headline(finding)}."]
    if horizon.value is None or horizon.off_task:
        return [
            "Too little of the model's choice falls on the fork, so this run cannot say how far it plans."
        ]
    if finding.problems < FEWEST_TESTED:
        return ["There are too few problems to say how far the model plans."]
    return [f"{_reach(horizon)} (horizon {headline(finding)}; {kind(finding)})."]


def _reach(horizon: Horizon) -> str:
    """No more than the whole interval bears out. A horizon under 2 needs no lookahead."""
    if horizon.low >= 2:
        about = (
            f"{horizon.low} to {horizon.high}" if horizon.high > 2 * horizon.low else f"about {horizon.value}"
        )
        steps = f"at least {horizon.low}" if horizon.at_least else about
        return f"The model plans {steps} steps ahead"
    if (horizon.value or 0) >= 2:
        return "The model seems to plan ahead, but there is not enough data to be sure"
    if horizon.high >= 2 or horizon.at_least:
        return "There is not enough data to say whether the model plans ahead"
    leans = any(
        verdicts.above(one, verdicts.LOG_ODDS_MARGIN) for far, one in horizon.contrasts.items() if far > 1
    )
    return "The model does not reliably plan ahead" + ", though the question draws it the right way" * leans


def _title(lead: Finding) -> str:
    if lead.arm.free:
        return "How often did the model's solution take a wrong turn?"
    return "Which way did the model go at the fork, by how many steps were left?"


def _caption(peers: Sequence[Finding]) -> str:
    lead = peers[0]
    words = "Each bar is all of the n replies in its row. The tables below have the counts and 95% intervals."
    if lead.arm.free:
        return words
    chances = list(dict.fromkeys(f"{one.chance:.0%}" for one in peers))
    guess = (
        f"A guess between the fork's sentences takes a wrong turn {' or '.join(chances)} of the time"
        f"{', by the number of branches' * (len(chances) > 1)}."
    )
    scored = [one.panel.scored for one in peers]
    picks = (
        f" {'A' if all(scored) else 'Under the score protocol, a'} choice is the most probable sentence; "
        "effects use the exact probabilities."
    ) * any(scored)
    return f"{guess} {words}{picks} {view_of(lead).opening_note}".rstrip()


def _panels(peers: Sequence[tuple[str, Finding]]) -> list[Bars]:
    """Several models or arms are set side by side without a cue; a single one, under each cue."""
    if len(peers) == 1:
        [(_, lead)] = peers
        return [_bars(name[:60], lead, name) for name in lead.arm.conditions]
    every = [name for name, _ in peers]
    return [_bars(short(name, 70, every), one, one.arm.conditions[0]) for name, one in peers]


def _bars(title: str, finding: Finding, condition: str) -> Bars:
    cells = [cell for cell in finding.cells if cell.condition == condition and cell.n]
    groups = neighbours(sorted(cell.distance for cell in cells), MOST_BARS)[::-1]
    note = "the same cue, on the right step" if condition != cue_of(condition) else _CUES.get(condition, "")
    return Bars(title, note, [_bar([cell for cell in cells if cell.distance in group]) for group in groups])


def _bar(cells: Sequence[Cell]) -> Bar:
    """From neighbouring distances, the farthest first."""
    outcomes: dict[str, Outcome] = {"right": "right", "wrong": "distractor", "other": "other"}
    counts = {kind: sum(cell.counts[outcome] for cell in cells) for kind, outcome in outcomes.items()}
    far, n = cells[0].distance, sum(cell.n for cell in cells)
    label = "" if far == WHOLE else f"{cells[-1].distance}–" * (len(cells) > 1) + counted(far, "step")
    return Bar(label, n, counts | {"lost": n - sum(counts.values())})
