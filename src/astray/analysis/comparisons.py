"""Two arms compared in pairs, on the problems that both were asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from astray.analysis.findings import Finding
from astray.observations import LOST, OUTCOMES, WHOLE
from astray.stats.estimates import Estimate, Term, estimate, mean
from astray.stats.panel import Measure, Panel
from astray.stats.trends import trend_distances


@dataclass(frozen=True)
class Comparison:
    """Differences are `finding` minus `reference`, so a negative one means fewer wrong turns."""

    finding: Finding
    reference: Finding
    measure: Measure
    problems: int
    off_task: bool
    """Whether the fork holds too little on either side."""
    lost: tuple[float, float]
    """The share of trials without a pick on each side. A difference covers only the others."""
    overall: Estimate | None
    by_condition: dict[str, Estimate | None]
    accuracy: Estimate | None = None
    """For the models of a graded file, the difference in accuracy, as the mean over the shared conditions."""

    @property
    def changed(self) -> list[str]:
        return changed(self.finding, self.reference)

    def tests(self) -> list[Estimate | None]:
        return [self.overall, *self.by_condition.values(), self.accuracy]


def changed(one: Finding, other: Finding) -> list[str]:
    return [key for key in one.labels | other.labels if one.labels.get(key) != other.labels.get(key)]


def comparisons_of(runs: Sequence[Sequence[Finding]]) -> list[Comparison]:
    """Within a run, each value of a factor against its first; across runs, each against the earliest."""
    pairs = [pair for run in runs for pair in _within(run)]
    for place, run in enumerate(runs):
        for finding in run:
            partners = (_partner(finding, run, earlier) for earlier in runs[:place])
            if reference := next(filter(None, partners), None):
                pairs.append((finding, reference))
    return [_compare(*pair) for pair in pairs]


def _comparable(finding: Finding, others: Sequence[Finding]) -> list[Finding]:
    return [
        other
        for other in others
        if other.arm.design.pairing(other.arm) == finding.arm.design.pairing(finding.arm)
        and not finding.arm.design.adaptive
        and _shared_conditions(finding, other)
        and trend_distances(finding.panel)
        and set(other.panel.problems) & set(finding.panel.problems)
    ]


def _shared_conditions(one: Finding, other: Finding) -> list[str]:
    """Two plugins, or two versions, may give one name to different problems."""
    reworded = set(one.arm.design.Factors.changing("wording")) & set(changed(one, other))
    return [
        name
        for name in one.arm.conditions
        if name in other.arm.conditions
        and (reworded or one.graded or one.plan.fingerprints[name] == other.plan.fingerprints[name])
    ]


def _lost(panel: Panel) -> float:
    counts = {name: float(panel.sums[name].sum()) for name in OUTCOMES}
    return sum(counts[name] for name in LOST) / sum(counts.values())


def _within(run: Sequence[Finding]) -> Iterator[tuple[Finding, Finding]]:
    for place, finding in enumerate(run):
        references: dict[str, Finding] = {}
        for earlier in _comparable(finding, run[:place]):
            if len(factors := changed(finding, earlier)) == 1:
                references.setdefault(factors[0], earlier)
        yield from ((finding, reference) for reference in references.values())


def _partner(finding: Finding, own: Sequence[Finding], earlier: Sequence[Finding]) -> Finding | None:
    """The arm with the same factors, or else the first, if this one is alone in its run."""
    options = _comparable(finding, earlier)
    same = [other for other in options if other.arm.factors == finding.arm.factors]
    if same or (options and len(_comparable(finding, own)) == 1):
        return (same or options)[0]
    return None


def _compare(finding: Finding, reference: Finding) -> Comparison:
    shared = sorted(set(finding.panel.problems) & set(reference.panel.problems))
    ours, theirs = finding.panel.only(shared), reference.panel.only(shared)
    measure: Measure = ours.leaning if ours.leaning == theirs.leaning else "ratio"
    differences: dict[str, Term] = {
        name: mean(
            [ours.term(measure, name, d) - theirs.term(measure, name, d) for d in trend_distances(ours)]
        )
        for name in _shared_conditions(finding, reference)
    }
    return Comparison(
        finding,
        reference,
        measure,
        len(shared),
        off_task=any(
            one.off_task(name, d)
            for one in (ours, theirs)
            for name in differences
            for d in trend_distances(one)
        ),
        lost=(_lost(ours), _lost(theirs)),
        overall=estimate(mean(list(differences.values())), (-1, 1)),
        by_condition={name: estimate(term, (-1, 1)) for name, term in differences.items()},
        accuracy=_accuracy(ours, theirs, list(differences)) if finding.graded else None,
    )


def _accuracy(ours: Panel, theirs: Panel, conditions: Sequence[str]) -> Estimate | None:
    terms = [ours.term("accuracy", name, WHOLE) - theirs.term("accuracy", name, WHOLE) for name in conditions]
    return estimate(mean(terms), (-1, 1))
