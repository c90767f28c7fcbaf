"""The words for what a reader must know of a run before taking its figures."""

from collections import Counter
from collections.abc import Sequence

from astray.analysis.caveats import CAVEATS, Caveat
from astray.analysis.findings import Finding
from astray.observations import LOST, Outcome
from astray.reporting.commands import command_for
from astray.reporting.content import Statement, listed
from astray.reporting.service import about_the_service

WHAT_A_NETWORK_IS = (
    "a small trained demonstration that searches and does no arithmetic. Its tokenizer keeps only the names in "
    "the problem, in order, so it cannot see numbers, wording, negation, the instruction or worked examples"
)
TWINS_NEED_AN_ID = "If they are twins, give the rows of each problem the same id."
_LOST_IN_WORDS: dict[Outcome, str] = {"truncated": "cut off", "refused": "refused or filtered"}
_IN_BRIEF: dict[Caveat, str] = {
    "off-task": "off task (most replies are not at the fork)",
    "demonstration": "small trained demonstration (searches, does no arithmetic, and sees only names: "
    "no numbers, wording, negation or examples)",
    "translated": "model-written translation",
}


def caveats_in_brief(findings: Sequence[Finding]) -> list[str]:
    """Return each caveat in a word or two, for the caption of whatever shows these findings together."""
    counts = Counter(caveat for one in findings for caveat in one.caveats)
    statements = []
    for caveat in filter(counts.get, CAVEATS):
        words = _IN_BRIEF.get(caveat, caveat.replace("-", " "))
        if counts[caveat] < len(findings):
            words += f" in {counts[caveat]} of {len(findings)} sets of results"
        statements.append(words)
    return statements


def caveats_in_full(finding: Finding, among: Sequence[Caveat] = CAVEATS) -> list[Statement]:
    """Return each caveat in a sentence. Being off task is left out, since the horizon and the verdicts say so."""
    return [
        Statement(caveat.replace("-", " ").capitalize(), _caveat_words(finding, caveat))
        for caveat in finding.caveats
        if caveat in among and caveat != "off-task"
    ]


def _caveat_words(finding: Finding, caveat: Caveat) -> str:
    manifest, details = finding.manifest, finding.manifest.details
    lacks = f"still lacks {finding.missing:,} trials" if finding.missing else "has rounds left to ask"
    return {
        "simulated": "This is a program with a planted strategy, not a language model.",
        "demonstration": f"This is no language model, but {WHAT_A_NETWORK_IS}.",
        "translated": "The translation is model-written, and no native speaker has checked it.",
        "shard": f"This is only shard {manifest.shard} of a run. "
        "For the run's figures, join all its shards with astray merge.",
        "incomplete": f"This run {lacks}. {manifest.way_to_finish}",
        "left-out": "No figure counts the rows that failed, were never asked or could not be used: "
        f"{details.get('rows_left_out')}.",
        "unpaired": "Most problems have only one condition, so each counts on its own and effects are not "
        f"paired. {TWINS_NEED_AN_ID}",
        "changed-prompt": "A solver or system message changed astray's prompt in "
        f"{details.get('changed_prompts')} of the trials.",
        "mixed-models": f"Replies came from more than one: {', '.join(finding.service.served)}.",
    }[caveat]


def lost_in_words(findings: Sequence[Finding], outcomes: Sequence[Outcome] = LOST) -> list[str]:
    """Return how many trials had each outcome that gives no pick, such as "3 cut off"."""
    counts = {outcome: sum(one.count(outcome) for one in findings) for outcome in outcomes}
    return [f"{count:,} {_LOST_IN_WORDS.get(outcome, outcome)}" for outcome, count in counts.items() if count]


def roomier_limit(finding: Finding) -> int:
    """Return a --max-tokens to try next. It counts the thinking too, and services refuse one that is very large."""
    return max(2 * finding.token_limit, min(8 * finding.token_limit, 8192))


def about_the_sample(finding: Finding) -> list[Statement]:
    """Return the statements that open a finding's section."""
    return [
        *caveats_in_full(finding),
        *_lost_replies(finding),
        *about_the_service(finding.service),
        *_small_sample(finding),
    ]


def _lost_replies(finding: Finding) -> list[Statement]:
    if not (lost := lost_in_words([finding], [outcome for outcome in LOST if outcome != "failed"])):
        return []
    words = f"The {finding.trials:,} replies include {listed(lost)}, which count as neither right nor wrong."
    if finding.count("truncated") and finding.protocol != "score" and not finding.graded:
        words += " A higher limit leaves more room"
        words += "." if finding.manifest.harness else f": try --max-tokens {roomier_limit(finding)}."
    return [Statement("Lost", words)]


def _small_sample(finding: Finding) -> list[Statement]:
    arm = finding.arm
    full = arm.data.size if arm.data else arm.design.size or 0
    if arm.n >= full or arm.design.adaptive:
        return []
    words = f"This run has {arm.n} of the usual {full} problems."
    if finding.manifest.harness or finding.off_task:
        return [Statement("Small sample", words)]
    return [Statement("Small sample", f"{words} For the full size:", command=command_for(finding, n=full))]
