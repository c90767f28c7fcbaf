"""How the arms of a report compare.

In order, this finds which arms can be paired, estimates their differences, ranks their horizons, and concludes what
each difference shows. Only horizons of one kind, from one task, are ranked together.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import stats

from astray.analysis.changes import PULLS_ALPHA, Outcome, horizon_outcome, pull_outcome
from astray.analysis.findings import Finding, Reach
from astray.analysis.measurements import Measurement
from astray.experiments.base import NO_SYSTEM
from astray.experiments.stages.cues import panel_of_cue, trials_of_cue
from astray.experiments.stages.following import shared_problems
from astray.observations import LOST, OUTCOMES, WHOLE
from astray.stats.estimates import ALPHA, FEWEST_TESTED, Change, Estimate, Term, change_in, estimate, mean
from astray.stats.levels import MARGIN
from astray.stats.panel import Measure, Panel
from astray.stats.screen import adjusted
from astray.stats.trends import Trend, pull_at, trend_distances
from astray.task.text import NO_REMEDY

Pair = tuple[Measurement, Measurement]
"""A pair is an arm, and the one that it is set against."""


def pairs_of(runs: Sequence[Sequence[Measurement]]) -> list[Pair]:
    """Return which arms are compared with which.

    Within a run, each level of a factor is set against its first. Across runs, each is set against the first one
    given, except that a run of `--like` comes after those that it may follow.
    """
    pairs = [pair for run in runs for pair in _pairs_within(run)]
    runs = sorted(
        runs, key=lambda run: max((one.manifest.created for one in run if one.arm.like), default="")
    )
    for place, run in enumerate(runs):
        for one in run:
            partners = (_partner(one, run, earlier) for earlier in runs[:place])
            if reference := next(filter(None, partners), None):
                pairs.append((one, reference))
    return pairs


def differing_labels(one: Measurement, other: Measurement) -> list[str]:
    """Return the labels in which two arms differ."""
    ours, theirs = ({"system": NO_SYSTEM} | side.labels for side in (one, other))
    return [key for key in one.labels | other.labels if ours.get(key) != theirs.get(key)]


def shared_conditions(one: Measurement, other: Measurement) -> list[str]:
    """Return the conditions in which both had the same problems. Two plugins may give one name to different ones."""
    wording = set(one.arm.design.Factors.changing("wording"))
    reworded = wording & set(differing_labels(one, other))
    if reworded and one.plan.generator != other.plan.generator:
        return []
    return [
        name
        for name in one.arm.conditions
        if name in other.arm.conditions
        and (reworded or one.graded or one.plan.fingerprints[name] == other.plan.fingerprints[name])
    ]


def _can_be_compared(one: Measurement, other: Measurement) -> bool:
    design = one.arm.design
    if design.adaptive:
        # A search chooses its own problems, so two need only be of the same kind.
        graphs = design.Factors.changing("graphs")
        return one.arm.experiment == other.arm.experiment and not set(graphs) & set(
            differing_labels(one, other)
        )
    return bool(
        other.arm.design.pairing(other.arm) == design.pairing(one.arm)
        and shared_conditions(one, other)
        and trend_distances(one.panel)
        and set(other.panel.problems) & set(one.panel.problems)
    )


def _comparable(one: Measurement, others: Sequence[Measurement]) -> list[Measurement]:
    return [other for other in others if _can_be_compared(one, other)]


def _pairs_within(run: Sequence[Measurement]) -> Iterator[Pair]:
    for place, one in enumerate(run):
        references: dict[str, Measurement] = {}
        for earlier in _comparable(one, run[:place]):
            if len(factors := differing_labels(one, earlier)) == 1:
                references.setdefault(factors[0], earlier)
        yield from ((one, reference) for reference in references.values())


def _partner(
    one: Measurement, own: Sequence[Measurement], earlier: Sequence[Measurement]
) -> Measurement | None:
    """Return the earlier arm with the same factors, or the one that it follows, or any if it is alone in its run."""
    options = _comparable(one, earlier)
    same = [other for other in options if other.arm.factors == one.arm.factors]
    followed = [other for other in options if one.arm.like and _problems_in_common(one, other)]
    is_alone = len(_comparable(one, own)) == 1
    return next(iter(same or followed or (options if is_alone else [])), None)


_LIMITS = (-1, 1)
"""A difference between two shares, or between two pulls, lies within these."""


class PullChange(NamedTuple):
    estimate: Estimate
    pull: float
    """This is the arm's own pull, on the trials that are compared."""
    distances: tuple[list[int], list[int]]
    """Each side's pull was taken at these distances. With several, it is their mean."""
    by_distance: Sequence[Estimate | None] = ()


@dataclass(frozen=True)
class Difference:
    """These are an arm's figures less its reference's, so a negative one means fewer wrong turns or less pull."""

    paired: bool
    measure: Measure
    problems: int
    """This counts the problems that both were asked, or if they are not paired, the fewer of the two."""
    off_task: bool
    """This is true if the fork holds too little on either side."""
    lost: tuple[float, float]
    """These are the shares of trials without a pick on each side. A difference covers only the other trials."""
    pulls: dict[str, PullChange | None]
    """This has each cue of both. It has None where either has no pull, or none at a place like the other's."""
    overall: Estimate | None = None
    """This is the mean over conditions of the leaning toward the distractor. Opposite changes cancel in it."""
    by_condition: dict[str, Estimate | None] = field(default_factory=dict)
    accuracy: Estimate | None = None
    """For the models of a graded file, this is the mean difference in accuracy over the shared conditions."""

    def tests(self) -> list[Estimate | None]:
        pulls = [one.estimate for one in self.pulls.values() if one]
        return [self.overall, *self.by_condition.values(), self.accuracy, *pulls]


def difference_of(one: Measurement, reference: Measurement) -> Difference:
    """Return how two arms differ: on their shared problems, or unpaired if each chose its own."""
    return (
        _difference_of_searches(one, reference)
        if one.arm.design.adaptive
        else _paired_difference(one, reference)
    )


def difference_between(ours: Estimate, theirs: Estimate, correlation: float = 0) -> Estimate:
    """Return the difference of two estimates, by Zou and Donner's recovery of their variances.

    Whatever widened their intervals, such as an early stop, widens this one too. The p-value is under 0.05 just
    where the interval excludes zero.
    """
    value = ours.value - theirs.value
    down, up = (
        math.sqrt(max(0, one**2 + other**2 - 2 * correlation * one * other))
        for one, other in (
            (ours.value - ours.low, theirs.high - theirs.value),
            (ours.high - ours.value, theirs.value - theirs.low),
        )
    )
    n, toward_zero = min(ours.n, theirs.n), down if value > 0 else up
    p = None
    if n >= FEWEST_TESTED and toward_zero > 0:
        p = 2 * float(stats.norm.sf(abs(value) / toward_zero * stats.norm.isf(ALPHA / 2)))
    return Estimate(value, value - down, value + up, n, p)


def _paired_difference(one: Measurement, reference: Measurement) -> Difference:
    shared = sorted(set(one.panel.problems) & set(reference.panel.problems))
    ours, theirs = one.panel.only(shared), reference.panel.only(shared)
    measure, distances = _shared_measure(ours, theirs), trend_distances(ours)
    terms: dict[str, Term] = {
        name: mean([ours.term(measure, name, d) - theirs.term(measure, name, d) for d in distances])
        for name in shared_conditions(one, reference)
    }

    def pull_change(our_trend: Trend, their_trend: Trend) -> PullChange | None:
        cue, repels = our_trend.condition, our_trend.condition in one.plan.repelling
        both = [distance for distance in _pulls_of(our_trend) if distance in _pulls_of(their_trend)]
        changes = [
            pull_at(ours, cue, d, repels=repels) - pull_at(theirs, cue, d, repels=repels) for d in both
        ]
        if not (changes and (change := estimate(mean(changes), _LIMITS))):
            return None
        ours_alone = mean([pull_at(ours, cue, d, repels=repels) for d in both]).value
        return PullChange(change, ours_alone, (both, both), [estimate(term, _LIMITS) for term in changes])

    return Difference(
        paired=True,
        measure=measure,
        problems=len(shared),
        off_task=any(side.off_task(name, d) for side in (ours, theirs) for name in terms for d in distances),
        lost=(_share_lost(ours), _share_lost(theirs)),
        pulls={
            cue: pull_change(*trends) for cue, trends in _shared_cues(one, reference).items() if cue in terms
        },
        overall=estimate(mean(list(terms.values())), _LIMITS),
        by_condition={name: estimate(term, _LIMITS) for name, term in terms.items()},
        accuracy=_accuracy_difference(ours, theirs, list(terms)) if one.graded else None,
    )


def _difference_of_searches(one: Measurement, reference: Measurement) -> Difference:
    shared = _problems_in_common(one, reference)
    pulls = {
        cue: (shared and _in_pairs(one, reference, cue, shared)) or _at_like_places(one, reference, *trends)
        for cue, trends in _shared_cues(one, reference).items()
    }
    tested = [change.estimate for change in pulls.values() if change]
    for change in tested if shared else ():
        if change.p is not None:
            change.p_holm = min(1.0, change.p * len(tested) * ALPHA / PULLS_ALPHA)
    return Difference(
        paired=bool(shared),
        measure=_shared_measure(one.panel, reference.panel),
        problems=shared or min(one.problems, reference.problems),
        off_task=any(side.horizon and side.horizon.off_task for side in (one, reference)),
        lost=(_share_lost(one.panel), _share_lost(reference.panel)),
        pulls=pulls,
    )


def _problems_in_common(one: Measurement, reference: Measurement) -> int:
    """If one search followed the other, count the problems that both were asked."""
    settings = [
        (
            side.arm.seed,
            side.arm.domain,
            side.arm.history,
            side.arm.question,
            side.plan.generator,
            side.plan.fingerprints,
        )
        for side in (one, reference)
    ]
    shared = shared_problems(one.arm, reference.arm)
    # Any two searches start alike, which is no pairing.
    is_followed = any(
        side.arm.like and shared >= sum(block.n for block in side.arm.like) for side in (one, reference)
    )
    is_prompted = one.folder == reference.folder and one.arm.system != reference.arm.system
    has_followed = is_followed or (is_prompted and shared > one.arm.blocks[0].n)
    return shared if settings[0] == settings[1] and has_followed else 0


def _in_pairs(one: Measurement, reference: Measurement, cue: str, shared: int) -> PullChange | None:
    """Compare the far pulls on the very same trials, unless that distance is far for only one of the two.

    The earlier search stopped on its own data. So a cue that pulled there is compared on the contexts that sized it,
    which had no part in finding it.
    """
    repels = cue in one.plan.repelling
    leader, follower = (reference, one) if one.arm.like or one.arm.system else (one, reference)
    common = [[seen for seen in side.observations if seen.problem < shared] for side in (leader, follower)]
    blocks = tuple(block for block, own in leader.arm.placed_blocks() if own[-1] < shared)
    as_followed = leader.arm.model_copy(update={"blocks": blocks, "n": shared})
    trials = trials_of_cue(as_followed, common[0], cue, repels=repels)
    far = [max(_pulls_of(trend), default=0) for trend in _shared_cues(one, reference)[cue]]
    if trials is None or not trials.is_two_sided or not all(far):
        return None
    # Another cue in the same trials may hide this one from a model that follows both.
    if any(
        trend.screen and trend.screen.found_at
        for trend in follower.trends
        if trend.condition in trials.beside
    ):
        return None
    distance = trials.depth
    if far != [distance] * 2 and not (_is_beyond(one, distance) and _is_beyond(reference, distance)):
        return None
    contexts = set(trials.latest.problems)
    panel = panel_of_cue(follower.arm, [seen for seen in common[1] if seen.problem in contexts], cue)
    if panel is None or panel.problems != trials.latest.problems or distance not in panel.distances:
        return None
    ours, theirs = (trials.pulls(own, distance) for own in (panel, trials.latest))
    if leader is one:
        ours, theirs = theirs, ours
    if (both := ~np.isnan(ours - theirs)).sum() < FEWEST_TESTED:
        return None
    change = adjusted({distance: 1}, {distance: (ours - theirs)[both]}, trials.reach)
    return PullChange(change, float(ours[both].mean()), ([distance], [distance]))


def _at_like_places(
    one: Measurement, reference: Measurement, our_trend: Trend, their_trend: Trend
) -> PullChange | None:
    """Compare the pulls of two searches, each of which asked the cue near and far by its own horizon.

    Two far pulls are alike if each lies beyond its model's horizon. Otherwise only the same distance is.
    """
    ours, theirs = _pulls_of(our_trend), _pulls_of(their_trend)
    if not (ours and theirs):
        return None
    here, there = max(ours), max(theirs)
    if not (_is_beyond(one, here) and _is_beyond(reference, there)):
        if not (both := ours.keys() & theirs.keys()):
            return None
        here = there = max(both)
    return PullChange(difference_between(ours[here], theirs[there]), ours[here].value, ([here], [there]))


def _is_beyond(measured: Measurement, distance: int) -> bool:
    """Say whether the model's horizon is known to lie short of this distance."""
    high = measured.horizon.fitted.high if measured.horizon else None
    return high is not None and high < distance


def _pulls_of(trend: Trend) -> dict[int, Estimate]:
    """Return a cue's pulls at the distances that its verdict rests on."""
    if trend.pull is None or trend.untestable:
        return {}
    return {distance: one for distance in trend.pull.judged if (one := trend.pull.by_distance[distance])}


def _shared_cues(one: Measurement, reference: Measurement) -> dict[str, tuple[Trend, Trend]]:
    theirs = {trend.condition: trend for trend in reference.trends}
    return {ours.condition: (ours, theirs[ours.condition]) for ours in one.trends if ours.condition in theirs}


def _shared_measure(ours: Panel, theirs: Panel) -> Measure:
    return ours.leaning if ours.leaning == theirs.leaning else "ratio"


def _share_lost(panel: Panel) -> float:
    counts = {name: float(panel.sums[name].sum()) for name in OUTCOMES}
    return sum(counts[name] for name in LOST) / sum(counts.values())


def _accuracy_difference(ours: Panel, theirs: Panel, conditions: Sequence[str]) -> Estimate | None:
    terms = [ours.term("accuracy", name, WHOLE) - theirs.term("accuracy", name, WHOLE) for name in conditions]
    return estimate(mean(terms), _LIMITS)


_RANKED_KINDS = ("lookahead", "written search")
"""Two mixed horizons may be different mixtures, and two of unknown kind may be of different kinds."""
_NOT_OF_THE_TASK = ("max_tokens", "repeats", "system")
"""Repeats only add trials, and a horizon that the token limit ended is a bound already. A system prompt is part
of what is measured."""


@dataclass(frozen=True)
class RankedGroup:
    """These are two or more horizons of the same kind, from the same task."""

    first: Finding
    """It has the farthest estimate or bound."""
    level: list[Finding]
    """These are not shown to fall short of the first."""
    behind: list[Finding]


@dataclass(frozen=True)
class Ranking:
    """This says whose horizon is shown to be farther. With a single set of results, it is empty."""

    groups: list[RankedGroup]
    alone: list[tuple[Finding, list[str]]]
    """These have no like to be ranked with. Each comes with the settings in which others differ from it."""
    unrankable: list[Finding]
    """These have no clear horizon, or one that is mixed or of unknown kind."""

    def by_prominence(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the order in which to keep findings where not all fit: each group's first, then the farthest."""
        firsts = {id(group.first) for group in self.groups}
        ordered = sorted(findings, key=lambda one: -_place(one))
        return ordered[:1] + sorted(ordered[1:], key=lambda one: id(one) not in firsts)


def ranking_of(findings: Sequence[Finding]) -> Ranking:
    measured = sorted((one for one in findings if one.reach), key=lambda one: -_place(one))
    rankable = [one for one in measured if _rankable(one)]
    alike: list[list[Finding]] = []
    for one in rankable:
        if likes := next((group for group in alike if not differing_settings(group[0], one)), None):
            likes.append(one)
        else:
            alike.append([one])
    return Ranking(
        groups=[_ranked_group(first, rest) for first, *rest in alike if rest],
        alone=[
            (one, list(dict.fromkeys(name for other in rankable for name in differing_settings(one, other))))
            for one, *rest in alike
            if not rest
        ],
        unrankable=[one for one in measured if not _rankable(one)],
    )


def reaches_farther(one: Finding, other: Finding) -> bool:
    """Say whether the two can be ranked together, and the one's interval lies wholly above the other's."""
    ours, theirs = _rankable(one), _rankable(other)
    if ours is None or theirs is None or differing_settings(one, other):
        return False
    return ours.floor > theirs.ceiling


def differing_settings(one: Finding, other: Finding) -> list[str]:
    """Return the settings that change the task and differ. `thinking` stands for the kind of horizon."""
    ours, theirs = _task(one), _task(other)
    if one.arm.experiment != other.arm.experiment:
        return ["experiment"]
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _task(finding: Finding) -> dict[str, object]:
    arm = finding.arm
    factors = {name: level for name, level in arm.factors.items() if name not in _NOT_OF_THE_TASK}
    return {
        "protocol": finding.protocol,
        **factors,
        "data": arm.data.sha256 if arm.data else None,
        "prompt": "changed-prompt" in finding.caveats,
        "generator": finding.plan.generator,
        "thinking": finding.horizon_kind,
    }


def _rankable(finding: Finding) -> Reach | None:
    """Return a finding's reach, if that can be ranked."""
    reach = finding.reach
    return reach if reach and reach.is_sound and finding.horizon_kind in _RANKED_KINDS else None


def _place(finding: Finding) -> float:
    return finding.reach.place if finding.reach and finding.reach.is_sound else -1


def _ranked_group(first: Finding, rest: Sequence[Finding]) -> RankedGroup:
    return RankedGroup(
        first,
        level=[one for one in rest if not reaches_farther(first, one)],
        behind=[one for one in rest if reaches_farther(first, one)],
    )


@dataclass(frozen=True)
class Comparison:
    """This is what the difference between two arms shows: pull against pull, and horizon against horizon."""

    finding: Finding
    reference: Finding
    difference: Difference
    pulls: dict[str, Change]
    """This has each cue whose pulls could be compared."""
    conditions: dict[str, Change]
    """This is the change in leaning toward the distractor under each condition."""
    leaning: Change
    """This is the change over all conditions. A mean hides much, so it is `alike` only if each part is."""
    horizon_ratio: Estimate | None
    """This is the arm's horizon over the reference's. It is None if either is a bound or unclear."""
    farther: Finding | None
    """This is the one whose horizon is shown to be farther, by the rule of the ranking."""
    unlike: list[str]
    """These settings differ, and keep the two horizons from being ranked together."""

    @property
    def horizon_outcome(self) -> Outcome | None:
        """This is None unless both have a horizon, of one kind, under one protocol and task."""
        prompts = self.finding.arm.design.Factors.changing("prompt")
        if not (self.finding.reach and self.reference.reach) or set(self.unlike) - (
            set(prompts) - {"question"}
        ):
            return None
        return horizon_outcome(self.finding, self.reference, self.horizon_ratio)

    @property
    def pull_outcomes(self) -> dict[str, Outcome]:
        changes = self.difference.pulls.items()
        outcomes: dict[str, Outcome] = {
            cue: pull_outcome(one.estimate, one.pull) if one else "not-enough-data" for cue, one in changes
        }
        # A shortcut that now lies beyond the farthest distance asked is not shown to be gone.
        for trend in self.finding.trends:
            if trend.only_near and outcomes.get(trend.condition) == "better":
                outcomes[trend.condition] = "not-enough-data"
        return outcomes

    @property
    def is_before_and_after(self) -> bool:
        """Say whether the user asked for just this comparison, with `--like` or `--system`."""
        return self.difference.paired and (self.finding.arm.design.adaptive or self.changed == ["system"])

    @property
    def changed(self) -> list[str]:
        return differing_labels(self.finding, self.reference)

    @property
    def may_be_biased(self) -> bool:
        """Say whether either side has so many trials without a pick that they could change the result."""
        return max(self.difference.lost) > MARGIN

    @property
    def is_remedy(self) -> bool:
        return self.changed == ["remedy"] and self.reference.arm.remedy == NO_REMEDY

    @property
    def benefit(self) -> float:
        """Return what ranks a remedy: the fall in leaning toward the distractor, or else the gain in horizon."""
        if overall := self.difference.overall:
            return -overall.value
        return math.log(self.horizon_ratio.value) if self.horizon_ratio else -math.inf


def comparison_of(finding: Finding, reference: Finding, difference: Difference) -> Comparison:
    """Draw the conclusions from a difference, after Holm's correction."""
    pulls = {cue: _pull_change(one) for cue, one in difference.pulls.items() if one}
    conditions = {name: change_in(one) for name, one in difference.by_condition.items()}
    sides = [(finding, reference), (reference, finding)]
    return Comparison(
        finding,
        reference,
        difference,
        pulls,
        conditions,
        leaning=_leaning(difference.overall, [*pulls.values(), *conditions.values()]),
        horizon_ratio=_horizon_ratio(finding, reference, difference),
        farther=next((one for one, other in sides if reaches_farther(one, other)), None),
        unlike=differing_settings(finding, reference) if finding.reach and reference.reach else [],
    )


def _pull_change(change: PullChange) -> Change:
    """Return how a pull changed. Its mean is not called alike while the pulls seem to differ at some distance."""
    shown = change_in(change.estimate)
    differs = any(one and abs(one.value) >= MARGIN and one.low * one.high > 0 for one in change.by_distance)
    return "open" if shown == "alike" and differs else shown


def _leaning(overall: Estimate | None, parts: Iterable[Change]) -> Change:
    shown = change_in(overall)
    return "open" if shown == "alike" and any(part != "alike" for part in parts) else shown


def _horizon_ratio(finding: Finding, reference: Finding, difference: Difference) -> Estimate | None:
    ours, theirs = _log_horizon(finding), _log_horizon(reference)
    if ours is None or theirs is None:
        return None
    is_followed = difference.paired and finding.arm.design.adaptive
    logged = difference_between(
        ours, theirs, _correlation(finding, reference, difference.problems) if is_followed else 0
    )
    return Estimate(math.exp(logged.value), math.exp(logged.low), math.exp(logged.high), logged.n)


_MOST_CORRELATION = 0.8
"""A curve is known only so well, however alike two models are."""


def _correlation(finding: Finding, reference: Finding, shared: int) -> float:
    """Return how far the errors of two horizons agree, because the same contexts were easy or hard for both."""
    ours, theirs = (side.horizon.influences() if side.horizon else {} for side in (finding, reference))
    together = sum(ours[index] * theirs[index] for index in ours.keys() & theirs.keys() if index < shared)
    scale = math.hypot(*ours.values()) * math.hypot(*theirs.values())
    return min(_MOST_CORRELATION, together / scale) if scale else 0.0


def _log_horizon(finding: Finding) -> Estimate | None:
    """Return the horizon's logarithm. An end beyond the distances asked is taken from the curve's posterior."""
    if finding.reach is None or finding.reach.standing != "estimate":
        return None
    horizon = finding.reach.horizon
    value, low, high = horizon.fitted
    assert value is not None
    lowest, highest = horizon.curve.interval(1 - ALPHA)
    ends = low or min(lowest, horizon.panel.distances[0]), high or max(highest, horizon.farthest)
    return Estimate(math.log(value), math.log(ends[0]), math.log(ends[1]), len(horizon.panel.problems))
