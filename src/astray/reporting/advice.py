"""What a reader must know of a run before taking its figures, and what to run next."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from astray.analysis.findings import CAVEATS, Caveat, Finding
from astray.backends.base import Spent
from astray.experiments.base import Arm, Stopping
from astray.experiments.measure import MeasureExperiment
from astray.observations import LOST, Outcome
from astray.options.declaring import flag
from astray.options.models import LOADED, is_agent, is_object, labelled
from astray.options.run import FARTHEST, SIZE
from astray.reporting.content import Statement, listed, own_data
from astray.runs.run import Service
from astray.task.heuristics import BASE, cues_in, on_the_right

WHAT_A_NETWORK_IS = (
    "a small trained demonstration that searches and does no arithmetic. Its tokenizer keeps only the names in "
    "the problem, in order, so it cannot see numbers, wording, negation, the instruction or worked examples"
)
TWINS_NEED_AN_ID = "If they are twins, give the rows of each problem the same id."
_LOST_IN_WORDS: dict[Outcome, str] = {"truncated": "cut off", "refused": "refused or filtered"}
_IN_BRIEF: dict[Caveat, str] = {
    "off-task": "off task (most replies are not at the fork)",
    "demonstration": "small trained demonstration, not a language model "
    "(it sees only the names in each sentence, and does no arithmetic)",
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
        "mixed-models": f"Replies came from more than one: "
        f"{', '.join(finding.service.served + finding.service.providers)}.",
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


_ERRORS_SHOWN = 3
_LONGEST_SYSTEM = 200


def cost_of(spent: Spent) -> str:
    """Write the dollars of a run whose price is known."""
    if not spent.unconfirmed_dollars:
        return f"${spent.dollars:,.4f}"
    return (
        f"at most ${spent.dollars:,.4f}, of which ${spent.unconfirmed_dollars:,.4f} is the worst case of "
        "requests whose cost is unknown"
    )


def about_the_service(service: Service) -> list[Statement]:
    """Return what a run on a remote model spent, and what went wrong."""
    statements, spent = [], service.spent
    if service.errors:
        causes = " ".join(
            f"{count:,} × {error}" for error, count in service.errors.most_common(_ERRORS_SHOWN)
        )
        words = f"{service.errors.total():,} trials failed; results.jsonl has each with its error. {causes}"
        statements.append(Statement("Failed", words))
    if spent.requests:
        cost = "The price is unknown." if spent.dollars is None else f"That comes to {cost_of(spent)}."
        words = (
            f"The whole run made {spent.requests:,} requests, with {spent.input_tokens:,} tokens in "
            f"({spent.cached_tokens:,} cached) and {spent.output_tokens:,} out ({spent.reasoning_tokens:,} reasoning)."
        )
        statements.append(Statement("Usage", f"{words} {cost}"))
    return statements


_Advice = tuple[str, str]
"""Advice has words, and a command that may be empty."""


def next_step(findings: Sequence[Finding], folders: Sequence[str]) -> Statement:
    """Return what to do next. What keeps any result from standing comes first, and then what would add to one."""
    steps = [*map(_advice_to_mend, findings)]
    if all(one.spec.startswith("ref:") for one in findings):
        steps.append(
            (
                "measure your own model, from Hugging Face or a folder:",
                "astray measure --model hf:ID-or-folder",
            )
        )
    if len(findings) == 1:
        steps.append(_advice_to_add(findings[0]))
    export = "write the tables and figures:", shlex.join(["astray", "export", *folders])
    words, command = next(filter(None, steps), export)
    return Statement("Next", words, command=command)


def _advice_when_off_task(finding: Finding) -> _Advice:
    words = "see its replies in the report's explorer. More problems will not bring it to the fork"
    if finding.arm.shots == "none" and not finding.arm.has_tools:
        return f"{words}, but worked examples may:", command_for(finding, grows=False, shots=None)
    return f"{words}, but a larger or instruction-tuned model may.", ""


def _advice_to_mend(finding: Finding) -> _Advice | None:
    horizon, stopping = finding.horizon, finding.arm.stopping
    ending = finding.reach.stopped if finding.reach else None
    if finding.manifest.shard:
        return "join all shards:", "astray merge SHARD_FOLDER... --out DIR"
    if ending == "budget":
        return "run the same command with a higher --max-cost.", ""
    if ending == "window" and finding.arm.has_tools:
        return "no problem with more tools fits this model, so its horizon can only be bounded.", ""
    if ending == "window":
        return "give the model a larger window, or use --shots none, and choose a new --out.", ""
    if finding.unfinished:
        return finding.manifest.way_to_finish, ""
    if finding.manifest.harness or finding.graded:
        return None
    mostly_cut = 2 * finding.count("truncated") > finding.trials
    limits = [one.limited_by for one in (horizon, *finding.trends) if one]
    if mostly_cut or "token-limit" in limits:
        return "leave more room:", command_for(finding, grows=False, max_tokens=roomier_limit(finding))
    if horizon and horizon.limited_by:
        words = "see the lost replies in the report's explorer."
        if finding.count("empty", "refused"):
            words += " If an outage lost them, the same command asks empty and filtered ones again."
        return words, ""
    if not horizon:
        return None
    if ending == "max-distance" and stopping.farthest < FARTHEST:
        return "search farther:", command_for(finding, max_distance=None)
    if horizon.at_least and not ending:
        sweep: dict[str, Any] = dict.fromkeys(["n", "distances", "cue_on", "max_distance", "conditions"])
        return "search farther:", command_for(finding, grows=False, start=[MeasureExperiment.name], **sweep)
    return None


def _advice_to_add(finding: Finding) -> _Advice | None:
    horizon, adaptive = finding.horizon, finding.arm.design.adaptive
    if finding.manifest.harness:
        return None
    if finding.graded:
        return "read single replies in the report's explorer.", ""
    if finding.off_task:
        return _advice_when_off_task(finding)
    if adaptive and not finding.trends:
        return "test the cues:", command_for(finding, conditions=None)
    if horizon and any({"one-sided", "one-sided-size"} & set(cue.limits) for cue in finding.cues):
        return "tell pull from disruption:", command_for(finding, cue_on="wrong,right")
    if sizes := [cue.size_needed for cue in finding.cues if cue.size_needed]:
        return "settle what is open:", command_for(finding, n=min(max(sizes), SIZE.high))
    return None


def command_for(finding: Finding, *, grows: bool = True, start: Sequence[str] = (), **changes: object) -> str:
    """Return the command that made a finding, with some options changed.

    A command that `grows` the run names its folder. A change to None leaves an option out.
    """
    arm, design, manifest = finding.arm, finding.arm.design, finding.manifest
    usual = dict(Arm(experiment=arm.experiment, n=0)) | vars(design.Factors.of(None))
    named = ("seed", "max_tokens", "max_turns", "temperature", "repeats", *design.Factors.offered())
    options = {
        name: "FILE" if value == "file" else value
        for name, value in arm
        if name in named and value != usual[name]
    }
    if arm.has_tools and arm.shots == "none":
        options.pop("shots", None)
    if (cues := cues_in(arm.conditions)) != list(design.usual_cues_in(arm.domain)):
        options["conditions"] = ",".join(cues) or BASE
    if not arm.system.isprintable() or len(arm.system) > _LONGEST_SYSTEM:
        options["system"] = "@FILE"
    if arm.like:
        options["like"] = "RUN"
    if own_data(finding):
        options["data"] = "FILE"
    if finding.protocol in ("continue", "ask"):
        options["protocol"] = finding.protocol
    if design.adaptive:
        options["precision"] = (
            arm.stopping.precision if arm.stopping.precision != Stopping().precision else None
        )
        options["max_distance"] = (
            arm.stopping.farthest if arm.stopping.farthest != Stopping().farthest else None
        )
    else:
        options["distances"] = ",".join(map(str, arm.distances)) or None
        if design.measures_horizon and cues and not any(on_the_right(cue) in arm.conditions for cue in cues):
            options["cue_on"] = "wrong"
        options = {"n": arm.n, **options}
    is_in_python = is_object(finding.spec) or (is_agent(finding.spec) and "plugins" not in manifest.options)
    can_resume = not (is_object(finding.spec) or "opening" in manifest.settings.identity)
    if grows and can_resume and len(manifest.settings.arms) == 1 and not manifest.shard:
        options["out"] = finding.folder
    given = [(name, value) for name, value in (options | changes).items() if value is not None]
    start = start or ([arm.experiment] if design.adaptive else ["run", arm.experiment])
    if is_in_python:
        return _python_call(finding, start, dict(given))
    model = labelled(finding.spec, manifest.label)
    words = []
    for name, value in [*given, *manifest.options.items()]:
        if isinstance(value, list):
            words += [word for plugin in value for word in ("--plugin", plugin)]
        else:
            words += ["-n" if name == "n" else flag(name), str(value)]
    return shlex.join(["astray", *start, "--model", model, *words])


def _python_call(finding: Finding, start: Sequence[str], options: dict[str, object]) -> str:
    """No shell command can name a Python object, so this is a call in Python."""
    options |= finding.manifest.options
    model = "(model, tokenizer)" if finding.spec.startswith(LOADED) else finding.spec.partition(":")[0]
    if label := finding.manifest.label:
        model = f"dict(model={model}, label={label!r})"
    keywords = [f"{name}={str(value) if name == 'out' else value!r}" for name, value in options.items()]
    return f"astray.{start[0]}({', '.join([*map(repr, start[1:]), f'model={model}', *keywords])})"
