"""What a reader must know of a run before taking its figures."""

from collections import Counter
from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.models.hf.network import FROM_SCRATCH
from astray.reporting.commands import command_for
from astray.reporting.content import Statement
from astray.reporting.service import about_the_service
from astray.stats.verdicts import verdict_of
from astray.task.domains import DOMAINS

DEMONSTRATION = "Demonstration"
CAVEATS = (
    "Simulated",
    DEMONSTRATION,
    "Translated",
    "Shard",
    "Incomplete",
    "Left out",
    "Unpaired",
    "Changed prompt",
    "Mixed models",
)
"""The labels of statements that must go wherever a run's figures do."""
WHAT_A_NETWORK_IS = (
    "a small trained demonstration that searches and does no arithmetic. Its tokenizer keeps only the names in "
    "the problem, in order, so it cannot see numbers, wording, negation, the instruction or worked examples"
)
_OFF_TASK = "Off task"
_IN_BRIEF = {
    _OFF_TASK: "off task (most replies are not at the fork)",
    DEMONSTRATION: "small trained demonstration (searches, does no arithmetic, and sees only names: "
    "no numbers, wording, negation or examples)",
    "Translated": "model-written translation",
}
TWINS_NEED_AN_ID = "If they are twins, give the rows of each problem the same id."


def off_task(finding: Finding) -> bool:
    """Whether the model is so seldom at the fork that the results say nothing of its choice there."""
    if finding.horizon and finding.horizon.off_task:
        return True
    if finding.trends:
        return all(verdict_of(trend) == "off-task" for trend in finding.trends)
    return not finding.graded and all(cell.off_task for cell in finding.cells)


def caveats_of(findings: Sequence[Finding]) -> list[str]:
    """In a word or two each, for the caption of whatever shows these findings together."""
    counts = Counter(said.label for one in findings for said in about_the_sample(one))
    counts[_OFF_TASK] = sum(map(off_task, findings))
    return [
        _IN_BRIEF.get(label, label.lower())
        + f" in {counts[label]} of {len(findings)} sets of results" * (counts[label] < len(findings))
        for label in (*CAVEATS, _OFF_TASK)
        if counts[label]
    ]


def about_the_sample(finding: Finding) -> list[Statement]:
    said = []
    if "simulated" in finding.manifest.settings.identity:
        said.append(
            Statement("Simulated", "This is a program with a planted strategy, not a language model.")
        )
    if FROM_SCRATCH in finding.manifest.settings.identity:
        said.append(Statement(DEMONSTRATION, f"This is no language model, but {WHAT_A_NETWORK_IS}."))
    if any(topic.translated for topic in DOMAINS.get(finding.arm.domain, ())):
        said.append(
            Statement("Translated", "The translation is model-written, and no native speaker has checked it.")
        )
    if shard := finding.manifest.shard:
        words = f"This is only shard {shard} of a run. For the run's figures, join all its shards with astray merge."
        said.append(Statement("Shard", words))
    ours = not finding.manifest.harness
    if finding.unfinished:
        words = f"still lacks {finding.missing:,} trials" if finding.missing else "has rounds left to ask"
        said.append(Statement("Incomplete", f"This run {words}. {finding.manifest.way_to_finish}"))
    said += about_the_source(finding)
    if finding.unpaired:
        words = "Most problems have only one condition, so each counts on its own and effects are not paired."
        said.append(Statement("Unpaired", f"{words} {TWINS_NEED_AN_ID}"))
    if lost := sum(cell.counts["unreadable"] + cell.counts["truncated"] for cell in finding.cells):
        replies = sum(cell.n for cell in finding.cells)
        counted = "each counts as a guess in success" if finding.horizon else "neither right nor wrong"
        words = f"{lost:,} of {replies:,} replies were cut off or unreadable: {counted}."
        if (
            any(cell.counts["truncated"] for cell in finding.cells)
            and finding.protocol != "score"
            and not finding.graded
        ):
            words += " A higher --max-tokens leaves more room."
        said.append(Statement("Unread", words))
    said += about_the_service(finding.service)
    full = finding.arm.data.size if finding.arm.data else finding.arm.design.size or 0
    if finding.arm.n < full and not finding.arm.design.adaptive:
        grows = ours and not off_task(finding)
        words = f"This run has {finding.arm.n} of the usual {full} problems.{' For the full size:' * grows}"
        said.append(Statement("Small sample", words, command=command_for(finding, n=full) if grows else ""))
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
