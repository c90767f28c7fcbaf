"""A report in the terminal. All text goes in as `Text`, so none of it is read as markup."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from astray.reporting.content import Section, Statement, Table


def renderables(answer: Sequence[Statement], sections: Sequence[Section]) -> Iterator[RenderableType]:
    for said in answer:
        line = _line(said).append(f" {said.command}" if said.command else "")
        line.no_wrap, line.overflow = True, "ignore"
        yield line
    # A terminal shows the end, so a section with nothing but words, the comparison, goes there.
    for section in sorted(sections, key=lambda one: not any(table.in_terminal for table in one.tables)):
        yield Text.assemble("\n", (section.title, "bold"), "\n", (section.subtitle, "dim"), "\n")
        for table in section.tables:
            if table.in_terminal:
                yield _grid(table)
                yield Text(f"{table.note}\n", "dim")
        for said in section.statements:
            yield _line(said)
            if said.command:
                yield Text(f"  {said.command}", no_wrap=True, overflow="ignore")


def _line(said: Statement) -> Text:
    verdict = f" [{said.verdict}]" if said.verdict else ""
    return Text.assemble((said.label, "bold"), (verdict, "cyan"), ": ", said.words)


def _grid(table: Table) -> Grid:
    grid = Grid(
        title=Text(table.heading, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=0,
    )
    for place, name in enumerate(table.header):
        grid.add_column(Text(name), justify="right" if place else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(Text, row))
    return grid
