"""From the options of `run` to a job for each model."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from astray.backends.registry import kind_of, open_backend, split_spec
from astray.config.models import errors_naming
from astray.config.options import flag
from astray.config.run import LocalOptions, RunOptions
from astray.errors import AstrayError, UsageError
from astray.experiments.base import Arm
from astray.models.hf.network import CANNOT_WRITE, FROM_SCRATCH, ITS_PROBLEMS
from astray.models.remote.secrets import shown
from astray.runs import cluster as clusters
from astray.runs import worker
from astray.runs.dask_backend import DaskBackend
from astray.runs.execute import Job
from astray.runs.manifest import Settings
from astray.runs.naming import RUNS
from astray.runs.planning import RunPlan
from astray.runs.protocol_choice import first_served
from astray.runs.studies import ModelRecord
from astray.runs.variants import folder_name
from astray.task.plugins import extensions_of
from astray.task.remedies import NO_REMEDY

log = logging.getLogger(__name__)


def open_jobs(plan: RunPlan, cluster: clusters.Cluster | None) -> tuple[RunPlan, dict[str, Job]]:
    """A job under the name of each run folder, and the plan of just these."""
    jobs: dict[str, Job] = {}
    variants: dict[str, RunOptions] = {}
    for variant in plan.variants:
        with errors_naming(variant.entry.table):
            try:
                job = _job(variant, plan.arms, cluster)
            except AstrayError as error:
                if not _may_drop_effort(variant, plan):
                    raise
                effort = variant.effort
                variant = variant.replace(reasoning_effort=(), protocol=asked_protocol(variant, plan))
                job = _job(variant, plan.arms, cluster)
                log.warning(
                    "%s runs once without an effort, in place of %s. %s", variant.label, effort, error
                )
        # An object's name stays while its weights change, and each state of it is a run of its own.
        name = folder_name(variant, "" if variant.entry.held is None else str(job.settings.identity))
        jobs[name], variants[name] = job, variant
    return plan._replace(variants=list(variants.values())), jobs


def model_records(plan: RunPlan, jobs: Mapping[str, Job]) -> dict[str, ModelRecord]:
    """What a study keeps of each model, so that its folder alone can start it."""
    return {
        name: ModelRecord(
            model=job.settings.model, label=job.label, protocol=variant.protocol, options=job.options
        )
        for (name, job), variant in zip(jobs.items(), plan.variants, strict=True)
    }


def asked_protocol(variant: RunOptions, plan: RunPlan) -> str:
    """As the user gave it, before several efforts turned `auto` into `ask`."""
    return str(variant.entry.own.get("protocol", plan.options.protocol))


def _may_drop_effort(variant: RunOptions, plan: RunPlan) -> bool:
    """Beside remote models, the effort for all may be meant for them, and not for a local one without a switch."""
    shared = [one for one in plan.variants if one.effort and "reasoning_effort" not in one.entry.own]
    remote = [one for one in shared if kind_of(one.model[0]).remote]
    return bool(remote) and variant in shared and variant not in remote


def _job(variant: RunOptions, arms: list[Arm], cluster: clusters.Cluster | None) -> Job:
    """A study's remote models are asked from here, so that no key has to travel."""
    [model], repeated = variant.model, variant.given(LocalOptions)
    if remote := kind_of(model).remote:
        repeated = {
            "base_url": variant.base_url and shown(variant.base_url),
            "key_variable": variant.key_variable,
            "price": ",".join(f"{rate:.15g}" for rate in variant.price),
            "max_cost": variant.max_cost and f"{variant.max_cost:.15g}",
        }
    repeated = {"reasoning_effort": variant.effort} | repeated
    backend = _on_workers(cluster, variant, arms) if cluster and not remote else open_backend(model, variant)
    identity = dict(backend.identity)
    # Probes cost money, so a remote model's protocol is found once its folder, and so its budget, is known.
    protocol = variant.protocol if remote else first_served(backend, variant.protocol, arms)
    settings = Settings(model=model, identity=identity, protocol=protocol, arms=arms)
    if FROM_SCRATCH in identity:
        _check_for_network(settings)
    words = [word for name, value in repeated.items() if value for word in (flag(name), value)]
    words += [word for path in variant.plugins for word in ("--plugin", str(path))]
    return Job(
        settings,
        backend,
        words,
        shard=variant.shard,
        pilot=variant.pilot,
        reuse=None if variant.out else RUNS,
        label=variant.entry.label,
    )


def _check_for_network(settings: Settings) -> None:
    """Its tokenizer drops the instruction, so a remedy's advice would seem to have been read and to do nothing."""
    if settings.protocol != "score" or any(arm.free for arm in settings.arms):
        raise UsageError(CANNOT_WRITE)
    for arm in settings.arms:
        if arm.domain != "apples" or arm.remedy != NO_REMEDY:
            what = f"--domain {arm.domain}" if arm.remedy == NO_REMEDY else f"--remedy {arm.remedy}"
            raise UsageError(f"This small network cannot read {what}. {ITS_PROBLEMS}")


def _on_workers(cluster: clusters.Cluster, variant: RunOptions, arms: Sequence[Arm]) -> DaskBackend:
    """Only the model's name, its local options and the user's heuristics and domains go to the workers."""
    kind, name = split_spec(variant.model[0])
    if kind == "hf" and Path(name).expanduser().exists():
        name = str(Path(name).expanduser().absolute())
    extensions = extensions_of([condition for arm in arms for condition in arm.conditions])
    options = variant.given(LocalOptions) | {
        "reasoning_effort": variant.effort,
        "max_tokens": variant.max_tokens,
    }
    opener = partial(worker.open_model, f"{kind}:{name}", options, extensions)
    return DaskBackend(cluster, opener)
