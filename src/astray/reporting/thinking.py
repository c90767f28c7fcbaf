"""Words, a table and a figure for what a model's thinking shows."""

from functools import partial

from matplotlib.figure import Figure

from astray.analysis.findings import CueFinding, Finding
from astray.observations import WHOLE, ThinkingSource
from astray.reporting.content import Content, Picture, Statement, Table, interval, listed, table_row, title_of
from astray.reporting.plotting import add_legend, draw_curves, new_figure
from astray.reporting.wording import cue_estimates, limits_in_full, token_count
from astray.stats.estimates import Estimate
from astray.stats.thinking import CueInThinking, ThinkingCell, ThinkingEstimates
from astray.task.heuristics import BASE

_SOURCES: dict[ThinkingSource, str] = {
    "text": "show their thinking",
    "summary": "give only a summary of their thinking (which may leave out or reorder a wrong turn)",
    "hidden": "hide their thinking",
    "none": "have no thinking",
    "unknown": "do not show whether the model thought",
}
_PANELS = {
    "first_wrong": "Works on a wrong branch first",
    "backtracked": "Goes from a wrong branch to the right one",
    "backward": "Searches back from the goal",
    "tokens": "Thinking tokens",
}
_NOTE = (
    "Read counts the trials whose thinking works on a branch of the fork, and the shares are among those. "
    "Listing the premises is no work on a branch. A whole solution is read at its first fork."
)


def thinking_content(finding: Finding, thinking: ThinkingEstimates) -> Content:
    """Return what a finding's section gains when its replies have thinking."""
    statements = [Statement("Thinking", f"{_evidence(finding)} {_plain(thinking)}".strip())]
    statements += [_cue(cue, thinking.cues[cue.name]) for cue in finding.cues if cue.name in thinking.cues]
    measures = [name for name in _PANELS if any(getattr(cell, name) for cell in thinking.cells)]
    pictures = []
    if measures and any(cell.distance != WHOLE for cell in thinking.cells):
        caption = f"The thinking by distance, with 95% intervals. {_evidence(finding)} {_NOTE}"
        pictures.append(Picture("thinking", caption, partial(_figure, finding, thinking, measures)))
    return Content(statements, pictures, [_table(thinking)])


def _evidence(finding: Finding) -> str:
    sources = finding.thinking_sources
    parts = [f"{sources[name]:,} {words}" for name, words in _SOURCES.items() if sources[name]]
    return f"Of {sources.total():,} replies, {listed(parts)}."


def _plain(thinking: ThinkingEstimates) -> str:
    """Describe the first condition, at the farthest distance that has about as many trials as any."""
    cells = [cell for cell in thinking.cells if cell.condition == thinking.cells[0].condition]
    cell = next(one for one in cells if 2 * one.n >= max(other.n for other in cells))
    found = [
        f"{words.lower()} in {interval(one)}"
        for name, words in _PANELS.items()
        if name != "tokens" and (one := getattr(cell, name))
    ]
    if cell.tokens:
        found.append(f"takes {token_count(cell.tokens)} tokens")
    under = "With no cue" if cell.condition == BASE else f"Under {cell.condition}"
    at = "" if cell.distance == WHOLE else f" at distance {cell.distance}"
    return f"{under}{at}, the thinking {listed(found)}." if found else ""


def _cue(cue: CueFinding, found: CueInThinking) -> Statement:
    words = [f"A first branch could be read in {found.read:.0%} of trials."]
    if thought := cue.in_thinking:
        words += [f"On that branch: {cue_estimates(thought)}.", *limits_in_full(thought)]
    if found.token_cost.mean:
        words.append(f"The cue costs {token_count(found.token_cost.mean, '+')} thinking tokens.")
    return Statement(f"{cue.name}, in the thinking", " ".join(words), thought.verdict if thought else "")


def _table(thinking: ThinkingEstimates) -> Table:
    def row(cell: ThinkingCell) -> list[str]:
        pull, effect, cost = thinking.changes(cell)
        return table_row(
            cell.condition,
            None if cell.distance == WHOLE else cell.distance,
            cell.n,
            cell.read,
            cell.first_wrong,
            cell.backtracked,
            cell.backward,
            interval(pull if controlled else effect, signed=True),
            token_count(cell.tokens),
            token_count(cost, "+"),
        )

    controlled = any(one.trend and one.trend.pull for one in thinking.cues.values())
    header = ["condition", "distance", "n", "read", "first wrong", "backtracked", "backward"]
    header += ["pull" if controlled else "effect", "tokens", "token cost"]
    return Table("Thinking", header, list(map(row, thinking.cells)), _NOTE, in_terminal=False)


def _figure(finding: Finding, thinking: ThinkingEstimates, measures: list[str]) -> Figure:
    figure = new_figure(10, 6.6 if len(measures) > 2 else 4)
    # A search asks `base` at many distances, of which only those with a cue can be compared.
    cued = {cell.distance for cell in thinking.cells if cell.condition != BASE}
    cells = [
        cell for cell in thinking.cells if cell.distance != WHOLE and (cell.distance in cued or not cued)
    ]
    problems = thinking.problems_at({cell.distance for cell in cells})
    figure.suptitle(title_of(finding, problems), fontsize=11, parse_math=False)
    for place, name in enumerate(measures, 1):
        axes = figure.add_subplot((len(measures) + 1) // 2, min(2, len(measures)), place)
        curves: dict[str, dict[int, Estimate | None]] = {}
        for cell in cells:
            curves.setdefault(cell.condition, {})[cell.distance] = getattr(cell, name)
        draw_curves(axes, curves, title=_PANELS[name], level=finding.chance if name == "first_wrong" else 0)
        axes.set(ylim=(0, None if name == "tokens" else 1), ylabel="Mean" if name == "tokens" else "Share")
    add_legend(figure, axes)
    return figure
