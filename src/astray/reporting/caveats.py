"""What a reader must know of a run before taking its figures."""

import shlex
from collections import Counter
from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.config.options import flag
from astray.experiments.base import Arm
from astray.experiments.gsm8k_source import GSM8K_SHA256
from astray.reporting.content import Statement
from astray.reporting.service import about_the_service

CAVEATS = ("Simulated", "Shard", "Incomplete", "Left out", "Unpaired", "Changed prompt", "Mixed models")
"""The labels of statements that must go wherever a run's figures do."""
TWINS_NEED_AN_ID = "If they are twins, give the rows of each problem the same id."


def caveats_of(findings: Sequence[Finding]) -> list[str]:
    """In a word or two each, for the caption of whatever shows these findings together."""
    counts = Counter(said.label for one in findings for said in about_the_sample(one))
    return [
        label.lower()
        + f" in {counts[label]} of {len(findings)} sets of results" * (counts[label] < len(findings))
        for label in CAVEATS
        if counts[label]
    ]


def about_the_sample(finding: Finding) -> list[Statement]:
    said = []
    if "simulated" in finding.manifest.settings.identity:
        said.append(
            Statement("Simulated", "This is a program with a planted strategy, not a language model.")
        )
    if shard := finding.manifest.shard:
        words = f"This is only shard {shard} of a run. For the run's figures, join all its shards with astray merge."
        said.append(Statement("Shard", words))
    ours = not finding.manifest.harness
    if finding.missing:
        words = f"This run still lacks {finding.missing:,} trials. {finding.manifest.way_to_finish}"
        said.append(Statement("Incomplete", words))
    said += about_the_source(finding)
    if finding.unpaired:
        words = "Most problems have only one condition, so each counts on its own and effects are not paired."
        said.append(Statement("Unpaired", f"{words} {TWINS_NEED_AN_ID}"))
    if lost := sum(cell.counts["unreadable"] + cell.counts["truncated"] for cell in finding.cells):
        replies = sum(cell.n for cell in finding.cells)
        words = f"{lost:,} of {replies:,} replies were cut off or unreadable: neither right nor wrong."
        if (
            any(cell.counts["truncated"] for cell in finding.cells)
            and finding.protocol != "score"
            and not finding.graded
        ):
            words += " A higher --max-tokens leaves more room."
        said.append(Statement("Unread", words))
    said += about_the_service(finding.service)
    full = finding.arm.data.size if finding.arm.data else finding.arm.design.size or 0
    if finding.arm.n < full:
        words = f"This run has {finding.arm.n} of the usual {full} problems.{' For the full size:' * ours}"
        said.append(Statement("Small sample", words, command=_full_command(finding, full) if ours else ""))
    return said


def about_the_source(finding: Finding) -> list[Statement]:
    """What `grade` found amiss in the file or log."""
    said, details = [], finding.manifest.details
    if count := details.get("rows_left_out"):
        words = f"No figure counts the rows that failed, were never asked or could not be used: {count}."
        said.append(Statement("Left out", words))
    if count := details.get("changed_prompts"):
        words = f"A solver or system message changed astray's prompt in {count} of the trials."
        said.append(Statement("Changed prompt", words))
    return said


def _full_command(finding: Finding, size: int) -> str:
    arm, plain = finding.arm, Arm(experiment=finding.arm.experiment, n=size)
    usual = dict(plain) | vars(arm.design.Factors.of(None))
    options = {
        name: "FILE"
        if name == "data" or value == "file"
        else ",".join(value)
        if name == "conditions"
        else str(value)
        for name, value in arm
        if name in ("seed", "conditions", "max_tokens", "data", *arm.design.Factors.offered())
        and value != usual[name]
    }
    if finding.protocol in ("continue", "ask"):
        options["protocol"] = finding.protocol
    if arm.data and arm.data.sha256 == GSM8K_SHA256:
        del options["data"]
    words = ["astray", "run", arm.experiment, "--model", finding.model, "-n", str(size)]
    for name, given in options.items():
        words += [flag(name), given]
    return shlex.join([*words, *finding.manifest.options])
