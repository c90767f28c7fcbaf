"""Carrying out a plan: each model's job fills its run folder."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from astray.backends.registry import kind_of
from astray.config.models import errors_naming
from astray.config.run import RunOptions
from astray.errors import UsageError
from astray.models.remote.backend import Remote
from astray.models.remote.budget import Budget
from astray.models.remote.prices import TAKEN_AS_FREE, Price, is_paid
from astray.runs import cluster as clusters
from astray.runs.cap import cap_of, command_line, how_to_go_on
from astray.runs.destination import destination_of
from astray.runs.execute import Job
from astray.runs.folder import refuse_foreign
from astray.runs.jobs import asked_protocol, model_records, open_jobs
from astray.runs.ledger import Ledger, open_ledger
from astray.runs.manifest import MANIFEST, load_manifest
from astray.runs.naming import shard_folder
from astray.runs.planning import RunPlan
from astray.runs.protocol_choice import remote_protocol
from astray.runs.rounds import execute
from astray.runs.studies import STUDY, runs_in, save_study

log = logging.getLogger(__name__)


class Launched(NamedTuple):
    folder: Path
    runs: list[Path]
    """The run folders that were filled: `folder`, or those of a study inside it."""
    how_to_merge: str
    """For a shard, the arguments of `astray merge`."""
    plan: RunPlan
    """As it was carried out, with a variant for each run."""


def launch(plan: RunPlan, *, progress: bool) -> Launched:
    """Every model is opened before any is asked, so a typo costs no time."""
    options = plan.options
    uses_gpus = any(kind_of(one.model[0]).weights and one.device in ("auto", "cuda") for one in plan.variants)
    with clusters.cluster_for(options, uses_gpus) as cluster:
        plan, jobs = open_jobs(plan, cluster)
        (folder, runs, is_study, whole), jobs = destination_of(plan, jobs)
        refuse_foreign(folder, STUDY if is_study else MANIFEST)
        prices = {
            runs[name]: job.backend.price for name, job in jobs.items() if isinstance(job.backend, Remote)
        }
        if options.max_cost:
            _require_prices(plan, folder, list(runs.values()), prices)
        budget = Budget(cap_of(options), how_to_go_on=partial(how_to_go_on, command_line.get()))
        with open_ledger(folder, budget, prices) as ledger:
            for (name, run), variant in zip(runs.items(), plan.variants, strict=True):
                jobs[name] = _ready_to_spend(jobs[name], run, ledger, variant, plan)
            if is_study:
                save_study(folder, plan.arms, list(runs), models=model_records(plan, jobs))
            _fill_in_turn(jobs, runs, is_study=is_study, progress=progress)
    if is_study and not jobs:
        save_study(folder, plan.arms, list(runs), asked=True)
    pattern = (
        options.shard and not options.out and f"{shard_folder(whole, '*', options.shard[1])} --out {whole}"
    )
    return Launched(
        folder,
        [run for name, run in runs.items() if name not in jobs],
        pattern or "SHARD_FOLDER... --out DIR",
        plan,
    )


def _require_prices(plan: RunPlan, folder: Path, runs: Sequence[Path], prices: Mapping[Path, Price]) -> None:
    """Refuse an explicit cap on a model that is only taken to be free, since the user expects it to cost something.

    A study that has begun with such a model beside paid ones may still raise its cap for those.
    """
    begun = runs_in(folder) if any(map(is_paid, prices.values())) else []
    for run, variant in zip(runs, plan.variants, strict=True):
        if prices.get(run) is TAKEN_AS_FREE and run not in begun:
            raise UsageError(
                f"The price of {variant.label} is unknown, so --max-cost cannot be kept. "
                "Give --price IN,OUT, which is 0,0 for a free server."
            )


def _ready_to_spend(job: Job, run: Path, ledger: Ledger, variant: RunOptions, plan: RunPlan) -> Job:
    """Put a remote model under the budget, and only then probe it for its protocol."""
    if not isinstance(remote := job.backend, Remote):
        return job
    remote.account = ledger.account(run, remote.price)
    with errors_naming(variant.entry.table):
        protocol = remote_protocol(remote, variant, asked_protocol(variant, plan), job.settings.arms, run)
    return job._replace(settings=job.settings.model_copy(update={"protocol": protocol}), ledger=ledger)


def _fill_in_turn(jobs: dict[str, Job], runs: Mapping[str, Path], *, is_study: bool, progress: bool) -> None:
    """Each job is taken out of `jobs`, which frees its model's memory. Those that the cap kept from starting stay."""
    for place, (name, run) in enumerate(runs.items(), 1):
        if is_study:
            log.info("Model %d of %d: %s", place, len(runs), jobs[name].label or jobs[name].settings.model)
        is_pilot = jobs[name].pilot
        try:
            execute(run, jobs.pop(name), progress=progress)
        except KeyboardInterrupt:
            if run.exists():
                log.warning("Finished results are saved in %s.", run)
            raise
        if not is_pilot and load_manifest(run).ended == "budget" and jobs:
            log.warning("The budget is spent, so %d more of the models were not asked.", len(jobs))
            return
