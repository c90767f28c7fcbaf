"""Words and tables for free solutions."""

from collections.abc import Sequence

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.published import Shares, published_table
from astray.reporting.content import (
    MISSING,
    Table,
    rate,
    table_row,
    tested,
)
from astray.reporting.names import short
from astray.reporting.sections.fork_tables import counts_table, example_sets_table
from astray.reporting.sections.fork_words import PUBLISHED_NOTE, RATE_TITLES
from astray.stats.cells import Cell
from astray.stats.estimates import Estimate
from astray.stats.trends import Trend

_COUNTED = (
    "Among solutions that could be read, to problems whose {} is known. "
    "Here n counts those problems, not their solutions. "
)
_KNOWN = {"mentioned": "distractor", "accuracy": "answer"}


def solution_tables_of(finding: Finding) -> list[Table]:
    """Return the tables of whole solutions, in order. A table with no rows is left out."""
    tables = [
        counts_table(
            "Solutions",
            finding.cells,
            "Right: it used only needed premises. Distractor: a step used one. Other: it invented a premise, its "
            "steps cannot be followed, a word problem's solution shows no calculation, or the problem has no known "
            "distractor. "
            "Ratio is distractor / (distractor + right), and n counts solutions.",
        ),
        *(_beside_the_paper(finding, measure) for measure in ("mentioned", "accuracy")),
        _effects_on_solutions(finding.trends),
        _courses(finding.cells),
        counts_table(
            "The step at each distance, until the first wrong turn",
            finding.turns,
            "Other is an invented premise. A solution counts at a distance only if it got there without a wrong turn.",
            in_terminal=False,
        ),
        example_sets_table(finding),
        _left_out(finding),
    ]
    return [table for table in tables if table.rows]


def _beside_the_paper(finding: Finding, measure: str) -> Table:
    conditions = finding.arm.conditions
    source, theirs = published_table(finding.arm.experiment, measure)
    rows, note = [], _COUNTED.format(_KNOWN[measure])
    if theirs or finding.panel.has(measure):
        rows.append([short(finding.model), *(rate(cell[measure]) for cell in finding.cells)])
    if theirs:
        rows += _published_rows(theirs, conditions, "published")
        note += PUBLISHED_NOTE
    return Table(RATE_TITLES[measure], ["model", *conditions], rows, note, source=source)


def _published_rows(theirs: Shares, conditions: Sequence[str], label: str) -> list[list[str]]:
    """Return a row for each of the paper's models, with every digit that the paper prints."""

    def printed(share: float | None) -> str:
        if share is None:
            return MISSING
        return f"{share:.4f}" if 0 < share < 0.001 else f"{share:.3f}"

    return [
        [f"{model} ({label})", *(printed(shares.get(name)) for name in conditions)]
        for model, shares in theirs.items()
    ]


def _effects_on_solutions(trends: Sequence[Trend]) -> Table:
    rows = [
        table_row(trend.condition, *tested(trend.effect.mean), *tested(trend.mention_effect))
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


def reward_tables(neutral: Finding, pairs: Sequence[Comparison]) -> list[Table]:
    """Return the tables of `shots`, which set each cue's rewarding examples against the neutral ones."""
    cues = [pair.finding.arm.rewards for pair in pairs]

    def rows(measure: str) -> list[list[str]]:
        return [[label, *map(rate, shares)] for label, shares in reward_shares(pairs, measure).items()]

    source, theirs = published_table("shots", "mentioned")
    mentions = rows("mentioned") + _published_rows(theirs, cues, "published, rewarding")
    tables = [
        Table(RATE_TITLES["mentioned"], ["", *cues], mentions, PUBLISHED_NOTE, source=source),
        Table(RATE_TITLES["ratio"], ["", *cues], rows("ratio")),
    ]
    for finding in (neutral, *(pair.finding for pair in pairs)):
        title = f"Solutions under examples that reward: {finding.arm.rewards}"
        tables.append(counts_table(title, finding.cells, "", in_terminal=False))
    return tables


def reward_shares(pairs: Sequence[Comparison], measure: str) -> dict[str, list[Estimate | None]]:
    """Return a measure of each cue's problems, under neutral examples and under those that reward the cue."""

    def under(finding: Finding, cue: str) -> Estimate | None:
        return next(cell[measure] for cell in finding.cells if cell.condition == cue)

    return {
        "neutral examples": [under(pair.reference, pair.finding.arm.rewards) for pair in pairs],
        "rewarding examples": [under(pair.finding, pair.finding.arm.rewards) for pair in pairs],
    }
