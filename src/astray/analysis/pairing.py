"""Which arms of a report are compared with which."""

from collections.abc import Iterator, Sequence

from astray.analysis.measurements import Measurement
from astray.stats.trends import trend_distances

Pair = tuple[Measurement, Measurement]
"""An arm, and the one that it is set against."""


def pairs_of(runs: Sequence[Sequence[Measurement]]) -> list[Pair]:
    """Within a run, each value of a factor against its first; across runs, each against the earliest."""
    pairs = [pair for run in runs for pair in _within(run)]
    for place, run in enumerate(runs):
        for one in run:
            partners = (_partner(one, run, earlier) for earlier in runs[:place])
            if reference := next(filter(None, partners), None):
                pairs.append((one, reference))
    return pairs


def changed(one: Measurement, other: Measurement) -> list[str]:
    """The labels in which two arms differ."""
    return [key for key in one.labels | other.labels if one.labels.get(key) != other.labels.get(key)]


def shared_conditions(one: Measurement, other: Measurement) -> list[str]:
    """Two plugins, or two versions, may give one name to different problems."""
    wording = set(one.arm.design.Factors.changing("wording"))
    reworded = wording & set(changed(one, other))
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
        return one.arm.experiment == other.arm.experiment and not set(graphs) & set(changed(one, other))
    return bool(
        other.arm.design.pairing(other.arm) == design.pairing(one.arm)
        and shared_conditions(one, other)
        and trend_distances(one.panel)
        and set(other.panel.problems) & set(one.panel.problems)
    )


def _comparable(one: Measurement, others: Sequence[Measurement]) -> list[Measurement]:
    return [other for other in others if _can_be_compared(one, other)]


def _within(run: Sequence[Measurement]) -> Iterator[Pair]:
    for place, one in enumerate(run):
        references: dict[str, Measurement] = {}
        for earlier in _comparable(one, run[:place]):
            if len(factors := changed(one, earlier)) == 1:
                references.setdefault(factors[0], earlier)
        yield from ((one, reference) for reference in references.values())


def _partner(
    one: Measurement, own: Sequence[Measurement], earlier: Sequence[Measurement]
) -> Measurement | None:
    """The arm with the same factors, or else the first, if this one is alone in its run."""
    options = _comparable(one, earlier)
    same = [other for other in options if other.arm.factors == one.arm.factors]
    if same or (options and len(_comparable(one, own)) == 1):
        return (same or options)[0]
    return None
