"""Carrying out a plan: each model's job fills its run folder."""

import logging
from pathlib import Path
from typing import NamedTuple

from astray.backends.patterns import is_pattern
from astray.backends.registry import kind_of
from astray.runs import cluster as clusters
from astray.runs.jobs import as_started, asked_protocol, open_jobs, run_folder, study_folder
from astray.runs.manifest import load_manifest
from astray.runs.naming import shard_folder
from astray.runs.planning import RunPlan
from astray.runs.results import dollars_spent
from astray.runs.rounds import execute
from astray.runs.studies import runs_in, save_study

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
        is_study = plan.from_file or len(jobs) > 1 or any(map(is_pattern, options.model))
        whole = study_folder(plan) if is_study else run_folder(plan, next(iter(jobs.values())).settings)
        folder = options.out or (shard_folder(whole, *options.shard) if options.shard else whole)
        runs = {name: folder / name if is_study else folder for name in jobs}
        for (name, run), variant in zip(runs.items(), plan.variants, strict=True):
            if variant.effort and asked_protocol(variant, plan) == "auto":
                jobs[name] = as_started(jobs[name], run)
        if is_study:
            save_study(folder, plan.arms, list(runs))
        for place, (name, run) in enumerate(runs.items(), 1):
            if is_study:
                log.info(
                    "Model %d of %d: %s", place, len(runs), jobs[name].label or jobs[name].settings.model
                )
            others = [one for one in runs_in(folder) if one != run] if options.max_cost else []
            try:
                # Popping the job frees the model's memory before the next one loads.
                execute(
                    run,
                    jobs.pop(name)._replace(spent_elsewhere=sum(map(dollars_spent, others))),
                    progress=progress,
                )
            except KeyboardInterrupt:
                if run.exists():
                    log.warning("Finished results are saved in %s.", run)
                raise
            if not options.pilot and load_manifest(run).ended == "budget" and jobs:
                log.warning("The budget is spent, so %d more of the models were not asked.", len(jobs))
                runs = {name: run for name, run in runs.items() if name not in jobs}
                break
    if is_study and not jobs:
        save_study(folder, plan.arms, list(runs), asked=True)
    pattern = (
        options.shard and not options.out and f"{shard_folder(whole, '*', options.shard[1])} --out {whole}"
    )
    return Launched(folder, list(runs.values()), pattern or "SHARD_FOLDER... --out DIR", plan)
