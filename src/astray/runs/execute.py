"""Ask a model all that a run folder still lacks."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from astray.experiments.design import Arm
from astray.experiments.preambles import example_sets, preamble_of
from astray.experiments.protocols import ask, known_requests, protocol_of, questions_of
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.concurrent import ask_concurrently, tasks_of
from astray.runs.folder import create, locked, resumable
from astray.runs.manifest import Settings, load_manifest
from astray.runs.progress import progress_bar
from astray.runs.results import Done, Result, ResultLog, dollars_spent, read_done

WRITTEN_TOGETHER = 32
"""About how many replies a local model generates in one batch."""

log = logging.getLogger(__name__)


class Job(NamedTuple):
    settings: Settings
    backend: Backend | Remote
    options: list[str]
    spent_elsewhere: float = 0
    """Dollars that count against the same cap."""


class Batch(NamedTuple):
    examples: tuple[int, str]
    arm: int
    indices: list[int]


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    settings, backend = job.settings, job.backend
    with locked(folder):
        resumed = resumable(folder, settings)
        done = read_done(folder) if resumed else {}
        if not (batches := _batches(settings, done)):
            return
        units = ((settings.arms[batch.arm], index) for batch in batches for index in batch.indices)
        backend.prepare(one for arm, index in units for one in known_requests(arm, index, settings.protocol))
        if not resumed:
            create(folder, settings, job.options, backend.details)
        manifest, finished = load_manifest(folder), sum(sum(one.values()) for one in done.values())
        total = sum(plan.trials for plan in manifest.plans)
        if resumed:
            log.info("Resuming %s: %d of %d trials are done.", folder, finished, total)
        with closing(ResultLog(folder)) as results, progress_bar(total, finished, shown=progress) as advance:

            def save(result: Result) -> None:
                results.append(result)
                advance(len(result.replies))

            if isinstance(backend, Remote):
                spent = job.spent_elsewhere + dollars_spent(folder)
                tasks = tasks_of(settings, _by_examples(batches), done, backend.limits.concurrency - 1)
                ask_concurrently(backend, tasks, manifest.key, spent, save)
            else:
                _ask_in_turn(backend, settings, batches, manifest.key, save)


def _ask_in_turn(
    backend: Backend, settings: Settings, batches: Sequence[Batch], key: str, save: Callable[[Result], None]
) -> None:
    """A line holds a problem with all its twins, so a resumed run makes the calls of an unbroken one."""
    for _, arm, indices in batches:
        for index, replies in zip(
            indices, ask(backend, settings.arms[arm], indices, settings.protocol), strict=True
        ):
            save(Result(run=key, arm=arm, index=index, replies=replies))


def _by_examples(batches: Sequence[Batch]) -> list[list[tuple[int, int]]]:
    groups = itertools.groupby(batches, lambda batch: batch.examples)
    return [[(batch.arm, index) for batch in group for index in batch.indices] for _, group in groups]


def _batches(settings: Settings, done: Done) -> list[Batch]:
    """The unfinished problems. Those with the same worked examples come together, so that caches hit."""

    def unfinished(place: int, index: int) -> bool:
        stored = sum(done.get((place, index), {}).values())
        return not stored or stored < len(questions_of(settings.arms[place], index, settings.protocol))

    batches = [
        Batch((number, preamble_of(arm, number)), place, pending)
        for place, arm in enumerate(settings.arms)
        for number, indices in _split(arm, settings.protocol)
        if (pending := [index for index in indices if unfinished(place, index)])
    ]
    return sorted(batches, key=lambda batch: batch.examples)


def _split(arm: Arm, protocol: str) -> Iterator[tuple[int, Sequence[int]]]:
    """Each call's example set and problems. Scoring gains nothing from several in a call; generation does."""
    trials = len(questions_of(arm, 0, protocol))
    size = 1 if protocol_of(arm, protocol) == "score" else max(1, WRITTEN_TOGETHER // trials)
    for number in range(example_sets(arm)):
        indices = range(number, arm.n, example_sets(arm))
        yield from ((number, indices[start : start + size]) for start in range(0, len(indices), size))
