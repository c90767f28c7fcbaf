"""From the options of `run` to a job for each model, and the folders that they fill."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from astray.backends.patterns import is_pattern
from astray.backends.registry import kind_of, open_backend, split_spec
from astray.config.models import blaming
from astray.config.options import flag
from astray.config.run import PROTOCOLS, LocalOptions, RunOptions
from astray.errors import AstrayError, UsageError
from astray.experiments.base import Arm
from astray.models.base import Backend
from astray.models.hf.network import CANNOT_WRITE, FROM_SCRATCH, ITS_PROBLEMS
from astray.models.remote.backend import Remote
from astray.models.remote.secrets import shown
from astray.runs import cluster as clusters
from astray.runs import worker
from astray.runs.dask_backend import DaskBackend
from astray.runs.execute import Job
from astray.runs.growth import continued, obstacle
from astray.runs.manifest import MANIFEST, Settings, load_manifest
from astray.runs.naming import RUNS, default_folder, shard_folder
from astray.runs.planning import RunPlan
from astray.runs.results import dollars_spent
from astray.runs.rounds import execute
from astray.runs.studies import runs_in, save_study
from astray.runs.variants import folder_name
from astray.task.plugins import extensions_of
from astray.task.remedies import NO_REMEDY
from astray.trials.protocols import FREE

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
        plan, jobs = _opened(plan, cluster)
        is_study = plan.from_file or len(jobs) > 1 or any(map(is_pattern, options.model))
        whole = _study_folder(plan) if is_study else _run_folder(plan, next(iter(jobs.values())).settings)
        folder = options.out or (shard_folder(whole, *options.shard) if options.shard else whole)
        runs = {name: folder / name if is_study else folder for name in jobs}
        for (name, run), variant in zip(runs.items(), plan.variants, strict=True):
            if variant.effort and _asked_protocol(variant, plan) == "auto":
                jobs[name] = _as_started(jobs[name], run)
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


def _opened(plan: RunPlan, cluster: clusters.Cluster | None) -> tuple[RunPlan, dict[str, Job]]:
    """A job under the name of each run folder, and the plan of just these."""
    jobs: dict[str, Job] = {}
    variants: dict[str, RunOptions] = {}
    for variant in plan.variants:
        with blaming(variant.entry.table):
            try:
                job = _job(variant, plan.arms, cluster)
            except AstrayError as error:
                if not _may_drop_effort(variant, plan):
                    raise
                effort = variant.effort
                variant = variant.replace(reasoning_effort=(), protocol=_asked_protocol(variant, plan))
                job = _job(variant, plan.arms, cluster)
                log.warning(
                    "%s runs once without an effort, in place of %s. %s", variant.label, effort, error
                )
        # An object's name stays while its weights change, and each state of it is a run of its own.
        name = folder_name(variant, "" if variant.entry.held is None else str(job.settings.identity))
        jobs[name], variants[name] = job, variant
    return plan._replace(variants=list(variants.values())), jobs


def _asked_protocol(variant: RunOptions, plan: RunPlan) -> str:
    """As the user gave it, before several efforts turned `auto` into `ask`."""
    return str(variant.entry.own.get("protocol", plan.options.protocol))


def _as_started(job: Job, run: Path) -> Job:
    """A run that has begun keeps its protocol, though `auto` would now choose another for its effort."""
    if not (isinstance(job.backend, Remote) and (run / MANIFEST).exists()):
        return job
    held = load_manifest(run).settings
    if job.settings.protocol != "ask" or held.protocol not in ("score", "continue"):
        return job
    kept = job.settings.model_copy(update={"protocol": held.protocol})
    if obstacle(held, continued(held, kept)) or job.backend.refusal(held.protocol, resuming=True):
        return job
    log.warning(
        "%s began with the protocol %s and keeps it, though only ask is sure to let a model think. "
        "To compare efforts, give --protocol ask and a new --out.",
        run,
        held.protocol,
    )
    return job._replace(settings=kept)


def _may_drop_effort(variant: RunOptions, plan: RunPlan) -> bool:
    """Beside remote models, the effort for all may be meant for them, and not for a local one without a switch."""
    shared = [one for one in plan.variants if one.effort and "reasoning_effort" not in one.entry.own]
    remote = [one for one in shared if kind_of(one.model[0]).remote]
    return bool(remote) and variant in shared and variant not in remote


def _study_folder(plan: RunPlan) -> Path:
    return default_folder(
        plan.label,
        "".join(arm.model_dump_json(exclude_defaults=True, exclude={"stopping"}) for arm in plan.arms),
    )


def _run_folder(plan: RunPlan, settings: Settings) -> Path:
    """Named by the protocol asked for: a probe that finds another one must not start a second, paid run."""

    def under(identity: Mapping[str, str]) -> Path:
        asked = settings.model_copy(update={"protocol": plan.variants[0].protocol, "identity": identity})
        return default_folder(
            f"{plan.label}-{Path(asked.model).name}",
            asked.model_dump_json(exclude_defaults=True, exclude={"arms": {"__all__": {"stopping"}}}),
        )

    folder = under(settings.identity)
    if not {"out", "dtype"} & vars(plan.variants[0]).keys() and settings.identity.get("dtype") == "bfloat16":
        exact = under(settings.identity | {"dtype": "float32"})
        if exact.exists() and not folder.exists():
            log.warning("%s holds this run in float32. To resume that one, add --dtype float32.", exact)
    return folder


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
    settings = Settings(
        model=model, identity=identity, protocol=_protocol(backend, variant.protocol, arms), arms=arms
    )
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


def _protocol(backend: Backend | Remote | DaskBackend, asked: str, arms: Sequence[Arm]) -> str:
    """The one asked for, or the first that works."""
    if all(arm.free for arm in arms):
        return FREE
    usable = [one for one in PROTOCOLS if one != "score" or not arms[0].samples]
    for protocol in usable if asked == "auto" else [asked]:
        reason = backend.refusal(protocol)
        if reason is None:
            return protocol
        if asked == "auto":
            log.info("Not using protocol %s: %s.", protocol, reason)
    raise UsageError(f"This model cannot serve --protocol {asked}: {reason}. Use --protocol auto or ask.")
