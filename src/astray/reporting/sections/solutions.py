"""Words and tables for free solutions."""

from collections.abc import Sequence

from astray.analysis import published
from astray.analysis.findings import Finding
from astray.observations import LOST
from astray.reporting.caveats import about_the_sample
from astray.reporting.content import MISSING, Statement, Table, as_published, counted, interval, p_value
from astray.reporting.names import short
from astray.reporting.sections import fork_words
from astray.reporting.sections.fork_tables import counts_table, rate, sets_table
from astray.stats.cells import Cell
from astray.stats.trends import Trend

TITLES = {"mentioned": "Distractor mentioned", "accuracy": "Accuracy", "ratio": "Distractor used"}
PUBLISHED_NOTE = f"Published rows are from {published.CREDIT}, under other worked examples and problems."
_COUNTED = (
    "Among solutions that could be read, to problems whose {} is known. "
    "Here n counts those problems, not their solutions. "
)
_KNOWN = {"mentioned": "distractor", "accuracy": "answer"}


def statements(finding: Finding) -> list[Statement]:
    said = about_the_sample(finding)
    for cell in finding.cells if not finding.trends else finding.cells[:1]:
        parts = [
            f"{TITLES[name]}: {rate(cell[name])}."
            for name in ("ratio", "mentioned", "accuracy")
            if cell[name]
        ]
        said.append(Statement(cell.condition, " ".join(parts) or _why_no_rate(cell)))
    return said + fork_words.cues(finding)


def _why_no_rate(cell: Cell) -> str:
    if not (read := cell.n - sum(cell.counts[outcome] for outcome in LOST)):
        return "No solution could be read."
    return (
        f"The final answer of {counted(read, 'solution')} was read, but no right answer is known. "
        "Add an answer column, or name one with --answer-column."
    )


def tables(finding: Finding) -> list[Table]:
    made = [
        counts_table(
            "Solutions",
            finding.cells,
            "Right: it used only needed premises. Distractor: a step used one. Other: it invented a premise, its "
            "steps cannot be followed, a word problem's solution shows no calculation, or the problem has no known "
            "distractor. "
            "Ratio is distractor / (distractor + right), and n counts solutions.",
        ),
        *(_beside_the_paper(finding, measure) for measure in ("mentioned", "accuracy")),
        _effects(finding.trends),
        _courses(finding.cells),
        counts_table(
            "The step at each distance, until the first wrong turn",
            finding.turns,
            "Other is an invented premise. A solution counts at a distance only if it got there without a wrong turn.",
            in_terminal=False,
        ),
        sets_table(finding),
        _left_out(finding),
    ]
    return [table for table in made if table.rows]


def _beside_the_paper(finding: Finding, measure: str) -> Table:
    conditions = finding.arm.conditions
    name, theirs = published.table(finding.arm.experiment, measure) or ("", {})
    rows = [[short(finding.model), *(rate(cell[measure]) for cell in finding.cells)]]
    rows += [
        [
            f"{model} (published)",
            *(as_published(shares[one]) if one in shares else MISSING for one in conditions),
        ]
        for model, shares in theirs.items()
    ]
    note = _COUNTED.format(_KNOWN[measure]) + PUBLISHED_NOTE * bool(theirs)
    return Table(
        TITLES[measure],
        ["model", *conditions],
        rows if theirs or finding.panel.has(measure) else [],
        note,
        source=name,
    )


def _effects(trends: Sequence[Trend]) -> Table:
    rows = [
        [
            trend.condition,
            *(
                cell
                for one in (trend.effect.mean, trend.mention_effect)
                for cell in (interval(one, signed=True), p_value(one))
            ),
        ]
        for trend in trends
    ]
    header = ["condition", "on use", "p (Holm)", "on mention", "p (Holm)"]
    note = "The paired difference from base, positive in the cue's direction. The verdict rests on use."
    return Table("Effect of each cue", header, rows, note, in_terminal=False)


def _courses(cells: Sequence[Cell]) -> Table:
    names = ("minimal", "came_back", "invented", "slipped")
    return Table(
        "How solutions go",
        ["condition", "minimal", "came back", "invented a premise", "arithmetic slip"],
        [[cell.condition, *(rate(cell[name]) for name in names)] for cell in cells if cell["invented"]],
        "“Minimal” leaves out solutions that cannot be followed. "
        "“Came back” is among solutions with a wrong turn. A slip does not count as a wrong turn.",
        in_terminal=False,
    )


def _left_out(finding: Finding) -> Table:
    reasons = finding.arm.data.left_out if finding.arm.data else {}
    rows = [[reason, f"{count:,}"] for reason, count in reasons.items()]
    return Table(
        "Problems left out",
        ["reason", "problems"],
        rows,
        "They could not be rewritten safely.",
        in_terminal=False,
    )
