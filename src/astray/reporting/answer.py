"""The answer that opens the terminal's report, in at most ten lines: horizon, cues, cost and the next command."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.reporting.caveats import caveats_of
from astray.reporting.content import Statement, counted, interval
from astray.reporting.names import names_of, short
from astray.reporting.next_steps import next_step
from astray.reporting.sections import horizon_words, thinking
from astray.runs.spending import Spent
from astray.stats.trends import Trend
from astray.stats.verdicts import above, below, verdict_of

MOST_LINES = 10


def answer_of(analysis: Analysis, folders: Sequence[str]) -> list[Statement]:
    findings = sorted(analysis.findings, key=lambda one: one.arm.design.rank)
    if not findings:
        return []
    body = _in_full(findings[0]) if len(findings) == 1 else _side_by_side(findings)
    caveats = [Statement("Caution", "; ".join(words) + ".")] if (words := caveats_of(findings)) else []
    closing = [*caveats, _cost(analysis), next_step(analysis.findings, analysis, folders)]
    room = MOST_LINES - len(closing)
    if len(body) > room:
        body[room - 1 :] = [Statement("More", f"{len(body) - room + 1} further results are in the report.")]
    return body + closing


def _in_full(finding: Finding) -> list[Statement]:
    said = [Statement(finding.arm.experiment, f"{short(finding.model, 80)}, by {finding.protocol}")]
    if finding.horizon:
        said.append(
            Statement("Horizon", f"{horizon_words.headline(finding)}; {horizon_words.kind(finding)}.")
        )
        said += [Statement("Stopped", why)] if (why := horizon_words.why_it_stopped(finding)) else []
    said += [Statement("Accuracy", words)] if (words := _accuracy(finding)) else []
    for trend in finding.trends:
        words = f"{_figures(trend)} {thinking.in_brief(finding, trend.condition)}".rstrip()
        said.append(Statement(short(trend.condition), words, verdict_of(trend)))
    return said


def _accuracy(finding: Finding) -> str:
    """Of whole solutions, under the first condition."""
    first = finding.cells[0]
    return f"{interval(first['accuracy'])} in {short(first.condition)}" if first["accuracy"] else ""


def _figures(trend: Trend) -> str:
    verdict, basis = verdict_of(trend), trend.basis
    if verdict == "disruption":
        return f"{interval(trend.disruption, signed=True)} wrong turns, on either side.{_scope([trend])}"
    telling = [d for d in basis.judged if above(basis.by_distance[d]) or below(basis.by_distance[d])]
    if trend.pull:
        distances = sorted({*basis.judged[:1], *basis.judged[-1:], *telling[-1:]})
        found = ", ".join(f"{interval(basis.by_distance[d], signed=True)} at {d}" for d in distances)
        return f"{f'pull {found}' if found else 'not judged'}.{_scope([trend])}"
    found = interval(basis.mean, signed=True)
    if telling and not (above(basis.mean) or below(basis.mean)):
        found = f"{interval(basis.by_distance[telling[-1]], signed=True)} at {telling[-1]}"
    return f"effect {found}, which may be disruption.{_scope([trend])}"


def _scope(trends: Sequence[Trend]) -> str:
    """The distances that these verdicts say nothing of."""
    away = sorted({distance for trend in trends for distance in trend.off_task_at if distance})
    near = any(trend.only_near and verdict_of(trend) == "no-shortcut" for trend in trends)
    return (
        f" Off task at {','.join(map(str, away))}." * bool(away) + " Judged only within the horizon." * near
    )


def _side_by_side(findings: Sequence[Finding]) -> list[Statement]:
    said, names = [], names_of(findings)
    for name, finding in zip(names, findings, strict=True):
        words = []
        if horizon := finding.horizon:
            ending = horizon_words.ending_of(finding)
            words.append(
                f"{'horizon ' * horizon.clear}{horizon_words.headline(finding)}"
                + horizon_words.flag(finding)
                + f" (stopped: {ending})" * bool(ending)
            )
        words += [f"accuracy {share}"] if (share := _accuracy(finding)) else []
        verdicts: dict[str, list[str]] = {}
        for trend in finding.trends:
            verdicts.setdefault(verdict_of(trend), []).append(short(trend.condition))
        words += [f"{verdict}: {', '.join(cues)}" for verdict, cues in verdicts.items()]
        words += [note] if (note := thinking.in_a_word(finding)) else []
        said.append(
            Statement(short(name, 60, names), f"{'; '.join(words) or 'no cue'}.{_scope(finding.trends)}")
        )
    return said


def _cost(analysis: Analysis) -> Statement:
    trials = counted(sum(cell.n for one in analysis.findings for cell in one.cells), "trial")
    spent = sum((run[0].service.spent for run in analysis.runs if run), Spent())
    if not spent.requests:
        return Statement("Cost", f"{trials}.")
    dollars = "at an unknown price" if spent.dollars is None else f"for ${spent.dollars:,.4f}"
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    return Statement("Cost", f"{trials} in {counted(spent.requests, 'request')}, {tokens}, {dollars}.")
