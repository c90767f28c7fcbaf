"""A run as a list of calls to the model. Shards and workers get whole calls, so that all make the same ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.experiments.design import Arm
from astray.experiments.preambles import example_sets, preamble_of
from astray.experiments.protocols import ask, known_requests, protocol_of, questions_of
from astray.models.base import Model, Request
from astray.runs.manifest import Settings
from astray.runs.results import Done, Result

WRITTEN_TOGETHER = 64
"""About how many replies a local model writes in one call. They are saved together, so a stop loses that many.

It also decides which problems a shard has: with another value, unfinished shards would not resume.
"""

Examples = tuple[int, str]


class Batch(NamedTuple):
    examples: Examples
    arm: int
    indices: Sequence[int]


def batches_of(settings: Settings) -> list[Batch]:
    """Those with the same worked examples come together, so that caches hit."""
    batches = [
        Batch((number, preamble_of(arm, number)), place, indices)
        for place, arm in enumerate(settings.arms)
        for number, indices in _split(arm, settings.protocol)
    ]
    return sorted(batches, key=lambda batch: batch.examples)


def _split(arm: Arm, protocol: str) -> Iterator[tuple[int, Sequence[int]]]:
    """Each call's example set and problems. Scoring gains nothing from several in a call; generation does."""
    trials = len(questions_of(arm, 0, protocol))
    size = 1 if protocol_of(arm, protocol) == "score" else max(1, WRITTEN_TOGETHER // trials)
    for number in range(example_sets(arm)):
        indices = range(number, arm.n, example_sets(arm))
        yield from ((number, indices[start : start + size]) for start in range(0, len(indices), size))


def share_of(batches: Sequence[Batch], number: int, count: int) -> list[Batch]:
    """One shard's. They are dealt out arm by arm, because arms differ in cost."""
    dealt = sorted(batches, key=lambda batch: batch.arm)[number - 1 :: count]
    return sorted(dealt, key=lambda batch: batch.examples)


def trial_count(settings: Settings, batches: Sequence[Batch]) -> int:
    return sum(_trials(settings, batch.arm, index) for batch in batches for index in batch.indices)


def unfinished(settings: Settings, batches: Sequence[Batch], done: Done) -> list[Batch]:
    def lacks(arm: int, index: int) -> bool:
        stored = sum(done.get((arm, index), {}).values())
        return not stored or stored < _trials(settings, arm, index)

    return [
        batch._replace(indices=pending)
        for batch in batches
        if (pending := [index for index in batch.indices if lacks(batch.arm, index)])
    ]


def _trials(settings: Settings, arm: int, index: int) -> int:
    return len(questions_of(settings.arms[arm], index, settings.protocol))


def requests_in(settings: Settings, batches: Sequence[Batch]) -> Iterator[Request]:
    for _, arm, indices in batches:
        for index in indices:
            yield from known_requests(settings.arms[arm], index, settings.protocol)


def results_of(model: Model, settings: Settings, key: str, arm: int, indices: Sequence[int]) -> list[Result]:
    """A line holds a problem with all its twins, so a resumed run makes the calls of an unbroken one."""
    replies = ask(model, settings.arms[arm], indices, settings.protocol)
    return [
        Result(run=key, arm=arm, index=index, replies=own)
        for index, own in zip(indices, replies, strict=True)
    ]
