"""The export's tables and figures of all models together.

They are the horizons and the cues, the paper's Tables 1, 6, 7 and 8 with a row for each model, and its Figures 3, 4
and 5 with a panel for each model. Each is made if the runs have its experiment.

A model has a row or a panel for each level of a factor that varies. A caption gives the settings that are not the
defaults. A setting that only some models had is in their rows' names, or else the caption names those models. Graded
outputs and problems from a user's file get columns of their own in Tables 1 and 6. The paper prints any shift in
Table 1 in bold, but here only a significant one is.
"""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from astray.analysis.findings import Finding
from astray.analysis.published import MODELS, figure_3, published_table
from astray.analysis.summary import Summary
from astray.experiments.trials import FREE
from astray.observations import WHOLE
from astray.reporting.advice import caveats_in_brief
from astray.reporting.content import (
    MISSING,
    Picture,
    RunNames,
    Section,
    Table,
    findings_by_row,
    listed,
    own_data,
    row_names,
)
from astray.reporting.cues_figure import cues_caption, cues_figure
from astray.reporting.far_pulls import far_pulls
from astray.reporting.figures import ABOUT_THE_PUBLISHED, RATIO_CAPTION, curves_of, draw_picks
from astray.reporting.horizons_figure import horizon_rows, horizons_caption, horizons_figure
from astray.reporting.horizons_tables import models_table, verdicts_table
from astray.reporting.plotting import (
    COLUMN_WIDTH,
    DISTANCE_LABEL,
    PAGE_WIDTH,
    Curves,
    add_legend,
    draw_curves,
    new_figure,
    styles_of,
)
from astray.reporting.wording import PUBLISHED_NOTE, ranking_in_words
from astray.stats.panel import ON_TASK, Cell
from astray.task.heuristics import BASE


def joint_sections(summary: Summary, *, published: bool) -> list[Section]:
    """Return a section for each table and figure that the runs have results for. Its `name` names its files."""
    findings = summary.findings
    numbered = [
        *paper_tables(findings, published=published),
        *paper_figures(findings, published=published),
    ]
    return [*horizon_sections(summary), *sorted(numbered, key=lambda one: int(one.name.partition("-")[2]))]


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
    if finding.arm.has_tools:
        return finding.arm.domain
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
    return cell.off_task or cell.lost > (1 - ON_TASK) * cell.n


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
    """Return the table of models, the figure of their horizons and, if any cue was judged, that of the cues."""
    if not (measured := horizon_rows(summary.findings)):
        return []
    own = [one for one, _ in measured.values()]
    drawn = in_both_sizes("figure-horizons", horizons_caption(measured), partial(horizons_figure, measured))
    sections = [
        joint_section("table-horizons", own, tables=[models_table(measured)]),
        joint_section("figure-horizons", own, pictures=drawn),
    ]
    if any(pull.estimate for pull in far_pulls(measured)):
        drawn = in_both_sizes("figure-cues", cues_caption(measured), partial(cues_figure, measured))
        sections.append(joint_section("figure-cues", own, pictures=drawn))
    return sections


def joint_appendix(summary: Summary) -> list[Section]:
    """Return what shows all models together, but at too great a length to lead a paper."""
    if not (measured := horizon_rows(summary.findings)):
        return []
    table = verdicts_table(measured, ranking_in_words(summary))
    return [joint_section("table-verdicts", [one for one, _ in measured.values()], tables=[table])]


_Panels = Mapping[str, Callable[[Axes], None]]
"""Each panel has a title, and a function that draws it."""


def paper_figures(findings: Sequence[Finding], *, published: bool) -> list[Section]:
    return [
        section
        for experiment, figures in _FIGURES.items()
        if (own := [one for one in findings if one.arm.experiment == experiment])
        for section in figures(own, published)
    ]


def _ratio_figure(findings: Sequence[Finding], published: bool) -> Iterator[Section]:
    curves = {title: curves_of(one.cells, "ratio") for title, one in _titled(findings).items()}
    curves |= {f"{model} (published)\nn = 300": its for model, its in figure_3().items() if published}
    styles = styles_of([condition for its in curves.values() for condition in its])
    panels = {title: partial(_draw_ratios, curves=its, styles=styles) for title, its in curves.items()}
    caption = f"{RATIO_CAPTION} The published panels {ABOUT_THE_PUBLISHED}" if published else RATIO_CAPTION
    yield _figure_section(3, caption, findings, partial(_grid, panels, "Ratio of distractor picks"))


def _pick_figures(findings: Sequence[Finding], _published: bool) -> Iterator[Section]:
    for number, cue in ((4, "overlap"), (5, "position")):
        if own := [one for one in findings if cue in one.arm.conditions]:
            bars = {
                title: partial(draw_picks, finding=one, condition=cue) for title, one in _titled(own).items()
            }
            caption = f"How often each kind of premise was picked, with one {cue} and eight plain distractors a fork."
            yield _figure_section(number, caption, own, partial(_grid, bars, "Picks"))


_FIGURES: dict[str, Callable[[Sequence[Finding], bool], Iterator[Section]]] = {
    "stepwise": _ratio_figure,
    "crowded": _pick_figures,
}
"""These make the paper's figures of each of its experiments."""


def _figure_section(
    number: int, caption: str, findings: Sequence[Finding], draw: Callable[[float], Figure]
) -> Section:
    pictures = in_both_sizes(
        name := f"figure-{number}", f"{caption} After the paper's Figure {number}.", draw
    )
    return joint_section(name, findings, pictures=pictures)


def _titled(findings: Sequence[Finding]) -> dict[str, Finding]:
    return {
        f"{textwrap.fill(name, 22)}\nn = {one.problems:,}{', off task' if one.off_task else ''}": one
        for name, [one, *_] in findings_by_row(findings).items()
    }


def _draw_ratios(axes: Axes, curves: Curves, styles: Mapping[str, tuple[str, str]]) -> None:
    draw_curves(axes, curves, title="", level=0.5, small=True, styles=styles)
    axes.set_ylim(0, 1)


def _grid(panels: _Panels, measure: str, width: float) -> Figure:
    rows = math.ceil(len(panels) / (2 if width == COLUMN_WIDTH else 4))
    columns = math.ceil(len(panels) / rows)
    lines = max(title.count("\n") for title in panels)
    figure = new_figure(width, 0.75 + rows * (1.45 + 0.13 * lines))
    for place, (title, draw) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, place + 1)
        draw(axes)
        axes.set_title(title, parse_math=False)
        label = DISTANCE_LABEL if columns == 1 else "Steps left"
        axes.set_xlabel(label if place + columns >= len(panels) else "")
        if place % columns == 0:
            axes.set_ylabel(measure)
    add_legend(figure, *figure.axes)
    return figure


_LETTERING = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 8, "figure.labelsize": 8}


def in_both_sizes(name: str, caption: str, draw: Callable[[float], Figure]) -> list[Picture]:
    """Return a figure at the widths of a page and of a column, so that its lettering is not shrunk in print.

    `draw` takes the width.
    """

    def in_print(width: float) -> Figure:
        with matplotlib.rc_context(_LETTERING):  # type: ignore[arg-type]
            figure = draw(width)
        for axes in figure.axes:
            axes.tick_params(labelsize=7.5)
        return figure

    return [
        Picture(name, caption, partial(in_print, PAGE_WIDTH)),
        Picture(f"{name}-column", caption, partial(in_print, COLUMN_WIDTH)),
    ]


def joint_section(
    name: str, findings: Sequence[Finding], *, pictures: Sequence[Picture] = (), tables: Sequence[Table] = ()
) -> Section:
    subtitle = ", ".join(_settings(findings))
    return Section(
        "", subtitle, [], list(pictures), list(tables), caveats=caveats_in_brief(findings), name=name
    )


def _settings(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the settings that are not the defaults and that no row's name gives, with who had them."""
    asked = [(one, _levels(one)) for one in findings if not one.graded]
    in_the_names = [*RunNames(findings).varying, "rewards"]
    for key in dict.fromkeys(key for _, levels in asked for key in levels if key not in in_the_names):
        holders = [one for one, levels in asked if key in levels]
        level = _levels(holders[0])[key]
        if all(level == _defaults(one).get(key) for one in holders):
            continue
        if len(holders) == len(findings):
            yield f"{key} {level}"
        else:
            names = row_names(findings)
            yield f"{key} {level} (only for {listed(names[id(one)] for one in holders)})"


def _levels(finding: Finding) -> dict[str, object]:
    return {"protocol": finding.protocol, **finding.factors, "data": own_data(finding)}


def _defaults(finding: Finding) -> dict[str, object]:
    return vars(finding.arm.design.Factors.of(None)) | {"protocol": FREE, "data": "", "system": "none"}
