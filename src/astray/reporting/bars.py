"""The page's bars, which show every choice that a model made."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.analysis.findings import MOST_POINTS, Finding, group_neighbours
from astray.observations import WHOLE, Outcome
from astray.reporting.advice import caveats_in_brief
from astray.reporting.content import caution, counted, short
from astray.reporting.sections import view_of
from astray.stats.panel import Cell, Panel, cells_of, panel_of
from astray.task.heuristics import BASE, cue_of, parts_of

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
    "other": "something else",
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


class Bars(NamedTuple):
    title: str
    model: str
    """This is empty if there are several models."""
    kinds: dict[str, str]
    panels: list[BarPanel]
    caption: str
    caution: str
    """This stands under the bars, which may be copied without the rest."""


def bars_of(peers: Sequence[tuple[str, Finding]], *, is_only_experiment: bool) -> Bars:
    """Return the bars of some named results of one experiment."""
    findings = [one for _, one in peers]
    lead = findings[0]
    source = "" if is_only_experiment else f"From the {lead.arm.experiment} experiment. "
    return Bars(
        _bars_title(lead),
        lead.model[:200] if len({one.model for one in findings}) == 1 else "",
        _IN_A_SOLUTION if lead.arm.free else _AT_A_FORK,
        _panels(peers),
        source + _bars_caption(findings),
        caution(caveats_in_brief(findings)),
    )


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
    note = "the same cue, on the right step" if condition != cue_of(condition) else _CUES.get(condition, "")
    cue = finding.cue(cue_of(condition))
    if cue and cue.trend.screen and cue.trend.screen.beside:
        cells = cells_of(panel) if (panel := panel_of_condition(finding, condition)) else []
        note = "; ".join(filter(None, [note, "other cues are on either side"]))
    groups = group_neighbours(sorted(cell.distance for cell in cells), MOST_POINTS)[::-1]
    return BarPanel(
        title, note, [_bar([cell for cell in cells if cell.distance in group]) for group in groups]
    )


def panel_of_condition(finding: Finding, condition: str) -> Panel | None:
    """Return a panel with the condition's trials. A screened cue's are those beside the cues that it last had."""
    cue = finding.cue(cue_of(condition))
    if not (cue and cue.trend.screen and cue.trend.screen.beside):
        return finding.panel
    group = {cue.name, *cue.trend.screen.beside}
    trials = [
        one._replace(condition=condition)
        for one in finding.observations
        if condition in (parts := parts_of(one.condition)) and set(map(cue_of, parts)) == group
    ]
    return panel_of(trials, [condition], 1 - finding.chance) if trials else None


def _bar(cells: Sequence[Cell]) -> Bar:
    """Return one bar for the cells of neighbouring distances, of which the farthest is first."""
    outcomes: dict[str, Outcome] = {"right": "right", "wrong": "distractor", "other": "other"}
    counts = {kind: sum(cell.counts[outcome] for cell in cells) for kind, outcome in outcomes.items()}
    far, n = cells[0].distance, sum(cell.n for cell in cells)
    label = "" if far == WHOLE else counted(far, "step")
    if len(cells) > 1:
        label = f"{cells[-1].distance}–{label}"
    return Bar(label, n, counts | {"lost": n - sum(counts.values())})
