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

from astray.analysis.findings import CueFinding, Finding
from astray.analysis.summary import Summary
from astray.errors import printable
from astray.reporting.advice import caveats_in_brief, cost_of, next_step
from astray.reporting.calls import episodes_in_words, failures_in_brief, first_call_statements
from astray.reporting.comparison import outcomes_in_words
from astray.reporting.content import RunNames, Section, Statement, Table, counted, interval, names_of, short
from astray.reporting.controls import failures_in_words
from astray.reporting.plotting import files_of
from astray.reporting.wording import (
    cue_estimates,
    horizon_in_a_list,
    horizon_with_unit,
    kind_in_full,
    limits_in_brief,
    ranking_in_words,
    second_horizon,
    stop_in_brief,
    thinking_on_all_cues,
    thinking_on_cue,
    verdict_with_limits,
    why_it_stopped,
)

MOST_LINES = 10
_MOST_CHANGES = 3


def answer_of(summary: Summary, folders: Sequence[str]) -> list[Statement]:
    """Return the answer that opens a report, in at most ten lines: horizon, cues, cost and the next command."""
    findings = sorted(summary.asked_for, key=lambda one: one.arm.design.rank)
    if not findings:
        return []
    names, asked = RunNames(findings), [one for one in summary.comparisons if one.is_before_and_after]
    closing = [
        Statement(
            "Change",
            f"{short(names.of(one.finding), 60)}, against {short(names.against(one), 60)}. {outcomes_in_words(one)}",
        )
        for one in asked[:_MOST_CHANGES]
    ]
    if not asked and (ranking := ranking_in_words(summary)):
        closing.append(Statement("Ranking", ranking))
    if caveats := caveats_in_brief(findings):
        closing.append(Statement("Caution", f"{'; '.join(caveats)}."))
    closing += [_cost_line(summary), next_step(summary.asked_for, folders)]

    room = MOST_LINES - len(closing)
    if len(findings) > room:
        findings = summary.ranking.by_prominence(findings)
    body = _in_full(findings[0], summary) if len(findings) == 1 else _side_by_side(findings, summary)
    if len(body) > room:
        body[room - 1 :] = [Statement("More", f"{len(body) - room + 1} further results are in the report.")]
    return body + closing


def _in_full(finding: Finding, summary: Summary) -> list[Statement]:
    statements = [Statement(finding.arm.experiment, f"{short(finding.model, 80)}, by {finding.protocol}")]
    if reach := finding.reach:
        statements.append(
            Statement("Horizon", f"{horizon_with_unit(finding, reach)}; {kind_in_full(finding)}.")
        )
        if failures := failures_in_words(finding, second_horizon(finding, summary)):
            statements.append(Statement("Controls", failures))
        if why := why_it_stopped(finding, reach):
            statements.append(Statement("Stopped", why))
    statements += first_call_statements(finding)
    if finding.arm.free and finding.arm.has_tools:
        statements.append(Statement("Episodes", episodes_in_words(finding.cells[0])))
    elif accuracy := _accuracy(finding):
        statements.append(Statement("Accuracy", accuracy))
    return statements + [_cue_line(finding, cue) for cue in finding.cues]


def _cue_line(finding: Finding, cue: CueFinding) -> Statement:
    words = "; ".join([cue_estimates(cue), *limits_in_brief(cue)])
    return Statement(short(cue.name), f"{words}. {thinking_on_cue(finding, cue)}".rstrip(), cue.verdict)


def _accuracy(finding: Finding) -> str:
    """Return the accuracy of whole solutions under the first condition, if it is known."""
    first = finding.cells[0]
    return f"{interval(first['accuracy'])} in {short(first.condition)}" if first["accuracy"] else ""


def _side_by_side(findings: Sequence[Finding], summary: Summary) -> list[Statement]:
    names = names_of(findings)
    return [
        Statement(short(name, 60, names), _in_a_line(finding, summary))
        for name, finding in zip(names, findings, strict=True)
    ]


def _in_a_line(finding: Finding, summary: Summary) -> str:
    words = []
    if reach := finding.reach:
        words.append(horizon_in_a_list(finding) + stop_in_brief(reach))
        if reach.failed("direct-question"):
            second = second_horizon(finding, summary)
            words.append(f"it can look farther when asked directly{second and f' (horizon {second})'}")
    if accuracy := _accuracy(finding):
        words.append(f"accuracy {accuracy}")
    if failures := failures_in_brief(finding):
        words.append(failures)
    verdicts: dict[str, list[str]] = {}
    for cue in finding.cues:
        verdicts.setdefault(verdict_with_limits(cue), []).append(short(cue.name))
    words += [f"{verdict}: {', '.join(cues)}" for verdict, cues in verdicts.items()]
    if note := thinking_on_all_cues(finding):
        words.append(note)
    return f"{'; '.join(words) or 'no cue'}."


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
