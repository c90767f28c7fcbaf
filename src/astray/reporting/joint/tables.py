"""The paper's Tables 1, 6, 7 and 8, with a row for each model."""

from collections.abc import Sequence
from typing import NamedTuple

from astray.analysis import published as paper
from astray.analysis.findings import Finding
from astray.observations import LOST, WHOLE
from astray.reporting.content import MISSING, Section, Table
from astray.reporting.joint.settings import joint_section
from astray.reporting.names import own_data, rows_of
from astray.reporting.sections.solutions import PUBLISHED_NOTE
from astray.stats.cells import Cell
from astray.stats.panel import ON_TASK
from astray.task.heuristics import BASE


class Layout(NamedTuple):
    number: int
    title: str
    measure: str
    groups: dict[str, str]
    """For each experiment, the heading over its columns."""


_FILE, _OWN = "file", "Problems from a file"
_MENTIONS = "How often a solution mentions the distractor"
_LAYOUTS = (
    Layout(1, _MENTIONS, "mentioned", {"gsm8k": "GSM8K", "chain": "Artificial data", _FILE: _OWN}),
    Layout(6, "Accuracy", "accuracy", {"gsm8k": "GSM8K", _FILE: _OWN}),
    Layout(7, "Accuracy on the artificial data", "accuracy", {"chain": ""}),
    Layout(8, f"{_MENTIONS}, under worked examples that reward the cue", "mentioned", {"shots": ""}),
)
_HEADINGS = {BASE: "Base", "overlap": "Over.", "position": "Pos.", "negative": "Neg."}
_NOTE = "Per cent of the solutions that could be read, over its 95% interval; n counts problems. "
_BOLD = "Bold marks a shift from Base in the cue's direction that is significant after Holm's correction. "

Column = tuple[str, str]
"""An experiment and a condition."""


def sections(findings: Sequence[Finding], *, published: bool) -> list[Section]:
    made = []
    for layout in _LAYOUTS:
        own = [one for one in findings if _source(one) in layout.groups and _cells(one, layout)]
        if own:
            table, name = _table(layout, own, published), f"table-{layout.number}"
            made.append(joint_section(name, own, tables=[table]))
    return made


def _source(finding: Finding) -> str:
    """The experiment, unless the problems are a user's own, which must not stand under the paper's heading."""
    return _FILE if finding.graded or own_data(finding) else finding.arm.experiment


def _cells(finding: Finding, layout: Layout) -> dict[Column, Cell]:
    """Where the examples can reward a cue, only the cell of the one that they do.

    A cell with no solution that can be read has no figure, but stays, so that its model keeps a row.
    """
    return {
        (_source(finding), cell.condition): cell
        for cell in finding.cells
        if (cell[layout.measure] or (cell.distance == WHOLE and _is_unread(cell)))
        and finding.arm.factors.get("rewards", cell.condition) == cell.condition
    }


def _is_unread(cell: Cell) -> bool:
    lost = sum(cell.counts[outcome] for outcome in LOST)
    return cell.off_task or lost > (1 - ON_TASK) * cell.n


def _table(layout: Layout, findings: Sequence[Finding], published: bool) -> Table:
    asked = dict.fromkeys(column for one in findings for column in _cells(one, layout))
    order = [*_HEADINGS, *(condition for _, condition in asked)]
    columns = sorted(asked, key=lambda one: (list(layout.groups).index(one[0]), order.index(one[1])))
    rows, bold = list[list[str]](), set[tuple[int, int]]()
    for name, own in rows_of(findings, "experiment", "rewards").items():
        cells = {column: cell for one in own for column, cell in _cells(one, layout).items()}
        shares = [cells[column][layout.measure] if column in cells else None for column in columns]
        shifted = {
            (_source(one), cue.name)
            for one in own
            for cue in one.cues
            if layout.number == 1 and cue.raises_mentions
        }
        bold |= {(len(rows), place) for place, column in enumerate(columns, 1) if column in shifted}
        marks = ["†" if column in cells and _is_unread(cells[column]) else "" for column in columns]
        sizes = {_source(one): f"{one.problems:,}" for one in own}
        size = " and ".join(dict.fromkeys(sizes[one] for one in layout.groups if one in sizes))
        rows += [
            [
                name,
                *(
                    (f"{one.value:.1%}" if one else MISSING) + mark
                    for one, mark in zip(shares, marks, strict=True)
                ),
            ],
            [
                f"n = {size}",
                *(f"[{100 * one.low:.0f}, {100 * one.high:.0f}]" if one else "" for one in shares),
            ],
        ]
    note = _NOTE + _BOLD * (layout.number == 1)
    if any(cell.endswith("†") for row in rows for cell in row[1:]):
        note += "† Off task or lost: most solutions cannot be read or follow no premise. "
    theirs = [_published(model, columns, layout) for model in paper.MODELS if published]
    theirs = [row for row in theirs if set(row[1:]) != {MISSING}]
    headed = [layout.groups[experiment] for experiment, _ in columns]
    return Table(
        layout.title,
        ["Model", *(_HEADINGS.get(condition, condition) for _, condition in columns)],
        rows + theirs,
        (note + PUBLISHED_NOTE * bool(theirs)).rstrip(),
        source=f"Table {layout.number}",
        groups=[("", 1), *((one, headed.count(one)) for one in dict.fromkeys(headed))] * any(headed),
        bold=bold,
        minor=set(range(1, len(rows), 2)),
    )


def _published(model: str, columns: Sequence[Column], layout: Layout) -> list[str]:
    row = [f"{model} (published)"]
    for experiment, condition in columns:
        _, shares = paper.table(experiment, layout.measure) or ("", {})
        share = shares.get(model, {}).get(condition)
        row.append(MISSING if share is None else f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}")
    return row
