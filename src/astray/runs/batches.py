"""A run as a list of calls to the model. Shards and workers get whole calls, so that all make the same ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.models.base import Model, Request
from astray.runs.manifest import Settings
from astray.runs.results import Done, Result
from astray.runs.stored_arm import StoredArm
from astray.trials.protocols import ask, known_requests, protocol_of
from astray.trials.replies import Key
from astray.trials.requests import Trial, trials_of

WRITTEN_TOGETHER = 64
"""About how many replies a local model writes in one call. They are saved together, so a stop loses that many.

It also decides which problems a shard has: with another value, unfinished shards would not resume.
"""

Examples = tuple[int, str]


class Batch(NamedTuple):
    examples: Examples
    arm: int
    indices: Sequence[int]
    answered: frozenset[tuple[int, Key]] = frozenset()
    """The trials of these problems that are not to be asked again."""
    only: frozenset[tuple[int, Key]] | None = None
    """In a pilot, the trials that may be asked."""

    def trials(self, settings: Settings, index: int) -> list[Trial]:
        arm = settings.arms[self.arm]
        return [
            one
            for one in (arm.trials(index) if isinstance(arm, StoredArm) else trials_of(arm, index))
            if (index, one.key) not in self.answered and (self.only is None or (index, one.key) in self.only)
        ]


def batches_of(settings: Settings, starts: Sequence[int] = ()) -> list[Batch]:
    """Each arm's problems from its start on. Those with the same worked examples come together, so that caches hit."""
    batches = [
        Batch((number, arm.preamble(number)), place, indices)
        for place, arm in enumerate(settings.arms)
        for number, indices in calls_of(arm, settings.protocol, starts[place] if starts else 0)
    ]
    return sorted(batches, key=lambda batch: batch.examples)


def calls_of(arm: Arm, protocol: str, first: int) -> Iterator[tuple[int, Sequence[int]]]:
    """Each call's example set and problems. Scoring gains nothing from several in a call; generation does."""
    trials = len(trials_of(arm, min(first, arm.n - 1)))
    size = 1 if protocol_of(arm, protocol) == "score" else max(1, WRITTEN_TOGETHER // trials)
    for number in range(sets := arm.example_sets):
        indices = range(first + (number - first) % sets, arm.n, sets)
        yield from ((number, indices[start : start + size]) for start in range(0, len(indices), size))


def share_of(batches: Sequence[Batch], number: int, count: int) -> list[Batch]:
    """One shard's. They are dealt out arm by arm, because arms differ in cost."""
    dealt = sorted(batches, key=lambda batch: batch.arm)[number - 1 :: count]
    return sorted(dealt, key=lambda batch: batch.examples)


def trial_count(settings: Settings, batches: Sequence[Batch]) -> int:
    return sum(len(batch.trials(settings, index)) for batch in batches for index in batch.indices)


def unfinished(settings: Settings, batches: Sequence[Batch], done: Done) -> list[Batch]:
    """The batches cut down to the trials that have no answer."""
    left = []
    for batch in batches:
        answers = [
            (index, key)
            for index in batch.indices
            for key, ok in done.get((batch.arm, index), {}).items()
            if ok
        ]
        rest = batch._replace(answered=frozenset(answers))
        if pending := [i for i in batch.indices if (batch.arm, i) not in done or rest.trials(settings, i)]:
            left.append(rest._replace(indices=pending))
    return left


def requests_in(settings: Settings, batches: Sequence[Batch]) -> Iterator[Request]:
    trials = (
        trial for batch in batches for index in batch.indices for trial in batch.trials(settings, index)
    )
    return (request for trial in trials for request in known_requests(trial, settings.protocol))


def results_of(model: Model, settings: Settings, key: str, batch: Batch) -> list[Result]:
    """A line holds all that a problem lacked, so a resumed run makes the calls of an unbroken one."""
    trials = [batch.trials(settings, index) for index in batch.indices]
    replies = iter(ask(model, [trial for own in trials for trial in own], settings.protocol))
    return [
        Result(run=key, arm=batch.arm, index=index, replies=[next(replies) for _ in own])
        for index, own in zip(batch.indices, trials, strict=True)
    ]
