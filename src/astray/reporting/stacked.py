"""A table as the export's lead shows it, in LaTeX and in HTML: each interval stands under its figure, in one cell."""

from typing import NamedTuple

from astray.reporting.content import Table


class StackedCell(NamedTuple):
    text: str
    under: str
    """This is set smaller, under the text. It may be empty."""
    is_bold: bool


def stacked_rows(table: Table) -> list[list[StackedCell]]:
    """Return the table's rows, with each minor row folded into the one above it."""
    rows = []
    for place, row in enumerate(table.rows):
        if place not in table.minor:
            under = table.rows[place + 1] if place + 1 in table.minor else [""] * len(row)
            rows.append(
                [StackedCell(row[at], under[at], (place, at) in table.bold) for at in range(len(row))]
            )
    return rows


def column_labels(table: Table) -> list[str]:
    """Return each column's name with the heading over it, for a screen too narrow to show the header."""
    headings = [name for name, span in table.groups for _ in range(span)] or [""] * len(table.header)
    return [f"{over}: {name}" if over else name for over, name in zip(headings, table.header, strict=True)]
