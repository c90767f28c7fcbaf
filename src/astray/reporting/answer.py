"""The answer that opens the terminal's report, in at most ten lines: horizon, cues, cost and the next command."""

from collections.abc import Sequence

from astray.analysis.cues import CueFinding
from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import Statement, counted, interval
from astray.reporting.names import names_of, short
from astray.reporting.next_steps import next_step
from astray.reporting.sections.cue_words import cue_estimates, limits_in_brief, verdict_with_limits
from astray.reporting.sections.fork_words import thinking_on_all_cues, thinking_on_cue
from astray.reporting.sections.horizon_words import (
    horizon_headline,
    horizon_in_a_list,
    kind_in_full,
    stop_in_brief,
    why_it_stopped,
)
from astray.reporting.sections.ranking_words import ranking_in_words
from astray.reporting.service import cost_of

MOST_LINES = 10


def answer_of(summary: Summary, folders: Sequence[str]) -> list[Statement]:
    """Return the answer that opens a report, in at most ten lines: horizon, cues, cost and the next command."""
    findings = sorted(summary.findings, key=lambda one: one.arm.design.rank)
    if not findings:
        return []
    closing = []
    if ranking := ranking_in_words(summary):
        closing.append(Statement("Ranking", ranking))
    if caveats := caveats_in_brief(findings):
        closing.append(Statement("Caution", f"{'; '.join(caveats)}."))
    closing += [_cost_line(summary), next_step(summary.findings, folders)]

    room = MOST_LINES - len(closing)
    if len(findings) > room:
        findings = summary.ranking.by_prominence(findings)
    body = _in_full(findings[0]) if len(findings) == 1 else _side_by_side(findings)
    if len(body) > room:
        body[room - 1 :] = [Statement("More", f"{len(body) - room + 1} further results are in the report.")]
    return body + closing


def _in_full(finding: Finding) -> list[Statement]:
    statements = [Statement(finding.arm.experiment, f"{short(finding.model, 80)}, by {finding.protocol}")]
    if reach := finding.reach:
        statements.append(Statement("Horizon", f"{horizon_headline(reach)}; {kind_in_full(finding)}."))
        if why := why_it_stopped(finding, reach):
            statements.append(Statement("Stopped", why))
    if accuracy := _accuracy(finding):
        statements.append(Statement("Accuracy", accuracy))
    return statements + [_cue_line(finding, cue) for cue in finding.cues]


def _cue_line(finding: Finding, cue: CueFinding) -> Statement:
    words = "; ".join([cue_estimates(cue), *limits_in_brief(cue)])
    return Statement(short(cue.name), f"{words}. {thinking_on_cue(finding, cue)}".rstrip(), cue.verdict)


def _accuracy(finding: Finding) -> str:
    """Return the accuracy of whole solutions under the first condition, if it is known."""
    first = finding.cells[0]
    return f"{interval(first['accuracy'])} in {short(first.condition)}" if first["accuracy"] else ""


def _side_by_side(findings: Sequence[Finding]) -> list[Statement]:
    names = names_of(findings)
    return [
        Statement(short(name, 60, names), _in_a_line(finding))
        for name, finding in zip(names, findings, strict=True)
    ]


def _in_a_line(finding: Finding) -> str:
    words = []
    if reach := finding.reach:
        words.append(horizon_in_a_list(finding) + stop_in_brief(reach))
    if accuracy := _accuracy(finding):
        words.append(f"accuracy {accuracy}")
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
