"""The answer that opens the terminal's report, in at most ten lines: horizon, cues, cost and the next command."""

import shlex
from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.analysis.study import Analysis
from astray.config.run import FARTHEST, SIZE
from astray.reporting.caveats import caveats_of
from astray.reporting.commands import command_for
from astray.reporting.content import Statement, counted, interval
from astray.reporting.names import names_of, short
from astray.reporting.sections import horizon_words
from astray.runs.spending import Spent
from astray.stats.trends import Trend
from astray.stats.verdicts import verdict_of

MOST_LINES = 10


def answer_of(analysis: Analysis, folders: Sequence[str]) -> list[Statement]:
    findings = sorted(analysis.findings, key=lambda one: one.arm.design.rank)
    if not findings:
        return []
    lead = findings[0]
    body = _in_full(lead) if len(findings) == 1 else _side_by_side(findings)
    caveats = [Statement("Caution", "; ".join(words) + ".")] if (words := caveats_of(findings)) else []
    closing = [*caveats, _cost(analysis), _next_step(analysis, lead, folders)]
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
    return said + [Statement(short(one.condition), _figures(one), verdict_of(one)) for one in finding.trends]


def _figures(trend: Trend) -> str:
    flagged = f" Off task at {','.join(map(str, trend.off_task_at))}." if trend.off_task_at else ""
    if trend.pull is None:
        return f"effect {interval(trend.effect.mean, signed=True)}, which may be disruption.{flagged}"
    if verdict_of(trend) == "disruption":
        return f"{interval(trend.disruption, signed=True)} wrong turns, on either side.{flagged}"
    pulls = list(trend.pull.by_distance.items())
    ends = dict(pulls[:1] + pulls[-1:])
    found = ", ".join(f"{interval(one, signed=True)} at {distance}" for distance, one in ends.items() if one)
    return f"pull {found}.{flagged}" if found else "not tested yet."


def _side_by_side(findings: Sequence[Finding]) -> list[Statement]:
    said, names = [], names_of(findings)
    for name, finding in zip(names, findings, strict=True):
        verdicts: dict[str, list[str]] = {}
        for trend in finding.trends:
            verdicts.setdefault(verdict_of(trend), []).append(short(trend.condition))
        kind = " with thinking" * bool(finding.thinking)
        words = (
            [f"{'horizon ' * horizon.clear}{horizon_words.headline(finding)}{kind}"]
            if (horizon := finding.horizon)
            else []
        )
        words += [f"{verdict}: {', '.join(cues)}" for verdict, cues in verdicts.items()]
        said.append(Statement(short(name, 60, names), "; ".join(words) or "no cue was tested"))
    return said


def _cost(analysis: Analysis) -> Statement:
    trials = counted(sum(cell.n for one in analysis.findings for cell in one.cells), "trial")
    spent = sum((run[0].service.spent for run in analysis.runs if run), Spent())
    if not spent.requests:
        return Statement("Cost", f"{trials}.")
    dollars = "at an unknown price" if spent.dollars is None else f"for ${spent.dollars:,.4f}"
    tokens = f"{spent.input_tokens:,} tokens in and {spent.output_tokens:,} out"
    return Statement("Cost", f"{trials} in {counted(spent.requests, 'request')}, {tokens}, {dollars}.")


def _next_step(analysis: Analysis, lead: Finding, folders: Sequence[str]) -> Statement:
    def step(words: str, command: str = "") -> Statement:
        return Statement("Next", words, command=command)

    for finding in analysis.findings:
        if finding.manifest.shard:
            return step("join all shards:", "astray merge SHARD_FOLDER... --out DIR")
        if finding.manifest.ended == "budget":
            return step("run the same command with a higher --max-cost.")
        if finding.manifest.ended == "window":
            return step("give a lower --max-distance and a new --out, or use a larger window.")
        if finding.unfinished:
            return step(finding.manifest.way_to_finish)
    export = step("write the tables and figures:", shlex.join(["astray", "export", *folders]))
    if lead.manifest.harness or len(analysis.findings) > 1:
        return export
    if lead.graded:
        return step("read single replies in the report's explorer.")
    horizon, verdicts, adaptive = lead.horizon, set(map(verdict_of, lead.trends)), lead.arm.design.adaptive
    if horizon and horizon.cut_off:
        return step(
            "leave more room:", command_for(lead, grows=False, max_tokens=8 * (lead.arm.max_tokens or 1024))
        )
    if (horizon and horizon.off_task) or verdicts == {"off-task"}:
        return step("see its replies in the report's explorer. More problems will not bring it to the fork.")
    if horizon and horizon.at_least and not adaptive:
        return step(
            "search farther:",
            shlex.join(["astray", "measure", "--model", lead.model, *lead.manifest.options]),
        )
    if horizon and horizon.at_least and lead.arm.stopping.cap == lead.arm.stopping.farthest < FARTHEST:
        return step("search farther:", command_for(lead, max_distance=None))
    if adaptive and not lead.trends:
        return step("test the cues:", command_for(lead, conditions=None))
    if (
        horizon
        and not adaptive
        and any(one.pull is None and one.condition != "negative" for one in lead.trends)
    ):
        return step("tell pull from disruption:", command_for(lead, cue_on="wrong,right"))
    if sizes := [size for trend in lead.trends if (size := analysis.size_needed(lead, trend))]:
        return step("settle what is open:", command_for(lead, n=min(max(sizes), SIZE.high)))
    return export
