"""Carrying out a plan: open every model, find its folder and its protocol, and let the loop fill the folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from astray.backends.base import Backend
from astray.backends.registry import kind_of, open_backend
from astray.errors import AstrayError, UsageError
from astray.experiments.base import Arm
from astray.files import RUNS
from astray.models.hf.checkpoints import CANNOT_WRITE, FROM_SCRATCH, ITS_PROBLEMS
from astray.models.remote.endpoint import shown
from astray.options.models import errors_naming
from astray.options.run import LocalOptions, RunOptions, WorkerOptions
from astray.runs.calls import shard_of
from astray.runs.destination import Destination, destination_of
from astray.runs.folder import open_run, refuse_foreign, reuse_smaller_runs
from astray.runs.loop import Loop
from astray.runs.manifest import MANIFEST, Manifest, SavedOptions, Settings
from astray.runs.planning import RunPlan, folder_name
from astray.runs.protocols import asked_protocol, choose_protocol
from astray.runs.run import SavedRun
from astray.runs.studies import STUDY, ModelRecord, save_study
from astray.task.text import NO_REMEDY

if TYPE_CHECKING:
    from astray.cluster.connection import Cluster
    from astray.runs.ledger import Ledger

log = logging.getLogger(__name__)


class Launched(NamedTuple):
    destination: Destination
    runs: list[SavedRun]
    """The runs that were asked, in the order of `variants`. The cap may have kept the last from starting."""
    variants: list[RunOptions]


def launch(plan: RunPlan, *, progress: bool) -> Launched:
    """Every model is opened, and its protocol found, before any is asked. So a typo costs no time."""
    with ExitStack() as stack:
        cluster = stack.enter_context(_cluster_for(plan))
        variants, backends = _open_models(plan, cluster)
        identities = {name: dict(backend.identity) for name, backend in backends.items()}
        destination = destination_of(plan, variants, identities)
        refuse_foreign(destination.folder, STUDY if destination.is_study else MANIFEST)
        ledger = stack.enter_context(_ledger_for(plan, destination, variants, backends))
        settings = {
            name: _settings_of(name, variants[name], backends[name], destination) for name in variants
        }
        if destination.is_study:
            records = {name: _record_of(variant) for name, variant in variants.items()}
            save_study(destination.folder, plan.arms, list(variants), models=records)

        runs: list[SavedRun] = []
        for name, variant in variants.items():
            if destination.is_study:
                log.info("Model %d of %d: %s", len(runs) + 1, len(variants), variant.label)
            # The backend is taken out of the table, so that its model's memory is freed before the next loads.
            runs.append(
                _fill(destination.runs[name], variant, settings[name], backends.pop(name), ledger, progress)
            )
            if runs[-1].manifest.ended == "budget" and backends and not variant.pilot:
                log.warning("The budget is spent, so %d more of the models were not asked.", len(backends))
                break
    if destination.is_study and not backends:
        save_study(destination.folder, plan.arms, list(variants), asked=True)
    return Launched(destination, runs, list(variants.values()))


def _fill(
    folder: Path,
    variant: RunOptions,
    settings: Settings,
    backend: Backend,
    ledger: "Ledger | None",
    progress: bool,
) -> SavedRun:
    shard = shard_of(settings, *variant.shard) if variant.shard else None
    wanted = Manifest.new(settings, label=variant.entry.label, options=_saved_options(variant), shard=shard)
    if backend.price is None:
        if variant.pilot:  # A pilot measures only what costs money.
            return SavedRun(folder, wanted, [])
        ledger = None
    try:
        with (
            closing(backend),
            open_run(folder, wanted) as run,
            ledger.saving_other_costs(run) if ledger else nullcontext(),
        ):
            if not variant.out:
                dollars_before = run.dollars
                reuse_smaller_runs(run, settings, RUNS)
                if ledger:  # A reply that is copied brings its cost along, which counts against the cap.
                    ledger.budget.spent += run.dollars - dollars_before
            if answered := run.count_answered():
                log.info("Resuming %s: %d trials are done.", folder, answered)
            Loop(run, backend, ledger, variant.pilot, progress).fill(settings)
    except KeyboardInterrupt:
        if folder.exists():
            log.warning("Finished results are saved in %s.", folder)
        raise
    return run.as_saved()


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
    plan: RunPlan,
    destination: Destination,
    variants: Mapping[str, RunOptions],
    backends: Mapping[str, Backend],
) -> Iterator["Ledger | None"]:
    """Put every model that has a price under the one budget. This comes before any probe, since probes cost too."""
    prices = {name: backend.price for name, backend in backends.items() if backend.price is not None}
    if not prices:
        yield None
        return
    from astray.runs.ledger import PricedRun, open_ledger

    priced = [
        PricedRun(destination.runs[name], variants[name].label, price) for name, price in prices.items()
    ]
    with open_ledger(destination.folder, plan.options, priced) as ledger:
        for name, price in prices.items():
            backends[name].charge_to(ledger.account(destination.runs[name], price))
        yield ledger


def _open_models(
    plan: RunPlan, cluster: "Cluster | None"
) -> tuple[dict[str, RunOptions], dict[str, Backend]]:
    """Return each run's options and its backend, both by the name that its folder has in a study."""
    variants, backends = {}, {}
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
            identity = dict(backend.identity)
        # An object's name stays while its weights change, and each state of it is a run of its own.
        name = folder_name(variant, "" if variant.entry.held is None else str(identity))
        variants[name], backends[name] = variant, backend
    return variants, backends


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
