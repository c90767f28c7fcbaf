"""Which folder a command fills, and whether it asks today's problems there or those that the folder holds."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from astray.backends.registry import is_pattern
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import default_folder
from astray.options.run import RunOptions
from astray.runs.manifest import FORMAT, Settings, load_manifest
from astray.runs.outdated import OutdatedRunError, arms_to_ask
from astray.runs.planning import RunPlan
from astray.runs.problems import sample_digest
from astray.runs.run import Run
from astray.runs.studies import runs_in

log = logging.getLogger(__name__)


class Destination(NamedTuple):
    folder: Path
    is_study: bool
    runs: dict[str, Path]
    """The folder of each run by its name: `folder` itself, or in a study one inside it."""
    arms: dict[str, list[Arm]]
    """The arms that each run is to ask."""
    how_to_merge: str
    """For a shard, the arguments of `astray merge`."""


def destination_of(
    plan: RunPlan, variants: Mapping[str, RunOptions], identities: Mapping[str, dict[str, str]]
) -> Destination:
    """A default folder whose run cannot go on is left as it is, and today's problems get a folder of their own."""
    is_study = plan.from_file or len(variants) > 1 or any(map(is_pattern, plan.options.model))
    [first, *_] = variants

    def named(edition: str = "", identity: dict[str, str] = identities[first]) -> Destination:
        """`edition` goes into the name of a default folder, beside the settings."""
        if is_study:
            arms = [arm.model_dump_json(exclude_defaults=True, exclude={"stopping"}) for arm in plan.arms]
            whole = default_folder(plan.label, "".join(arms) + edition)
        else:
            whole = _run_folder(plan, variants[first], identity, edition)
        return _in_folder(whole, plan, variants, is_study=is_study)

    usual = named()
    if plan.options.out:
        return _with_its_problems(usual, plan)
    successor = named(sample_digest(plan.arms))
    if successor.folder.exists():
        return _with_its_problems(successor, plan)
    if not usual.folder.exists():
        _point_to_earlier_runs(usual.folder, variants)
        # The default dtype depends on the machine, and the default folder on the dtype.
        if (
            not is_study
            and "dtype" not in vars(variants[first])
            and identities[first].get("dtype") == "bfloat16"
        ):
            exact = named(identity=identities[first] | {"dtype": "float32"}).folder
            if exact.exists():
                log.warning("%s holds this run in float32. To resume that one, add --dtype float32.", exact)
    try:
        return _with_its_problems(usual, plan)
    except OutdatedRunError as error:
        log.warning("%s A new run starts in %s.", error.reason, successor.folder)
        return successor


def _run_folder(plan: RunPlan, variant: RunOptions, identity: dict[str, str], edition: str) -> Path:
    """The name holds the protocol that was asked for: a probe that finds another must not start a second, paid run."""
    asked = Settings(model=variant.model[0], identity=identity, protocol=variant.protocol, arms=plan.arms)
    words = asked.model_dump_json(exclude_defaults=True, exclude={"arms": {"__all__": {"stopping"}}})
    return default_folder(f"{plan.label}-{Path(asked.model).name}", words + edition)


def _in_folder(whole: Path, plan: RunPlan, names: Collection[str], *, is_study: bool) -> Destination:
    """`whole` is the default folder of the whole run or study, which its shards are merged into."""
    folder, how_to_merge = plan.options.out or whole, "SHARD_FOLDER... --out DIR"
    if plan.options.shard and not plan.options.out:
        number, count = plan.options.shard
        folder = whole.with_name(f"{whole.name}-shard-{number}-of-{count}")
        how_to_merge = f"{whole}-shard-*-of-{count} --out {whole}"
    runs = {name: folder / name if is_study else folder for name in names}
    return Destination(folder, is_study, runs, dict.fromkeys(names, plan.arms), how_to_merge)


def _with_its_problems(destination: Destination, plan: RunPlan) -> Destination:
    if not (destination.folder.is_dir() and any(destination.folder.iterdir())):
        return destination
    return destination._replace(arms=arms_to_ask(destination.folder, destination.runs, plan.arms))


def _point_to_earlier_runs(folder: Path, names: Collection[str]) -> None:
    """A command's defaults may have changed since it began a run, and with them the name of its default folder."""
    stem = folder.name.partition("-shard-")[0].rpartition("-")[0]
    for other in sorted(folder.parent.glob(f"{stem}-*")):
        with suppress(UsageError):  # A damaged folder is no concern of this run.
            runs = [run for run in runs_in(other) if run == other or run.name in names]
            if any(map(_is_unfinished_and_older, runs)):
                log.warning(
                    "%s has an unfinished run of an earlier astray. To finish it, add --out %s.", other, other
                )


def _is_unfinished_and_older(folder: Path) -> bool:
    manifest = load_manifest(folder)
    if manifest.first_format == FORMAT or manifest.settings.is_search:
        return False
    return Run.load(folder, manifest).count_answered(refusals_too=True) < manifest.trials
