"""A methods paragraph for a paper, from what the runs really did."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from astray.analysis.changes import KEPT_PULL, KEPT_RATIO
from astray.analysis.findings import Finding
from astray.analysis.published import CREDIT
from astray.analysis.summary import Summary
from astray.errors import printable
from astray.experiments.trials import FREE
from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.observations import LOST, OUTCOMES
from astray.options.models import AGENT, FUNCTION, LOADED
from astray.reporting.advice import WHAT_A_NETWORK_IS, caveats_in_full, lost_in_words
from astray.reporting.content import RunNames, counted, listed
from astray.reporting.sections import view_of
from astray.runs.manifest import package_versions
from astray.stats.estimates import ALPHA
from astray.stats.horizons import RESAMPLES
from astray.stats.thinking import HorizonKind
from astray.task.text import REMEDIES

_PROTOCOLS = {
    "score": "the right steps and the next opening clause were forced, and the pick is the most probable premise",
    "continue": "the right steps were forced, and the model wrote the next one",
    "ask": "the right steps were given in the user's turn, and the model was asked for the next one",
    FREE: "the model wrote a whole solution",
}
_PROTOCOLS_WITH_TOOLS = {
    "score": "the start of a tool call was forced, in the chat template's format, and the pick is the most "
    "probable tool",
    "ask": "the model was given the tools, and the pick is its first call; calls of both branches at once, or of a "
    "tool away from the fork, count as guesses",
    FREE: "the model called tools until it answered",
}
_HOW = {
    "hf": "ran locally",
    "ref": "ships with astray and ran locally",
    LOADED: "ran locally, from weights in memory",
    FUNCTION: "was called as a Python function",
    AGENT: "is an agent, which was given each task and its tools as Python functions, and ran",
}
_KINDS: dict[HorizonKind, str] = {
    "lookahead": "lookahead, with no thinking before the choice",
    "written search": "written search",
    "mixed": "a mixture of lookahead and written search, since only some replies have thinking",
    "unknown": "lookahead or hidden search, since the replies do not show whether there was thinking",
}
_UNSAID = ("base_url", "harness", "opening", FROM_SCRATCH)
_LIBRARIES = ("torch", "transformers", "inspect_ai")


def methods_paragraph(summary: Summary) -> str:
    """Return the paragraph in plain text. Runs that were asked in the same way share their sentences."""
    runs, findings = [run for run in summary.runs if run], summary.findings
    if not runs:
        return "No trial has been run."
    names = _names(runs)
    named = dict(zip(names, runs, strict=True))
    designs: dict[tuple[str, ...], list[str]] = {}
    for name, run in named.items():
        designs.setdefault(tuple(_designs(run)), []).append(name)
    sentences = [
        _opening(findings),
        *(_model(name, run[0]) for name, run in named.items()),
        *(
            f"For {listed(of)}, the {'; the '.join(parts)}."
            if len(designs) > 1
            else f"{'For each model, the' if len(runs) > 1 else 'The'} {'. The '.join(parts)}."
            for parts, of in designs.items()
        ),
        *_protocols(findings),
        *_for_whom(named, _decoding),
        *_reading(findings),
        *(_trials(name if len(runs) > 1 else "", run) for name, run in named.items()),
        *_horizons(findings),
        *_for_whom(named, _kind),
        *_for_whom(named, lambda finding: view_of(finding).method(finding)),
        *_statistics(summary),
        _software(findings),
    ]
    return printable(" ".join(sentences))


def _for_whom(runs: dict[str, list[Finding]], clause: Callable[[Finding], str]) -> Iterator[str]:
    """Yield a sentence for each distinct clause that is not empty. It names its models unless it holds for all."""
    holders: dict[str, list[str]] = {}
    for name, run in runs.items():
        clauses, arms = list(map(clause, run)), RunNames(run)
        for finding, words in zip(run, clauses, strict=True):
            holder = name if len(set(clauses)) == 1 else f"{name} ({arms.of(finding)})"
            holders.setdefault(words, []).append(holder)
    for words, names in holders.items():
        if words:
            yield f"For {listed(names)}, {words}." if len(holders) > 1 else f"{words[0].upper()}{words[1:]}."


def _names(runs: Sequence[Sequence[Finding]]) -> list[str]:
    """Return each run's model, with a number where it has several runs."""
    models = [run[0].model for run in runs]
    return [
        f"{model} (run {models[: place + 1].count(model)})" if models.count(model) > 1 else model
        for place, model in enumerate(models)
    ]


def _opening(findings: Sequence[Finding]) -> str:
    words = f"We used astray, which implements the experiments of {CREDIT}"
    own = [one.arm.experiment for one in findings if not (one.arm.design.in_paper or one.graded)]
    return f"{words}, and adds the {listed(own)} experiment to them." if own else f"{words}."


def _model(name: str, finding: Finding) -> str:
    identity = finding.manifest.settings.identity
    if finding.graded:
        return f"The outputs of {name} were made elsewhere; astray ran no model and only graded them."
    spec = [finding.spec] if finding.manifest.label else []
    if "simulated" in identity:
        return (
            f"The reasoner {name} is simulated: a program with a planted strategy "
            f"({'; '.join([*spec, identity['simulated']])}), not a language model."
        )
    facts = spec + [
        f"{key.replace('_', ' ')} {value}" for key, value in identity.items() if key not in _UNSAID
    ]
    if step := finding.manifest.details.get("step"):
        facts.append(f"training step {step}")
    if finding.service.served:
        facts.append(f"served as {listed(finding.service.served)}")
    if finding.service.providers:
        facts.append(f"provided by {listed(finding.service.providers)}")
    if finding.service.tiers:
        facts.append(f"service tier {listed(finding.service.tiers)}")
    how = _HOW.get(finding.spec.partition(":")[0], "was asked through its API")
    if harness := finding.manifest.harness:
        how = f"was run by {harness}, under that evaluation's own settings"
    known = f" ({', '.join(facts)})" if facts else ""
    words = f"The model {name}{known} {how}, starting on {finding.manifest.created[:10]}."
    if origin := identity.get(FROM_SCRATCH):
        words += f" It was first trained from scratch by astray ({origin}), and is {WHAT_A_NETWORK_IS}."
    return words


def _designs(run: Sequence[Finding]) -> Iterator[str]:
    """Describe each experiment over all levels of its factors, in a sentence without its opening "the"."""
    experiments: dict[object, list[Finding]] = {}
    for one in run:
        key = one.arm.experiment, one.arm.seed, one.arm.data
        experiments.setdefault(key, []).append(one)
    return map(_design, experiments.values())


def _design(arms: Sequence[Finding]) -> str:
    first = arms[0]
    arm, sizes = first.arm, sorted(len(_answered(one)) for one in arms)
    size = counted(sizes[-1], "problem")
    if sizes[0] < sizes[-1]:
        size = f"{sizes[0]:,} to {size}"
    conditions = _conditions(arms)
    if first.graded:
        return f"outputs cover {size}, under {conditions}"
    factors = [
        f"{name.replace('_', ' ')} {listed((one.arm.factors.get(name, 'none') for one in arms), 'or')}"
        for name in dict.fromkeys(name for one in arms for name in one.arm.factors)
        if name != "shots"
    ]
    distances = sorted({distance for one in arms for distance in one.panel.distances})
    spanned = listed(distances) if len(distances) <= 10 else f"from {distances[0]} to {distances[-1]}"
    noun = "distances" if len(distances) > 1 else "distance"
    words = [
        f"{arm.experiment} experiment has answers to {size}",
        f"from {arm.data.name}" if arm.data else "",
        f"in each of {len(arms)} settings" if len(arms) > 1 else "",
        f"({'; '.join([*_source(first), f'seed {arm.seed}', *factors])}), under {conditions},",
        "" if arm.free else f"at {noun} {spanned} from the goal,",
        f"by the {first.protocol} protocol, with {listed(map(_examples, arms), 'or')}",
    ]
    return " ".join(filter(None, words))


def _answered(finding: Finding) -> list[int]:
    """Return the problems with a reply. One whose every request failed was asked, but not answered."""
    panel = finding.panel
    replies = np.sum([panel.sums[name].sum(axis=(0, 1)) for name in OUTCOMES if name != "failed"], axis=0)
    return [panel.problems[place] for place in np.flatnonzero(replies)]


def _conditions(arms: Sequence[Finding]) -> str:
    names = {name: None for one in arms for name in one.arm.conditions}
    uneven = any(len(one.arm.conditions) < len(names) for one in arms)
    words = f"the {'conditions' if len(names) > 1 else 'condition'} {listed(names)}"
    return f"{words} (not all in every setting)" if uneven else words


def _source(finding: Finding) -> Iterator[str]:
    if data := finding.arm.data:
        yield f"SHA-256 {data.sha256[:12]}"
        if count := sum(data.left_out.values()):
            yield f"{count:,} of the file's problems could not be used"


def _examples(finding: Finding) -> str:
    if finding.arm.shots == "short":
        return "2 short worked examples from astray in each prompt"
    if finding.arm.shots != "generated":
        return "no worked examples" if finding.arm.shots == "none" else "our own worked examples"
    preambles = finding.plan.preambles
    sets = len({finding.arm.example_set(index, len(preambles)) for index in finding.panel.problems})
    examples = f"{counted(finding.arm.design.examples_a_set, 'worked example')} from astray in each prompt"
    return f"{examples} ({sets} sets in rotation)" if sets > 1 else examples


def _protocols(findings: Sequence[Finding]) -> Iterator[str]:
    asked = [one for one in findings if not one.graded]
    for protocol, has_tools in dict.fromkeys((one.protocol, one.arm.has_tools) for one in asked):
        if has_tools:
            yield f"With tools, under {protocol}, {_PROTOCOLS_WITH_TOOLS[protocol]}."
        else:
            yield f"Under {protocol}, {_PROTOCOLS[protocol]}."
    if any(REMEDIES[one.arm.remedy].searches for one in asked if one.protocol in ("score", "continue")):
        yield "With the backward remedy, the model wrote its own search before the forced steps."


def _decoding(finding: Finding) -> str:
    """Say how the replies were decoded, or nothing unless astray itself had a model write them."""
    arm, spec = finding.arm, finding.spec
    if finding.graded or finding.protocol == "score" or finding.manifest.harness:
        return ""
    if spec.startswith(("sim:", FUNCTION, AGENT)):
        return ""
    if arm.temperature:
        how = f"sampled at temperature {arm.temperature:g}"
    elif spec.startswith(("hf:", "ref:", LOADED)):
        how = "decoded greedily"
    else:
        how = "asked for at temperature 0 where the service accepts it"
    if not (arm.max_tokens or finding.service.token_limit):
        return f"replies were {how}, with astray's default limit on their tokens"
    thinking = ", thinking included" if finding.thinking else ""
    return f"replies were {how}, with at most {finding.token_limit:,} tokens a reply{thinking}"


def _reading(findings: Sequence[Finding]) -> Iterator[str]:
    findings = [one for one in findings if not one.arm.has_tools]
    if any(one.protocol != "score" for one in findings):
        yield "Written replies were read by astray's rule-based reader."
    if thought := [one for one in findings if one.thinking_sources["text"] + one.thinking_sources["summary"]]:
        what = "the thinking"
        if any(one.thinking_sources["summary"] for one in thought):
            what += ", or the service's summary of it,"
        yield f"It also read {what} for the branch of the fork that was worked on first."


def _trials(name: str, run: Sequence[Finding]) -> str:
    trials = counted(sum(one.trials for one in run), "trial") + (f" of {name}" if name else "")
    if lost := lost_in_words(run):
        words = [f"The {trials} include {listed(lost)}, which count as neither right nor wrong."]
    elif run[0].graded:  # A file need not say why a reply ended, and its failed rows are no trials.
        words = [f"None of the {trials} was unreadable or known to be cut off."]
    else:
        words = [f"None of the {trials} was unreadable, cut off, refused, empty or failed."]
    words += [statement.words for statement in caveats_in_full(run[0], among=("left-out", "changed-prompt"))]
    manifest, missing = run[0].manifest, run[0].missing
    if manifest.shard:
        words.append(f"They are only shard {manifest.shard} of a run.")
    if missing:
        words.append(
            f"That {'shard' if manifest.shard else 'run'} is unfinished: "
            f"{missing:,} of its {manifest.trials:,} planned trials have no answer."
        )
    return " ".join(words)


def _statistics(summary: Summary) -> Iterator[str]:
    findings = summary.findings
    effects = any(one.trends for one in findings)
    methods = ["Wilson's for shares, on the effective number of trials where a problem gives several"]
    if effects or summary.comparisons or any(one.panel.scored or not one.arm.free for one in findings):
        methods.append(
            "Student's t with cluster-robust errors for means and differences "
            "(a Clopper–Pearson bound and the sign test where all problems agree)"
        )
    if any(one.horizon and one.horizon.bootstrapped for one in findings):
        methods.append(
            f"percentiles of {RESAMPLES:,} bootstrap samples for the horizon in whole steps, "
            "widened where the shares' intervals allow"
        )
    if any(not trend.screen for one in findings for trend in one.trends):
        pairing = "paired by problem"
        if any(one.unpaired for one in findings):
            pairing += " where it has both conditions, which most lack"
        yield f"A cue's effect is its difference from base, {pairing}."
    if any(one.difference.paired for one in summary.comparisons):
        yield "Runs and settings that share problems are compared in pairs, on the problems that both have."
    if any(one.difference.paired and one.finding.arm.design.adaptive for one in summary.comparisons):
        yield (
            "The later search first asked every trial of the earlier. Their pulls are compared far from the goal, on "
            "contexts that had no part in finding a cue, and the ratio of their horizons allows for the correlation "
            f"between the two fits. A horizon counts as kept if it is shown to be at least {KEPT_RATIO} times the "
            f"earlier, and a pull if it is shown to have moved by under {KEPT_PULL:.2f}."
        )
    elif any(one.horizon_ratio or (one.pulls and not one.difference.paired) for one in summary.comparisons):
        yield (
            "Ratios of horizons, and differences in pull between adaptive runs, treat the two sides as independent "
            "and combine their intervals by Zou and Donner's method."
        )
    yield f"Intervals are {1 - ALPHA:.0%}, with the problem as the independent unit: {'; '.join(methods)}."
    if summary.tests:
        yield (
            f"Tests are two-sided at the {ALPHA} level, with Holm's correction over the report's "
            f"{counted(summary.tests, 'test')}; intervals are not corrected."
        )
    elif not any(test and test.p is not None for one in findings for test in one.tests()):
        yield "No significance test was made."


def _kind(finding: Finding) -> str:
    if finding.reach is None:
        return ""
    return f"the horizon measures {_KINDS[finding.horizon_kind]}"


def _horizons(findings: Sequence[Finding]) -> Iterator[str]:
    if any(one.reach for one in findings):
        yield (
            "Success at a fork is 1 for the right premise, 0 for a distractor and chance for any other pick. The "
            "horizon is the distance at which success is halfway between chance and 1: the posterior median of a "
            "logistic curve in log distance, with a slope and a lapse rate."
        )
    if any(one.reach and one.count(*LOST) for one in findings):
        yield (
            "Where replies gave no pick, the curve was fitted once with them as guesses and once with them as right, "
            "and only a lower bound is reported if the two fits disagree."
        )
    if any(trend.pull for one in findings for trend in one.trends):
        yield (
            "A cue's pull is half the difference in wrong turns, among the picks, between the cue on the distractor "
            "and on the right premise, and its disruption is the mean of the two less the rate with no cue."
        )


def _software(findings: Sequence[Finding]) -> str:
    analysed = listed(f"{name} {version}" for name, version in package_versions().items())
    ran = [
        f"{name} {version}"
        for one in findings
        if not one.graded
        for name, version in (one.manifest.versions | one.manifest.details).items()
        if name in ("astray", *_LIBRARIES)
    ]
    started = f"Trials were started with {listed(ran)}. " if ran else ""
    return f"{started}The analysis used {analysed}."
