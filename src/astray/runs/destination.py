"""Which folder a command fills, and whether it asks today's problems there or those that the folder holds."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from astray.backends.patterns import is_pattern
from astray.errors import UsageError
from astray.runs.execute import Job
from astray.runs.manifest import FORMAT, Settings, load_manifest
from astray.runs.naming import default_folder, shard_folder
from astray.runs.outdated import OutdatedRunError, arms_to_ask
from astray.runs.planning import RunPlan
from astray.runs.problems import sample_digest
from astray.runs.results import read_stored
from astray.runs.studies import runs_in

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    folder: Path
    runs: dict[str, Path]
    """The run folder of each job: `folder`, or one of a study inside it."""
    is_study: bool
    whole: Path
    """The default folder of the whole run or study, which its shards are merged into."""


def destination_of(plan: RunPlan, jobs: Mapping[str, Job]) -> tuple[Destination, dict[str, Job]]:
    """Where the jobs go, and each job with the problems that it must ask there.

    A default folder whose run cannot go on is left as it is, and today's problems get a folder of their own.
    """
    usual = _destination(plan, jobs)
    if plan.options.out:
        return usual, _with_problems_of(usual, plan, jobs)
    successor = _destination(plan, jobs, sample_digest(plan.arms))
    if successor.folder.exists():
        return successor, _with_problems_of(successor, plan, jobs)
    if not usual.folder.exists():
        _name_run_in_float32(plan, jobs)
        _name_earlier_runs(usual.folder, jobs)
    try:
        return usual, _with_problems_of(usual, plan, jobs)
    except OutdatedRunError as error:
        log.warning("%s A new run starts in %s.", error.reason, successor.folder)
        return successor, dict(jobs)


def _with_problems_of(destination: Destination, plan: RunPlan, jobs: Mapping[str, Job]) -> dict[str, Job]:
    arms = arms_to_ask(destination.folder, destination.runs, plan.arms)
    return {
        name: job._replace(settings=job.settings.model_copy(update={"arms": arms[name]}))
        for name, job in jobs.items()
    }


def _is_study(plan: RunPlan) -> bool:
    return plan.from_file or len(plan.variants) > 1 or any(map(is_pattern, plan.options.model))


def _destination(plan: RunPlan, jobs: Mapping[str, Job], edition: str = "") -> Destination:
    """`edition` goes into the name of a default folder, beside the settings."""
    options, is_study = plan.options, _is_study(plan)
    if is_study:
        arms = [arm.model_dump_json(exclude_defaults=True, exclude={"stopping"}) for arm in plan.arms]
        whole = default_folder(plan.label, "".join(arms) + edition)
    else:
        whole = _run_folder(plan, next(iter(jobs.values())).settings, edition)
    folder = options.out or (shard_folder(whole, *options.shard) if options.shard else whole)
    return Destination(
        folder, {name: folder / name if is_study else folder for name in jobs}, is_study, whole
    )


def _run_folder(plan: RunPlan, settings: Settings, edition: str = "") -> Path:
    """Named by the protocol asked for: a probe that finds another one must not start a second, paid run."""
    asked = settings.model_copy(update={"protocol": plan.variants[0].protocol})
    words = asked.model_dump_json(exclude_defaults=True, exclude={"arms": {"__all__": {"stopping"}}})
    return default_folder(f"{plan.label}-{Path(asked.model).name}", words + edition)


def _name_run_in_float32(plan: RunPlan, jobs: Mapping[str, Job]) -> None:
    """The default dtype depends on the machine, and the default folder on the dtype."""
    settings = next(iter(jobs.values())).settings
    if _is_study(plan) or "dtype" in vars(plan.variants[0]) or settings.identity.get("dtype") != "bfloat16":
        return
    exact = _run_folder(
        plan, settings.model_copy(update={"identity": settings.identity | {"dtype": "float32"}})
    )
    if exact.exists():
        log.warning("%s holds this run in float32. To resume that one, add --dtype float32.", exact)


def _name_earlier_runs(folder: Path, names: Collection[str]) -> None:
    """A command's defaults may have changed since it began a run, and with them the name of its default folder."""
    stem = folder.name.partition("-shard-")[0].rpartition("-")[0]
    for other in sorted(folder.parent.glob(f"{stem}-*")):
        with suppress(UsageError):  # A damaged folder is no concern of this run.
            runs = [run for run in runs_in(other) if run == other or run.name in names]
            if any(map(_is_unfinished_and_older, runs)):
                log.warning(
                    "%s has an unfinished run of an earlier astray. To finish it, add --out %s.", other, other
                )


def _is_unfinished_and_older(run: Path) -> bool:
    manifest = load_manifest(run)
    if manifest.format == FORMAT or any(arm.design.adaptive for arm in manifest.settings.arms):
        return False
    return read_stored(run, manifest, only_failures_again=True).answered < manifest.trials
