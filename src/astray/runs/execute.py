"""Asking a model the trials of one round that a run folder lacks: here, over a network or on workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.models.remote.prices import in_dollars, is_paid
from astray.runs.batches import Batch, requests_in, results_of, trial_count, unfinished
from astray.runs.concurrent import ask_concurrently, tasks_of
from astray.runs.dask_backend import DaskBackend
from astray.runs.folder import RunFolder
from astray.runs.ledger import Ledger
from astray.runs.manifest import Settings
from astray.runs.pilot import piloted
from astray.runs.progress import progress_bar
from astray.runs.protocol_choice import check_still_served
from astray.runs.results import Result, ResultLog, Stored, read_stored

Save = Callable[[Result], None]


class Job(NamedTuple):
    settings: Settings
    backend: Backend | Remote | DaskBackend
    options: list[str]
    ledger: Ledger | None = None
    """Of the run or study, if the model is remote."""
    shard: tuple[int, int] | None = None
    """Which one, of how many."""
    reuse: Path | None = None
    """A folder whose smaller runs may supply replies."""
    pilot: int | None = None
    """Ask only a pilot of this many trials, and only of a remote model."""
    label: str = ""

    def spending(self) -> str:
        """For the progress line."""
        if not (self.ledger and isinstance(self.backend, Remote) and is_paid(self.backend.price)):
            return ""
        return f"{in_dollars(self.ledger.budget.spent)} of {in_dollars(self.ledger.budget.cap)} spent"


class _Prepared(NamedTuple):
    details: Mapping[str, str]
    ask: Callable[[str, Save], None]
    """Asks every batch, and saves each result under the run key that it is given."""


def ask_missing(
    run: RunFolder, job: Job, batches: Sequence[Batch], *, progress: bool, status: str = ""
) -> None:
    """The folder changes only once the model has shown that it can serve these batches."""
    # A pilot measures cost, and a refusal shows that as well as an answer does.
    stored = read_stored(run.path, run.manifest, only_failures_again=bool(job.pilot))
    batches = unfinished(run.settings, batches, stored.done)
    if job.pilot:
        batches = piloted(run.settings, batches, job.pilot, stored.answered)
    if not batches:
        run.save({})
        return
    if isinstance(job.backend, Remote):
        check_still_served(job.backend, run.settings.protocol)
    if isinstance(job.backend, Remote) and job.backend.forbids_thinking and stored.reasoned:
        raise UsageError(
            f"{run.path} holds replies with thinking, which astray 0.1 allowed at the farthest distance only. "
            "New replies have none, and the two must not be mixed. Choose a new --out."
        )
    with _prepared(job._replace(settings=run.settings), batches, stored) as prepared:
        run.save(prepared.details)
        total = stored.answered + trial_count(run.settings, batches) if job.pilot else run.manifest.trials
        with (
            closing(ResultLog(run.path)) as results,
            progress_bar(
                total, stored.answered, shown=progress, status=status, spending=job.spending
            ) as advance,
        ):

            def save(result: Result) -> None:
                results.append(result)
                if job.ledger and result.bill:
                    job.ledger.mark_saved(result.bill)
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
            ask_concurrently(backend, tasks, key, save)
        else:
            for batch in batches:
                for result in results_of(backend, settings, key, batch):
                    save(result)

    backend.prepare(requests_in(settings, batches))
    yield _Prepared(backend.details, ask)
