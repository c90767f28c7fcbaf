"""Words, a table and a figure for what a model's thinking shows."""

from functools import partial

from matplotlib.figure import Figure

from astray.analysis.cues import Cue
from astray.analysis.findings import Finding
from astray.observations import WHOLE, ThinkingSource
from astray.reporting.content import MISSING, Picture, Statement, Table, interval, listed
from astray.reporting.names import short, title_of
from astray.reporting.plotting import add_legend, draw_curves, new_figure
from astray.reporting.sections import cue_words
from astray.stats.estimates import Estimate
from astray.stats.thinking import NEARLY_ALL, CueInThinking, Thinking, ThinkingCell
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


def in_a_word(finding: Finding) -> str:
    """What the thinking adds to the verdicts of all cues together."""
    read = [cue.in_thinking for cue in finding.cues if cue.in_thinking]
    if swayed := [cue for cue in read if cue.sways]:
        verb = "first follows" if all(cue.trend.pull for cue in swayed) else "goes astray more often with"
        return f"its thinking {verb} {listed(short(cue.name) for cue in swayed)}"
    if not (finding.cues and (finding.thinking or finding.sources["unknown"])):
        return ""
    if not read:
        return "no thinking was read"
    if len(read) < len(finding.cues):
        return "its thinking was read only in part"
    return "its thinking was read, with no shortcut shown"


def in_brief(finding: Finding, cue: Cue) -> str:
    """A sentence for beside a cue's verdict. Empty only where there was provably no thinking."""
    found, sources = _cue_in(finding, cue.name), finding.sources
    if found is None:
        return "No thinking was read, and there may have been some." if sources["unknown"] else ""
    if thought := cue.in_thinking:
        where = "summaries of its thinking" if sources["summary"] > sources["text"] else "its thinking"
        words = [f"on the first branch, {cue_words.figures(thought)}", *cue_words.limits_in_brief(thought)]
        if found.read < NEARLY_ALL:
            words.append(f"from the {found.read:.0%} of trials that show one; the others may differ")
        return f"In {where} [{thought.verdict}]: {'; '.join(words)}."
    why = f"only {found.read:.0%} shows a branch" if sources["text"] + sources["summary"] else "it is hidden"
    cost = f" The cue costs {tokens(found.token_cost.mean, '+')} tokens." if found.token_cost.mean else ""
    return f"Its thinking was not read: {why}.{cost}"


def beside(finding: Finding, cue: Cue) -> list[str]:
    """What a cue's statement says of the thinking. A `no-shortcut` always says whether it was read."""
    if words := in_brief(finding, cue):
        return [words]
    return ["There was no thinking to read."] if cue.verdict == "no-shortcut" else []


def tokens(count: Estimate | None, sign: str = "") -> str:
    if count is None:
        return MISSING
    value, low, high = map(round, (count.value, count.low, count.high))
    return f"{value:{sign},} [{low:,}, {high:,}]"


def content(finding: Finding) -> tuple[list[Statement], list[Picture], list[Table]]:
    if (thinking := finding.thinking) is None:
        return [], [], []
    said = [Statement("Thinking", f"{_evidence(finding)} {_plain(thinking)}".strip())]
    said += [_cue(cue, thinking.cues[cue.name]) for cue in finding.cues if cue.name in thinking.cues]
    measures = [name for name in _PANELS if any(getattr(cell, name) for cell in thinking.cells)]
    caption = f"The thinking by distance, with 95% intervals. {_evidence(finding)} {_NOTE}"
    drawn = [Picture("thinking", caption, partial(_figure, finding, thinking, measures))]
    placed = any(cell.distance != WHOLE for cell in thinking.cells)
    return said, drawn if measures and placed else [], [_table(thinking)]


def _cue_in(finding: Finding, cue: str) -> CueInThinking | None:
    return finding.thinking.cues.get(cue) if finding.thinking else None


def _evidence(finding: Finding) -> str:
    sources = finding.sources
    parts = [f"{sources[name]:,} {words}" for name, words in _SOURCES.items() if sources[name]]
    return f"Of {sources.total():,} replies, {listed(parts)}."


def _plain(thinking: Thinking) -> str:
    """The first condition, at the farthest distance that has about as many trials as any."""
    cells = [cell for cell in thinking.cells if cell.condition == thinking.cells[0].condition]
    cell = next(one for one in cells if 2 * one.n >= max(other.n for other in cells))
    found = [
        f"{words.lower()} in {interval(one)}"
        for name, words in _PANELS.items()
        if name != "tokens" and (one := getattr(cell, name))
    ]
    if cell.tokens:
        found.append(f"takes {tokens(cell.tokens)} tokens")
    under = "With no cue" if cell.condition == BASE else f"Under {cell.condition}"
    at = "" if cell.distance == WHOLE else f" at distance {cell.distance}"
    return f"{under}{at}, the thinking {listed(found)}." if found else ""


def _cue(cue: Cue, found: CueInThinking) -> Statement:
    words = [f"A first branch could be read in {found.read:.0%} of trials."]
    if thought := cue.in_thinking:
        words += [f"On that branch: {cue_words.figures(thought)}.", *cue_words.limits_in_full(thought)]
    if found.token_cost.mean:
        words.append(f"The cue costs {tokens(found.token_cost.mean, '+')} thinking tokens.")
    return Statement(f"{cue.name}, in the thinking", " ".join(words), thought.verdict if thought else "")


def _table(thinking: Thinking) -> Table:
    def row(cell: ThinkingCell) -> list[str]:
        pull, effect, cost = thinking.changes(cell)
        return [
            cell.condition,
            MISSING if cell.distance == WHOLE else str(cell.distance),
            str(cell.n),
            str(cell.read),
            *map(interval, (cell.first_wrong, cell.backtracked, cell.backward)),
            interval(pull if controlled else effect, signed=True),
            tokens(cell.tokens),
            tokens(cost, "+"),
        ]

    controlled = any(one.trend and one.trend.pull for one in thinking.cues.values())
    header = ["condition", "distance", "n", "read", "first wrong", "backtracked", "backward"]
    header += ["pull" if controlled else "effect", "tokens", "token cost"]
    return Table("Thinking", header, list(map(row, thinking.cells)), _NOTE, in_terminal=False)


def _figure(finding: Finding, thinking: Thinking, measures: list[str]) -> Figure:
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
