"""Which problems go to the model together. Shards and workers get whole calls, so that all make the same ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.experiments.trials import protocol_of, trials_of
from astray.runs.manifest import Settings, Shard

WRITTEN_TOGETHER = 64
"""About how many replies a local model writes in one call. They are saved together, so a stop loses that many.

It also decides which problems a shard has, so another value needs a migration for unfinished shards.
"""


class Call(NamedTuple):
    examples: tuple[int, str]
    """The number and the text of the worked examples that its problems share."""
    arm: int
    indices: Sequence[int]


def calls_of(settings: Settings, starts: Sequence[int] = (), shard: Shard | None = None) -> list[Call]:
    """List the calls for each arm's problems from its start on.

    Those with the same worked examples stand together, so that caches hit.
    """
    calls = [
        Call((number, arm.worked_examples(number)), place, indices)
        for place, arm in enumerate(settings.arms)
        for number, indices in problems_together(arm, settings.protocol, starts[place] if starts else 0)
    ]
    if shard:
        # They are dealt out arm by arm, because arms differ in cost.
        calls = calls[shard.number - 1 :: shard.count]
    return sorted(calls, key=lambda call: call.examples)


def problems_together(arm: Arm, protocol: str, first: int = 0) -> Iterator[tuple[int, Sequence[int]]]:
    """Yield each call's example set and problems. Scoring gains nothing from several in a call, but writing does."""
    size = 1
    if protocol_of(arm, protocol) != "score":
        size = max(1, WRITTEN_TOGETHER // len(trials_of(arm, min(first, arm.n - 1))))
    by_set: dict[int, list[int]] = {}
    for index in range(first, arm.n):
        by_set.setdefault(arm.example_set(index), []).append(index)
    for number, indices in sorted(by_set.items()):
        yield from ((number, indices[start : start + size]) for start in range(0, len(indices), size))


def shard_of(settings: Settings, number: int, count: int) -> Shard:
    """Describe one shard of a run, with the number of trials that it is dealt."""
    calls = calls_of(settings, shard=Shard(number=number, count=count, trials=0))
    trials = sum(len(trials_of(settings.arms[call.arm], index)) for call in calls for index in call.indices)
    return Shard(number=number, count=count, trials=trials)
