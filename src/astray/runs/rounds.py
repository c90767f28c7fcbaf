"""Filling a run folder. A fixed experiment is one round; an adaptive one plans each round from all results so far."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from astray.errors import BudgetSpentError, WindowFullError
from astray.experiments.base import Arm
from astray.models.remote.backend import Remote
from astray.runs.batches import Batch, batches_of, share_of, trial_count
from astray.runs.dask_backend import DaskBackend
from astray.runs.execute import Job, ask_missing
from astray.runs.folder import RunFolder, locked
from astray.runs.growth import smaller_runs
from astray.runs.ledger import Ledger
from astray.runs.manifest import MANIFEST, Shard, load_manifest
from astray.runs.results import Result, ResultLog, read_stored
from astray.runs.saved import Observed, SavedRun, load_run

log = logging.getLogger(__name__)


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    _fill(folder, job, progress)
    # Only a local model in this process keeps a count.
    if counts := getattr(job.backend, "tokens", None):
        log.info("%s tokens went through the model.", f"{counts.total():,}")


def _fill(folder: Path, job: Job, progress: bool) -> None:
    if job.pilot and not isinstance(job.backend, Remote):
        return
    batches, shard = batches_of(job.settings), None
    if job.shard:
        batches = share_of(batches, *job.shard)
        shard = Shard(number=job.shard[0], count=job.shard[1], trials=trial_count(job.settings, batches))
    with (
        locked(folder),
        closing(job.backend) if isinstance(job.backend, DaskBackend) else nullcontext(),
        _saving_other_costs(folder, job.ledger) if job.ledger else nullcontext(),
    ):
        run = RunFolder(folder, job.settings, shard, job.options, job.label)
        _reuse_smaller_runs(run, job, batches)
        if run.exists and (answered := read_stored(folder, run.manifest).answered):
            log.info("Resuming %s: %d trials are done.", folder, answered)
        if not any(arm.design.adaptive for arm in run.settings.arms):
            ask_missing(run, job, batches, progress=progress)
            return
        try:
            _in_rounds(run, job, progress)
        except (BudgetSpentError, WindowFullError) as error:
            run.retract()
            if not run.exists or not read_stored(folder, run.manifest).answered:
                raise
            log.warning("%s", error)
            run.end("budget" if isinstance(error, BudgetSpentError) else "window")


def _reuse_smaller_runs(run: RunFolder, job: Job, batches: Sequence[Batch]) -> None:
    """A reply that is copied brings its cost along, which then counts against this run's cap."""
    for source, manifest in smaller_runs(job.reuse, run.path, run.settings) if job.reuse else ():
        before = _dollars_in(run) if job.ledger else 0
        run.reuse(source, manifest, {(one.arm, index) for one in batches for index in one.indices})
        if job.ledger:
            job.ledger.budget.spent += _dollars_in(run) - before


def _dollars_in(run: RunFolder) -> float:
    return read_stored(run.path, run.manifest).dollars


@contextmanager
def _saving_other_costs(folder: Path, ledger: Ledger) -> Iterator[None]:
    """However the block ends, add a line to the results for each bill that came with no reply."""
    try:
        yield
    finally:
        if (bills := ledger.unsaved(folder)) and (folder / MANIFEST).exists():
            key = load_manifest(folder).key
            with closing(ResultLog(folder)) as results:
                for bill, spent in bills.items():
                    results.append(Result(run=key, arm=0, index=0, replies=[], spent=spent, bill=bill))
                    ledger.mark_saved(bill)


def _in_rounds(run: RunFolder, job: Job, progress: bool) -> None:
    observed: Observed = {}
    saved = _ask_round(run, job, [], observed, progress, "")
    arms = run.settings.arms
    while saved:
        planned = [
            arm.design.next_round(arm, seen) for arm, seen in zip(arms, saved.observations, strict=True)
        ]
        larger = [arm.extended(blocks) for arm, (blocks, _) in zip(arms, planned, strict=True)]
        if larger == run.settings.arms:
            run.end("settled")
            return
        run.extend(larger)
        try:
            status = "; ".join(words for _, words in planned)
            saved, arms = _ask_round(run, job, [arm.n for arm in arms], observed, progress, status), larger
        except WindowFullError:
            if not run.retract() or (arms := _shallower(arms, larger))[0].stopping.cap < 2:
                raise
            log.info(
                "The model's window is full. Asking no farther than %d.",
                min(arm.stopping.cap for arm in arms),
            )


def _ask_round(
    run: RunFolder, job: Job, starts: Sequence[int], observed: Observed, progress: bool, status: str
) -> SavedRun | None:
    """Ask one round. Returns None if all its trials failed, or if the pilot is complete.

    A failure or an empty reply would change all later rounds, so if there is one, the round's lost replies are asked
    once more. Refusals alone are not worth that: they are asked again when the run is resumed.
    """
    batches = batches_of(run.settings, starts)
    for _ in range(2):
        ask_missing(run, job, batches, progress=progress, status=status)
        saved = load_run(run.path, observed)
        arms = zip(saved.observations, starts or [0] * len(saved.observations), strict=True)
        outcomes = {one.outcome for seen, start in arms for one in seen if one.problem >= start}
        if outcomes.isdisjoint(("failed", "empty")):
            break
    asked = sum(map(len, saved.observations))
    if job.pilot and (asked < saved.manifest.trials or asked >= job.pilot):
        return None
    return None if outcomes == {"failed"} else saved


def _shallower(arms: Sequence[Arm], refused: Sequence[Arm]) -> list[Arm]:
    """The arms, capped below the deepest problem of a round that did not fit the window."""
    added = [
        block for arm, larger in zip(arms, refused, strict=True) for block in larger.blocks[len(arm.blocks) :]
    ]
    deepest = max(max(block.distances) for block in added)
    fitted = max(max(block.distances) for arm in arms for block in arm.blocks)
    window = min(deepest - 1, max(fitted, deepest * 3 // 4))
    return [arm.model_copy(update={"stopping": arm.stopping._replace(window=window)}) for arm in arms]
