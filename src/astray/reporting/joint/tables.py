"""The paper's Tables 1, 6, 7 and 8, with a row for each model."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from astray.analysis.cues import CueFinding
from astray.analysis.findings import Finding
from astray.analysis.published import MODELS, published_table
from astray.analysis.summary import Summary
from astray.observations import LOST, WHOLE
from astray.reporting.content import MISSING, Section, Table, interval
from astray.reporting.joint.horizons import HorizonRows, horizon_rows, horizons_caption, horizons_figure
from astray.reporting.joint.settings import joint_section
from astray.reporting.joint.sizes import in_both_sizes
from astray.reporting.names import findings_by_row, own_data
from astray.reporting.sections.cue_words import verdict_with_limits
from astray.reporting.sections.fork_words import PUBLISHED_NOTE
from astray.reporting.sections.horizon_words import horizon_in_a_row
from astray.reporting.sections.ranking_words import ranking_in_words
from astray.stats.cells import Cell
from astray.stats.panel import ON_TASK
from astray.task.heuristics import BASE


class _PaperTable(NamedTuple):
    number: int
    title: str
    measure: str
    groups: dict[str, str]
    """For each experiment, this is the heading over its columns."""


_FILE, _OWN = "file", "Problems from a file"
_MENTIONS = "How often a solution mentions the distractor"
_PAPER_TABLES = (
    _PaperTable(1, _MENTIONS, "mentioned", {"gsm8k": "GSM8K", "chain": "Artificial data", _FILE: _OWN}),
    _PaperTable(6, "Accuracy", "accuracy", {"gsm8k": "GSM8K", _FILE: _OWN}),
    _PaperTable(7, "Accuracy on the artificial data", "accuracy", {"chain": ""}),
    _PaperTable(8, f"{_MENTIONS}, under worked examples that reward the cue", "mentioned", {"shots": ""}),
)
_HEADINGS = {BASE: "Base", "overlap": "Over.", "position": "Pos.", "negative": "Neg."}
_SHARES_NOTE = "Per cent of the solutions that could be read, over its 95% interval; n counts problems."
_BOLD_NOTE = (
    "Bold marks a shift from Base in the cue's direction that is significant after Holm's correction."
)
_UNREAD_NOTE = "† Off task or lost: most solutions cannot be read or follow no premise."

_Column = tuple[str, str]
"""A column is an experiment and a condition."""


def paper_tables(findings: Sequence[Finding], *, published: bool) -> list[Section]:
    sections = []
    for wanted in _PAPER_TABLES:
        own = [one for one in findings if _source(one) in wanted.groups and _cells(one, wanted)]
        if own:
            table, name = _paper_table(wanted, own, published), f"table-{wanted.number}"
            sections.append(joint_section(name, own, tables=[table]))
    return sections


def _source(finding: Finding) -> str:
    """Return the experiment, unless the problems are a user's own, which must not stand under the paper's heading."""
    return _FILE if finding.graded or own_data(finding) else finding.arm.experiment


def _cells(finding: Finding, wanted: _PaperTable) -> dict[_Column, Cell]:
    """Return a finding's cells by column. Where examples reward a cue, only that cue's cell counts.

    A cell with no solution that can be read has no figure, but stays, so that its model keeps a row.
    """
    return {
        (_source(finding), cell.condition): cell
        for cell in finding.cells
        if (cell[wanted.measure] or (cell.distance == WHOLE and _is_unread(cell)))
        and finding.arm.factors.get("rewards", cell.condition) == cell.condition
    }


def _is_unread(cell: Cell) -> bool:
    lost = sum(cell.counts[outcome] for outcome in LOST)
    return cell.off_task or lost > (1 - ON_TASK) * cell.n


def _paper_table(wanted: _PaperTable, findings: Sequence[Finding], published: bool) -> Table:
    """Return one of the paper's tables. Each model has a row of shares, and under it a row of intervals."""
    asked = dict.fromkeys(column for one in findings for column in _cells(one, wanted))
    order = [*_HEADINGS, *(condition for _, condition in asked)]
    columns = sorted(asked, key=lambda one: (list(wanted.groups).index(one[0]), order.index(one[1])))
    marks_shifts = wanted.number == 1
    rows: list[list[str]] = []
    bold: set[tuple[int, int]] = set()
    for name, own in findings_by_row(findings, "experiment", "rewards").items():
        if marks_shifts:
            shifted = {(_source(one), cue.name) for one in own for cue in one.cues if cue.raises_mentions}
            bold |= {(len(rows), place) for place, column in enumerate(columns, 1) if column in shifted}
        rows += _model_rows(name, own, columns, wanted)
    interval_rows = set(range(1, len(rows), 2))

    notes = [_SHARES_NOTE]
    if marks_shifts:
        notes.append(_BOLD_NOTE)
    if any(_is_unread(cell) for one in findings for cell in _cells(one, wanted).values()):
        notes.append(_UNREAD_NOTE)
    if published and (theirs := _published_rows(columns, wanted.measure)):
        rows += theirs
        notes.append(PUBLISHED_NOTE)
    headings = Counter(wanted.groups[experiment] for experiment, _ in columns)
    return Table(
        wanted.title,
        ["Model", *(_HEADINGS.get(condition, condition) for _, condition in columns)],
        rows,
        " ".join(notes),
        source=f"Table {wanted.number}",
        groups=[("", 1), *headings.items()] if any(headings) else [],
        bold=bold,
        minor=interval_rows,
    )


def _model_rows(
    name: str, findings: Sequence[Finding], columns: Sequence[_Column], wanted: _PaperTable
) -> list[list[str]]:
    cells = {column: cell for one in findings for column, cell in _cells(one, wanted).items()}
    sizes = {_source(one): f"{one.problems:,}" for one in findings}
    size = " and ".join(dict.fromkeys(sizes[source] for source in wanted.groups if source in sizes))
    shares, intervals = [name], [f"n = {size}"]
    for cell in map(cells.get, columns):
        share = cell[wanted.measure] if cell else None
        mark = "†" if cell and _is_unread(cell) else ""
        shares.append((f"{share.value:.1%}" if share else MISSING) + mark)
        intervals.append(f"[{100 * share.low:.0f}, {100 * share.high:.0f}]" if share else "")
    return [shares, intervals]


def _published_rows(columns: Sequence[_Column], measure: str) -> list[list[str]]:
    """Return a row for each of the paper's models that has a figure in any of these columns."""

    def printed(share: float | None) -> str:
        if share is None:
            return MISSING
        return f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}"

    rows = []
    for model in MODELS:
        shares = [
            published_table(experiment, measure)[1].get(model, {}).get(condition)
            for experiment, condition in columns
        ]
        if any(share is not None for share in shares):
            rows.append([f"{model} (published)", *map(printed, shares)])
    return rows


def horizon_sections(summary: Summary) -> list[Section]:
    if not (measured := horizon_rows(summary.findings)):
        return []
    own = [one for one, _ in measured.values()]
    drawn = in_both_sizes("figure-horizons", horizons_caption(measured), partial(horizons_figure, measured))
    return [
        joint_section("figure-horizons", own, pictures=drawn),
        joint_section("table-horizons", own, tables=[_horizons_table(measured, ranking_in_words(summary))]),
    ]


def _horizons_table(measured: HorizonRows, ranking: str) -> Table:
    cues = [cue for one, _ in measured.values() for cue in one.cues]
    pulled = any(cue.trend.pull for cue in cues)
    header = ["Model", "Horizon"]
    if cues:
        header += ["Cue", "Pull, near", "Pull, far", "Verdict"] if pulled else ["Cue", "Verdict"]

    def cells(name: str, cue: CueFinding) -> list[str]:
        return [name, *(_near_and_far_pulls(cue) if pulled else []), verdict_with_limits(cue)]

    rows = []
    for name, (finding, _) in measured.items():
        own = []
        for cue in finding.cues:
            own.append(cells(cue.name, cue))
            if cue.in_thinking:
                own.append(cells(f"{cue.name}, in thinking", cue.in_thinking))
        first, *rest = own or [[MISSING] * (len(header) - 2)]
        rows += [[name, horizon_in_a_row(finding), *first], *(["", "", *row] for row in rest)]

    notes = ["Horizons are in steps, and brackets hold intervals of 95% or more."]
    if pulled:
        notes.append("Each pull is given with its distance.")
    if not all(cue.trend.pull for cue in cues):
        notes.append("A cue without a pull marked only distractors.")
    return Table("Planning horizons", header, rows, " ".join([*notes, ranking]).rstrip())


def _near_and_far_pulls(cue: CueFinding) -> list[str]:
    found = cue.trend.pull.by_distance if cue.trend.pull else {}
    if not found or cue.verdict == "not-testable":
        return [MISSING, MISSING]
    return [f"{interval(found[at], signed=True)} at {at}" for at in (min(found), max(found))]
