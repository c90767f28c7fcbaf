"""Ask a model all that a run folder still lacks, round by round."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from astray.experiments.base import Arm
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.batches import Batch, batches_of, requests_in, results_of, share_of, trial_count, unfinished
from astray.runs.concurrent import ask_concurrently, tasks_of
from astray.runs.dask_backend import DaskBackend
from astray.runs.folder import RunFolder, locked
from astray.runs.growth import smaller_runs
from astray.runs.manifest import Settings, Shard
from astray.runs.progress import progress_bar
from astray.runs.results import Result, ResultLog, Stored, read_stored
from astray.runs.saved import Observed, SavedRun, load_run

Save = Callable[[Result], None]

log = logging.getLogger(__name__)


class Job(NamedTuple):
    settings: Settings
    backend: Backend | Remote | DaskBackend
    options: list[str]
    spent_elsewhere: float = 0
    """Dollars that count against the same cap."""
    shard: tuple[int, int] | None = None
    """Which one, of how many."""
    reuse: Path | None = None
    """A folder whose smaller runs may supply replies."""


class _Prepared(NamedTuple):
    details: Mapping[str, str]
    ask: Callable[[str, Save], None]
    """Asks every batch, and saves each result under the run key that it is given."""


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    """A fixed experiment is one round. An adaptive one plans each next round from all results so far."""
    batches, shard = _own_batches(job)
    with locked(folder), closing(job.backend) if isinstance(job.backend, DaskBackend) else nullcontext():
        run = RunFolder(folder, job.settings, shard, job.options)
        for source, manifest in smaller_runs(job.reuse, folder, run.settings) if job.reuse else ():
            run.reuse(source, manifest, {(one.arm, index) for one in batches for index in one.indices})
        if run.exists and (answered := read_stored(folder, run.manifest).answered):
            log.info("Resuming %s: %d trials are done.", folder, answered)
        if not any(arm.blocks for arm in run.settings.arms):
            _ask_missing(run, job, batches, progress)
            return
        observed: Observed = {}
        batches, failed = batches_of(run.settings), 0
        while True:
            # A failure would change every later round, so it gets a second chance first.
            for _ in range(2):
                _ask_missing(run, job, batches, progress)
                if (saved := load_run(folder, observed)).missing <= failed:
                    break
            if saved.missing - failed == trial_count(run.settings, batches):
                return
            failed, before = saved.missing, run.settings.arms
            if (arms := _next_round(saved)) == before:
                return
            run.extend(arms)
            batches = batches_of(run.settings, [arm.n for arm in before])


def _next_round(saved: SavedRun) -> list[Arm]:
    arms = []
    for arm, seen in zip(saved.manifest.settings.arms, saved.observations, strict=True):
        blocks = tuple(arm.design.next_round(arm, seen)) if arm.blocks else ()
        arms.append(
            arm.model_copy(update={"n": arm.n + sum(one.n for one in blocks), "blocks": arm.blocks + blocks})
        )
    return arms


def _own_batches(job: Job) -> tuple[list[Batch], Shard | None]:
    batches = batches_of(job.settings)
    if job.shard is None:
        return batches, None
    number, count = job.shard
    own = share_of(batches, number, count)
    return own, Shard(number=number, count=count, trials=trial_count(job.settings, own))


def _ask_missing(run: RunFolder, job: Job, batches: Sequence[Batch], progress: bool) -> None:
    """The folder changes only once the model has shown that it can serve these batches."""
    stored = read_stored(run.path, run.manifest)
    if not (batches := unfinished(run.settings, batches, stored.done)):
        run.save({})
        return
    with _prepared(job._replace(settings=run.settings), batches, stored) as prepared:
        run.save(prepared.details)
        with (
            closing(ResultLog(run.path)) as results,
            progress_bar(run.manifest.trials, stored.answered, shown=progress) as advance,
        ):

            def save(result: Result) -> None:
                results.append(result)
                advance(len(result.replies))

            prepared.ask(run.manifest.key, save)


@contextmanager
def _prepared(job: Job, batches: Sequence[Batch], stored: Stored) -> Iterator[_Prepared]:
    settings, backend = job.settings, job.backend
    if isinstance(backend, DaskBackend):
        with backend.pool(settings, batches) as pool:
            yield _Prepared(pool.details, pool.ask)
        return

    def ask(key: str, save: Save) -> None:
        if isinstance(backend, Remote):
            tasks = tasks_of(settings, batches, stored.done, backend.limits.concurrency - 1)
            ask_concurrently(backend, tasks, key, job.spent_elsewhere + stored.dollars, save)
        else:
            for batch in batches:
                for result in results_of(backend, settings, key, batch):
                    save(result)

    backend.prepare(requests_in(settings, batches))
    yield _Prepared(backend.details, ask)
