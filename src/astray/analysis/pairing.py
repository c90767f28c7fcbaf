"""Which arms of a report are compared with which."""

from collections.abc import Iterator, Sequence

from astray.analysis.measurements import Measurement
from astray.stats.trends import trend_distances

Pair = tuple[Measurement, Measurement]
"""A pair is an arm, and the one that it is set against."""


def pairs_of(runs: Sequence[Sequence[Measurement]]) -> list[Pair]:
    """Return which arms are compared with which.

    Within a run, each level of a factor is set against its first. Across runs, each is set against the earliest.
    """
    pairs = [pair for run in runs for pair in _pairs_within(run)]
    for place, run in enumerate(runs):
        for one in run:
            partners = (_partner(one, run, earlier) for earlier in runs[:place])
            if reference := next(filter(None, partners), None):
                pairs.append((one, reference))
    return pairs


def differing_labels(one: Measurement, other: Measurement) -> list[str]:
    """Return the labels in which two arms differ."""
    return [key for key in one.labels | other.labels if one.labels.get(key) != other.labels.get(key)]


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
    """Return the earlier arm with the same factors, or else the first, if this one is alone in its run."""
    options = _comparable(one, earlier)
    same = [other for other in options if other.arm.factors == one.arm.factors]
    if same or (options and len(_comparable(one, own)) == 1):
        return (same or options)[0]
    return None
