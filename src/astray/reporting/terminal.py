"""A report in the terminal. All text goes in as `Text`, so none of it is read as markup or as a control."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from astray.errors import printable
from astray.reporting.content import Section, Statement, Table


def renderables(answer: Sequence[Statement], sections: Sequence[Section]) -> Iterator[RenderableType]:
    """Yield a report for the terminal. All goes in as `Text`, so none is read as markup or as a control."""
    for statement in answer:
        line = _statement_text(statement).append(
            printable(f" {statement.command}") if statement.command else ""
        )
        line.no_wrap, line.overflow = True, "ignore"
        yield line
    # A terminal shows the end, so a section with nothing but words, the comparison, goes there.
    for section in sorted(sections, key=lambda one: not any(table.in_terminal for table in one.tables)):
        yield Text.assemble(_text(f"\n{section.title}\n", "bold"), _text(f"{section.subtitle}\n", "dim"))
        for table in section.tables:
            if table.in_terminal:
                yield _grid(table)
                yield _text(f"{table.note}\n", "dim")
        for statement in section.statements:
            yield _statement_text(statement)
            if statement.command:
                yield _text(f"  {statement.command}", no_wrap=True, overflow="ignore")


def _statement_text(statement: Statement) -> Text:
    verdict = f" [{statement.verdict}]" if statement.verdict else ""
    return Text.assemble(_text(statement.label, "bold"), (verdict, "cyan"), _text(f": {statement.words}"))


def _grid(table: Table) -> Grid:
    grid = Grid(
        title=_text(table.heading, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=0,
    )
    for place, name in enumerate(table.header):
        grid.add_column(_text(name), justify="right" if place else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_text, row))
    return grid


def _text(words: str, style: str = "", **options: Any) -> Text:
    return Text(printable(words), style, **options)
