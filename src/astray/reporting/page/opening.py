"""The top of the page: the verdict, and one figure, for a reader who is new to all this."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.analysis.findings import Finding
from astray.analysis.points import MOST_POINTS, group_neighbours
from astray.analysis.summary import Summary
from astray.observations import WHOLE, Outcome
from astray.reporting.caveats import caveats_in_brief, caveats_in_full
from astray.reporting.content import Picture, Statement, caution, counted
from astray.reporting.joint.horizons import all_horizons_pictures
from astray.reporting.names import names_of, short
from astray.reporting.sections.cue_words import VERDICT_MEANINGS, limits_in_full, verdict_meaning
from astray.reporting.sections.fork_words import thinking_on_all_cues
from astray.reporting.sections.horizon_words import horizon_in_a_sentence
from astray.reporting.sections.ranking_words import ranking_in_words
from astray.reporting.views.registry import view_of
from astray.stats.cells import Cell
from astray.task.heuristics import BASE, cue_of

MOST_SHOWN = 6
_NO_HORIZONS = "To rank the models, each needs a horizon, which astray measure finds."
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


class Bar(NamedTuple):
    label: str
    n: int
    counts: dict[str, int]
    """The keys are `right`, `wrong`, `other` and `lost`."""


class BarPanel(NamedTuple):
    title: str
    note: str
    bars: list[Bar]


class Opening(NamedTuple):
    """This is the top of the page: the verdict and one figure, for a reader who is new to all this."""

    model: str
    """This is empty if there are several models."""
    lead: str
    """This says who plans farther, if there are several to compare."""
    picture: Picture | None
    """This shows their horizons."""
    verdicts: list[Statement]
    cautions: list[str]
    title: str
    kinds: dict[str, str]
    panels: list[BarPanel]
    caption: str
    caution: str
    """This stands under the bars, which may be copied without the rest."""


def opening_of(summary: Summary) -> Opening:
    findings = summary.findings
    named = sorted(
        zip(names_of(findings), findings, strict=True),
        key=lambda one: (one[1].arm.rewards != "none", one[1].arm.design.rank),
    )
    lead = named[0][1]
    named = [one for one in named if one[1].arm.rewards == lead.arm.rewards]
    if len(named) > MOST_SHOWN:
        names = {id(one): name for name, one in named}
        named = [(names[id(one)], one) for one in summary.ranking.by_prominence([one for _, one in named])]
        lead = named[0][1]
    shown = named[:MOST_SHOWN]
    alone = len({one.model for one in findings}) == 1
    cautions = [
        statement.words if alone else f"{one.model[:200]}: {statement.words}"
        for _, one in shown
        for statement in caveats_in_full(one)
    ]
    if len(named) > len(shown):
        cautions.append(f"These are {len(shown)} of {len(named)} sets of results. The rest follow.")
    statements = [
        Statement(
            f"{name if len(findings) > 1 else one.arm.experiment}, {counted(one.problems, 'problem')}",
            _verdict(one),
        )
        for name, one in shown
    ]
    peers = [(name, one) for name, one in shown if one.arm.experiment == lead.arm.experiment]
    source = f"From the {lead.arm.experiment} experiment. " if len(peers) < len(shown) else ""
    horizons = all_horizons_pictures(findings) if len(findings) > 1 else []
    return Opening(
        lead.model[:200] if alone else "",
        ranking_in_words(summary) or ("" if alone else _NO_HORIZONS),
        horizons[0] if horizons else None,
        statements,
        list(dict.fromkeys(cautions)),
        _bars_title(lead),
        _IN_A_SOLUTION if lead.arm.free else _AT_A_FORK,
        _panels(peers),
        source + _bars_caption([one for _, one in peers]),
        caution(caveats_in_brief([one for _, one in peers])),
    )


def _verdict(finding: Finding) -> str:
    words = [horizon_in_a_sentence(finding, finding.reach)] if finding.reach else []
    for verdict in VERDICT_MEANINGS:
        # Cues share a sentence only if the same limits follow it.
        by_limits: dict[tuple[str, ...], list[str]] = {}
        for cue in finding.cues:
            if cue.verdict == verdict:
                by_limits.setdefault(tuple(limits_in_full(cue)), []).append(cue.name)
        for limits, names in by_limits.items():
            words += [verdict_meaning(verdict, names), *limits]
    if note := thinking_on_all_cues(finding):
        words.append(f"Those are its answers; {note}.")
    return " ".join(words) or "No cue was set against a plain problem, so there is no verdict."


def _bars_title(lead: Finding) -> str:
    if lead.arm.free:
        return "How often did the model's solution take a wrong turn?"
    return "Which way did the model go at the fork, by how many steps were left?"


def _bars_caption(peers: Sequence[Finding]) -> str:
    lead = peers[0]
    words = "Each bar is all of the n replies in its row. The tables below have the counts and 95% intervals."
    if lead.arm.free:
        return words
    chances = list(dict.fromkeys(f"{one.chance:.0%}" for one in peers))
    guess = f"A guess between the fork's sentences takes a wrong turn {' or '.join(chances)} of the time"
    if len(chances) > 1:
        guess += ", by the number of branches"
    scored = [one.panel.scored for one in peers]
    if any(scored):
        choice = "A choice" if all(scored) else "Under the score protocol, a choice"
        words += f" {choice} is the most probable sentence; effects use the exact probabilities."
    return f"{guess}. {words} {view_of(lead).opening_note}".rstrip()


def _panels(peers: Sequence[tuple[str, Finding]]) -> list[BarPanel]:
    """Return the panels of bars. Several arms are set side by side without a cue, and a single one under each cue."""
    if len(peers) == 1:
        [(_, lead)] = peers
        return [_bar_panel(name[:60], lead, name) for name in lead.arm.conditions]
    every = [name for name, _ in peers]
    return [_bar_panel(short(name, 70, every), one, one.arm.conditions[0]) for name, one in peers]


def _bar_panel(title: str, finding: Finding, condition: str) -> BarPanel:
    cells = [cell for cell in finding.cells if cell.condition == condition and cell.n]
    groups = group_neighbours(sorted(cell.distance for cell in cells), MOST_POINTS)[::-1]
    note = "the same cue, on the right step" if condition != cue_of(condition) else _CUES.get(condition, "")
    return BarPanel(
        title, note, [_bar([cell for cell in cells if cell.distance in group]) for group in groups]
    )


def _bar(cells: Sequence[Cell]) -> Bar:
    """Return one bar for the cells of neighbouring distances, of which the farthest is first."""
    outcomes: dict[str, Outcome] = {"right": "right", "wrong": "distractor", "other": "other"}
    counts = {kind: sum(cell.counts[outcome] for cell in cells) for kind, outcome in outcomes.items()}
    far, n = cells[0].distance, sum(cell.n for cell in cells)
    label = "" if far == WHOLE else counted(far, "step")
    if len(cells) > 1:
        label = f"{cells[-1].distance}–{label}"
    return Bar(label, n, counts | {"lost": n - sum(counts.values())})
