"""Carrying out a plan: open every model, find its folder and its protocol, and let the loop fill the folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from astray.backends.base import Backend
from astray.backends.registry import kind_of, open_backend
from astray.errors import AstrayError, BudgetSpentError, UsageError
from astray.experiments.base import Arm
from astray.models.hf.checkpoints import CANNOT_WRITE, FROM_SCRATCH, ITS_PROBLEMS
from astray.models.remote.client import rate_of
from astray.models.remote.endpoint import shown
from astray.options.models import errors_naming, is_agent
from astray.options.run import LocalOptions, RunOptions, WorkerOptions
from astray.runs.calls import shard_of
from astray.runs.destination import Destination, destination_of
from astray.runs.folder import refuse_foreign
from astray.runs.jobs import Job
from astray.runs.manifest import MANIFEST, Manifest, SavedOptions, Settings
from astray.runs.planning import RunPlan, folder_name
from astray.runs.progress import Bar, Bars, progress_bar
from astray.runs.protocols import asked_protocol, choose_protocol
from astray.runs.run import SavedRun, load_run
from astray.runs.studies import STUDY, ModelRecord, save_study
from astray.runs.together import ask_services, for_each, meanwhile
from astray.task.text import NO_REMEDY

if TYPE_CHECKING:
    from astray.cluster.connection import Cluster
    from astray.runs.ledger import Ledger

log = logging.getLogger(__name__)


class Launched(NamedTuple):
    destination: Destination
    runs: list[SavedRun | None]
    """The run of each of the `variants`, unless it failed before it had a reply."""
    variants: list[RunOptions]
    failure: AstrayError | None
    """This names the models of a study that have failed, where others have not."""


def launch(plan: RunPlan, *, progress: bool) -> Launched:
    """Every model is opened, and its protocol found, before any is asked. So a typo costs no time."""
    with ExitStack() as stack:
        cluster = stack.enter_context(_cluster_for(plan))
        jobs, identities = _open_models(plan, cluster)
        variants = {name: job.variant for name, job in jobs.items()}
        destination = destination_of(plan, variants, identities)
        refuse_foreign(destination.folder, STUDY if destination.is_study else MANIFEST)
        ledger = stack.enter_context(_ledger_for(plan, destination, jobs))
        wanted = _probe(jobs, destination)
        for job in wanted:
            if is_agent(job.variant.model[0]):
                from astray.runs.forecast import forecast

                log.warning("%s", forecast(job.variant, plan.arms, None).assumptions[0])
        if destination.is_study and wanted:
            # A model that has failed its probe may be mistyped, and would leave the study incomplete for good.
            records = {name: _record_of(job.variant) for name, job in jobs.items() if job in wanted}
            save_study(destination.folder, plan.arms, list(records), models=records)
        for job in jobs.values():
            stack.callback(job.close)
        try:
            _ask(wanted, ledger, progress)
        except KeyboardInterrupt:
            if destination.folder.exists():
                log.warning("Finished results are saved in %s.", destination.folder)
            raise
    if destination.is_study and not any(job.failure for job in jobs.values()):
        save_study(destination.folder, plan.arms, list(variants), asked=True)
    for name, job in jobs.items():
        if job not in wanted and (destination.runs[name] / MANIFEST).exists():
            job.saved = load_run(destination.runs[name])
    runs = [None if job.failure and not _has_replies(job) else job.saved for job in jobs.values()]
    return Launched(destination, runs, list(variants.values()), _failure_among(list(jobs.values())))


class _Wanted(NamedTuple):
    folder: Path
    manifest: Manifest


def _probe(jobs: Mapping[str, Job], destination: Destination) -> dict[Job, _Wanted]:
    """Find each model's protocol, and with it the run that its folder is to hold."""
    names, wanted = {job: name for name, job in jobs.items() if not job.is_over}, {}

    def probe(job: Job) -> None:
        with _unless_mistyped(job):
            variant, settings = job.variant, _settings_of(names[job], job.variant, job.backend, destination)
            shard = shard_of(settings, *variant.shard) if variant.shard else None
            manifest = Manifest.new(
                settings, label=variant.entry.label, options=_saved_options(variant), shard=shard
            )
            wanted[job] = _Wanted(destination.runs[names[job]], manifest)

    for job in names:
        if job.price is None:
            probe(job)
    for_each([job for job in names if job.price is not None], probe)
    return {job: wanted[job] for job in names if job in wanted}


@contextmanager
def _unless_mistyped(job: Job) -> Iterator[None]:
    """Before anything is asked, a fault of the command stops all jobs, and a failure of a service only its own."""
    try:
        yield
    except AstrayError as error:
        if job.price is None or isinstance(error, UsageError):
            raise
        with job.keeping_a_failure():
            raise


def _ask(wanted: Mapping[Job, _Wanted], ledger: "Ledger | None", progress: bool) -> None:
    """The services of a study are asked in the background. The other models take turns here, as each needs memory."""
    services = [job for job in wanted if job.price is not None and len(wanted) > 1]
    is_search = any(one.manifest.settings.is_search for one in wanted.values())
    bars = Bars(shown=progress, transient=is_search)
    for job in services:
        job.open(*wanted[job], ledger, partial(bars.bar, job.name))
    background = [partial(ask_services, services, ledger.budget)] if services and ledger else []
    with bars.display if services else nullcontext(), meanwhile(background, services):
        for number, job in enumerate(wanted, 1):
            if job in services:
                continue
            bar: Bar = partial(progress_bar, shown=progress, transient=is_search)
            if services:
                bar = partial(bars.bar, job.name)
            elif len(wanted) > 1:
                log.info("Model %d of %d: %s", number, len(wanted), job.variant.label)
            with job.keeping_a_failure():
                job.open(*wanted[job], ledger, bar)
            job.ask()


def _has_replies(job: Job) -> bool:
    return job.saved is not None and job.saved.missing < job.saved.manifest.trials


def _failure_among(jobs: Sequence[Job]) -> AstrayError | None:
    """Return one error for all jobs that failed, or raise it if there is nothing to report.

    A search that the cap has stopped is no failure, since it has an answer so far.
    """
    failures = {job.name: job.failure for job in jobs if job.failure}
    spent = next((error for error in failures.values() if isinstance(error, BudgetSpentError)), None)
    others = {name: error for name, error in failures.items() if not isinstance(error, BudgetSpentError)}
    if spent and not (others or any(job.saved and job.saved.manifest.ended == "budget" for job in jobs)):
        raise spent
    if spent:
        log.warning("%s", spent)
    if not others:
        return None
    if len(jobs) == 1:
        raise next(iter(others.values()))
    kinds = set(map(type, others.values()))
    lines = [f"{name}: {error}" for name, error in others.items()]
    failure: AstrayError = (kinds.pop() if len(kinds) == 1 else AstrayError)(
        "\n".join([f"{len(others)} of the {len(jobs)} models failed.", *lines])
    )
    if not any(map(_has_replies, jobs)):
        raise failure
    return failure


@contextmanager
def _cluster_for(plan: RunPlan) -> Iterator["Cluster | None"]:
    if not plan.options.given(WorkerOptions):
        yield None
        return
    from astray.cluster.connection import cluster_for

    uses_gpus = any(kind_of(one.model[0]).weights and one.device in ("auto", "cuda") for one in plan.variants)
    with cluster_for(plan.options, uses_gpus) as cluster:
        yield cluster


@contextmanager
def _ledger_for(
    plan: RunPlan, destination: Destination, jobs: Mapping[str, Job]
) -> Iterator["Ledger | None"]:
    """Put every model that has a price under the one budget. This comes before any probe, since probes cost too."""
    prices = {name: job.price for name, job in jobs.items() if job.price is not None and not job.is_over}
    if not prices:
        yield None
        return
    from astray.runs.ledger import PricedRun, open_ledger

    priced = [
        PricedRun(destination.runs[name], jobs[name].variant.label, price) for name, price in prices.items()
    ]
    with open_ledger(destination.folder, plan.options, priced) as ledger:
        for name, price in prices.items():
            jobs[name].account = account = ledger.account(destination.runs[name], price)
            account.highest_rate = max(1, rate_of(jobs[name].variant.service_tier))
            jobs[name].backend.charge_to(account)
        yield ledger


def _open_models(
    plan: RunPlan, cluster: "Cluster | None"
) -> tuple[dict[str, Job], dict[str, dict[str, str]]]:
    """Return each run's job and its model's identity, both by the name that its folder has in a study."""
    jobs, identities = {}, {}
    for variant in plan.variants:
        with errors_naming(variant.entry.table):
            try:
                backend = _open(variant, plan.arms, cluster)
            except AstrayError as error:
                if not _may_drop_effort(variant, plan):
                    raise
                effort, entry = variant.effort, variant.entry._replace(has_several_efforts=False)
                variant = variant.replace(reasoning_effort=(), entry=entry)
                backend = _open(variant, plan.arms, cluster)
                log.warning(
                    "%s runs once without an effort, in place of %s. %s", variant.label, effort, error
                )
        job, identity = Job(variant, backend, has_company=len(plan.variants) > 1), {}
        with _unless_mistyped(job), errors_naming(variant.entry.table):
            identity = dict(backend.identity)
        if job.failure and len(plan.variants) == 1:
            raise job.failure
        # An object's name stays while its weights change, and each state of it is a run of its own.
        is_object = variant.entry.held is not None or is_agent(variant.model[0])
        name = folder_name(variant, str(identity) if is_object else "")
        jobs[name], identities[name] = job, identity
    return jobs, identities


def _open(variant: RunOptions, arms: Sequence[Arm], cluster: "Cluster | None") -> Backend:
    """A study's remote models are asked from here and not by the workers, so that no key has to travel."""
    if cluster is None or kind_of(variant.model[0]).remote:
        return open_backend(variant.model[0], variant)
    from astray.cluster.backend import ClusterBackend

    return ClusterBackend(cluster, variant, arms)


def _may_drop_effort(variant: RunOptions, plan: RunPlan) -> bool:
    """Beside remote models, the effort for all may be meant for them, and not for a local one without a switch."""
    shared = [one for one in plan.variants if one.effort and "reasoning_effort" not in one.entry.own]
    remote = [one for one in shared if kind_of(one.model[0]).remote]
    return bool(remote) and variant in shared and variant not in remote


def _settings_of(name: str, variant: RunOptions, backend: Backend, destination: Destination) -> Settings:
    arms = destination.arms[name]
    with errors_naming(variant.entry.table):
        protocol = choose_protocol(backend, variant, arms, destination.runs[name])
        settings = Settings(
            model=variant.model[0], identity=dict(backend.identity), protocol=protocol, arms=arms
        )
        if FROM_SCRATCH in settings.identity:
            _check_for_network(settings)
    return settings


def _check_for_network(settings: Settings) -> None:
    """A small network's tokenizer drops the instruction, so a remedy would seem to be read and to do nothing."""
    if settings.protocol != "score" or any(arm.free for arm in settings.arms):
        raise UsageError(CANNOT_WRITE)
    for arm in settings.arms:
        if arm.domain != "apples" or arm.remedy != NO_REMEDY:
            what = f"--domain {arm.domain}" if arm.remedy == NO_REMEDY else f"--remedy {arm.remedy}"
            raise UsageError(f"This small network cannot read {what}. {ITS_PROBLEMS}")


def _saved_options(variant: RunOptions) -> SavedOptions:
    """Return the options that a later command must repeat, though they are no part of the run's settings."""
    options = variant.given(LocalOptions)
    if kind_of(variant.model[0]).remote:
        options = {
            "base_url": variant.base_url and shown(variant.base_url),
            "key_variable": variant.key_variable,
            "service_tier": variant.service_tier,
            "extra_body": variant.extra_body,
            "price": ",".join(f"{rate:.15g}" for rate in variant.price),
            "max_cost": variant.max_cost and f"{variant.max_cost:.15g}",
        }
    options = {"reasoning_effort": variant.effort, **options, "plugins": list(map(str, variant.plugins))}
    return {name: value for name, value in options.items() if value}


def _record_of(variant: RunOptions) -> ModelRecord:
    """Return what a study keeps of a model, so that its folder alone can start it."""
    return ModelRecord(
        model=variant.model[0],
        label=variant.entry.label,
        protocol=asked_protocol(variant),
        options=_saved_options(variant),
    )
