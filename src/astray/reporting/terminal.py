"""The answer in ten lines, and how a terminal and a notebook show it with the rest of a report."""

import base64
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table as Grid
from rich.text import Text

from astray.analysis.summary import Summary
from astray.errors import printable
from astray.reporting.advice import caveats_in_brief, cost_of, next_step
from astray.reporting.comparison import changes_in_words
from astray.reporting.content import Section, Statement, Table, counted, names_of, short
from astray.reporting.plain import Narrator, what_was_measured
from astray.reporting.plotting import files_of

MOST_LINES = 10


def answer_of(summary: Summary, folders: Sequence[str]) -> list[Statement]:
    """Return the answer in at most ten lines: what was measured and found, the cost, and the next command."""
    findings = sorted(summary.asked_for, key=lambda one: one.arm.design.rank)
    if not findings:
        return []
    narrator = Narrator(summary)
    opening = [Statement("Measured", what_was_measured(findings))]
    opening += [Statement("Change", words) for words in changes_in_words(summary)]
    if len(opening) == 1 and (together := narrator.together()):
        opening.append(Statement("Found", together))
    caveats = caveats_in_brief(findings)
    closing = [Statement("Caution", f"{'; '.join(caveats)}.")] if caveats else []
    closing += [_cost_line(summary), next_step(summary.asked_for, folders)]

    room = MOST_LINES - len(opening) - len(closing)
    if len(findings) == 1:
        body = narrator.statements(findings[0])
        if len(body) > room:
            body[room - 1 :] = [Statement("Also", " ".join(one.words for one in body[room - 1 :]))]
        return opening + body + closing
    if len(findings) > room:
        findings = summary.ranking.by_prominence(findings)
    names = names_of(findings)
    shown = findings if len(findings) <= room else findings[: room - 1]
    body = [
        Statement(short(name, 60, names), narrator.paragraph(one))
        for name, one in zip(names, shown, strict=False)
    ]
    if len(shown) < len(findings):
        body.append(Statement("More", f"{len(findings) - len(shown)} further results are in the report."))
    return opening + body + closing


def _cost_line(summary: Summary) -> Statement:
    trials, spent = counted(sum(one.trials for one in summary.findings), "trial"), summary.spent
    if not spent.requests:
        return Statement("Cost", f"{trials}.")
    dollars = "at an unknown price" if spent.dollars is None else f"for {cost_of(spent)}"
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    return Statement("Cost", f"{trials} in {counted(spent.requests, 'request')}, {tokens}, {dollars}.")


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


def in_a_notebook(answer: str, sections: Sequence[Section], page: Path) -> str:
    """Return the answer and the main figure, as HTML."""
    parts = [f'<pre style="white-space: pre-wrap">{escape(answer)}</pre>']
    drawn = [one for one in sections if one.pictures]
    if drawn:
        section = next((one for one in drawn if one.overview), drawn[0])
        picture = section.pictures[0]
        image = base64.b64encode(files_of(picture, section, ["png"])["png"]).decode()
        source = f'src="data:image/png;base64,{image}" alt="{escape(picture.caption)}"'
        parts += [
            f'<img {source} style="width: 100%; max-width: 52rem">',
            f"<p>{escape(picture.caption)}</p>",
        ]
    parts.append(f"<p>The whole report: <code>{escape(str(page))}</code></p>")
    # MathJax would set the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
