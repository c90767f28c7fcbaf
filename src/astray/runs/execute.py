"""Ask a model all that a run folder still lacks."""

import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.batches import Batch, batches_of, requests_in, results_of, share_of, trial_count, unfinished
from astray.runs.concurrent import ask_concurrently, tasks_of
from astray.runs.folder import create, locked, resumable
from astray.runs.manifest import Settings, Shard, load_manifest
from astray.runs.progress import progress_bar
from astray.runs.results import Result, ResultLog, Stored, read_stored
from astray.runs.spread import Spread

Save = Callable[[Result], None]

log = logging.getLogger(__name__)


class Job(NamedTuple):
    settings: Settings
    backend: Backend | Remote | Spread
    options: list[str]
    spent_elsewhere: float = 0
    """Dollars that count against the same cap."""
    shard: tuple[int, int] | None = None
    """Which one, of how many."""


class _Prepared(NamedTuple):
    details: Mapping[str, str]
    ask: Callable[[str, Save], None]
    """Takes the run's key."""


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    settings, (batches, shard) = job.settings, _own_batches(job)
    with locked(folder):
        resumed = resumable(folder, settings, shard)
        stored = read_stored(folder) if resumed else Stored({}, 0)
        if not (batches := unfinished(settings, batches, stored.done)):
            if not resumed:  # A shard that was dealt nothing.
                create(folder, settings, shard, job.options, {})
            return
        with _prepared(job, batches, stored) as prepared:
            if not resumed:
                create(folder, settings, shard, job.options, prepared.details)
            manifest, finished = load_manifest(folder), stored.answered
            if resumed:
                log.info("Resuming %s: %d of %d trials are done.", folder, finished, manifest.trials)
            with (
                closing(ResultLog(folder)) as results,
                progress_bar(manifest.trials, finished, shown=progress) as advance,
            ):

                def save(result: Result) -> None:
                    results.append(result)
                    advance(len(result.replies))

                prepared.ask(manifest.key, save)


def _own_batches(job: Job) -> tuple[list[Batch], Shard | None]:
    batches = batches_of(job.settings)
    if job.shard is None:
        return batches, None
    number, count = job.shard
    own = share_of(batches, number, count)
    return own, Shard(number=number, count=count, trials=trial_count(job.settings, own))


@contextmanager
def _prepared(job: Job, batches: Sequence[Batch], stored: Stored) -> Iterator[_Prepared]:
    settings, backend = job.settings, job.backend
    if isinstance(backend, Spread):
        with backend.crew(settings, batches) as crew:
            yield _Prepared(crew.details, crew.ask)
        return

    def ask(key: str, save: Save) -> None:
        if isinstance(backend, Remote):
            tasks = tasks_of(settings, _by_examples(batches), stored.done, backend.limits.concurrency - 1)
            ask_concurrently(backend, tasks, key, job.spent_elsewhere + stored.dollars, save)
        else:
            for _, arm, indices in batches:
                for result in results_of(backend, settings, key, arm, indices):
                    save(result)

    backend.prepare(requests_in(settings, batches))
    yield _Prepared(backend.details, ask)


def _by_examples(batches: Sequence[Batch]) -> list[list[tuple[int, int]]]:
    groups = itertools.groupby(batches, lambda batch: batch.examples)
    return [[(batch.arm, index) for batch in group for index in batch.indices] for _, group in groups]
