"""`astray.run`."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from astray.api.arguments import flag, listed
from astray.api.arms import arms_of
from astray.api.backends import (
    LOCAL_OPTIONS,
    REMOTE_OPTIONS,
    check_protocol,
    is_remote,
    open_backend,
    protocol_for,
)
from astray.api.dry import DryRun, estimate
from astray.api.extending import load_plugins
from astray.api.folders import default_folder
from astray.api.options import Options
from astray.api.patterns import is_pattern, models_in
from astray.api.reports import Report, report
from astray.api.spreading import WORKER_OPTIONS, cluster_for, shard_in, spread
from astray.api.studies import read_study
from astray.errors import UsageError, unknown
from astray.experiments.design import Arm
from astray.models.remote.secrets import shown
from astray.runs.cluster import Cluster
from astray.runs.execute import Job, execute
from astray.runs.manifest import Settings
from astray.runs.results import dollars_spent
from astray.runs.studies import runs_in, save_study

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
QUICK_STUDY: dict[str | None, int | None] = {"stepwise": 12, "horizon": 5}
"""The experiments, and their sizes, of a run that names none."""

Given = dict[str, Any]
Ran = tuple[Path, list[Path]]
"""The default folder of the whole run or study, and the run folders that were filled."""

log = logging.getLogger(__name__)


@overload
def run(
    experiment: str | Path | None = None, *, dry_run: Literal[False] = False, **options: Unpack[Options]
) -> Report: ...
@overload
def run(
    experiment: str | Path | None = None, *, dry_run: Literal[True], **options: Unpack[Options]
) -> DryRun: ...
def run(
    experiment: str | Path | None = None, *, dry_run: bool = False, **options: Unpack[Options]
) -> Report | DryRun:
    """Ask a model an experiment's problems, save its replies in `out`, and report on them.

    `experiment` is a name, a study file, or None for a quick study of a few minutes. Keywords are
    the command's options, and override a study file. Factors with several values are crossed.
    The same call resumes an unfinished run.
    """
    for name in options.keys() - Options.__annotations__.keys():
        raise unknown("option", name, Options.__annotations__)
    given: Given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(given.get("model", ""), str):
        specs = list(map(str, listed("--model", given.pop("model"))))
        given |= {"model": specs[0]} if len(specs) == 1 else {"models": specs}
    is_study = experiment is not None and Path(experiment).suffix.lower() == ".toml"
    if is_study:
        study = read_study(Path(str(experiment)))
        given = study | given | {"plugins": [*study["plugins"], *given.get("plugins", ())]}
        sizes = dict.fromkeys(study["experiments"])
    else:
        sizes = {str(experiment): None} if experiment else {None: None} if "data" in given else QUICK_STUDY
    load_plugins(given.get("plugins", ()))
    variants = _variants(given)
    arms = arms_of(sizes, given)
    check_protocol(given.get("protocol", "auto"), arms)
    models, shard = [variant["model"] for variant in variants], shard_in(given)
    if dry_run:
        if shard:
            log.info("This estimate is for all %d shards together.", shard[1])
        return estimate(models, arms, given)

    label = Path(experiment).stem if experiment else "data" if "data" in given else "quick"
    with cluster_for(models, given) as cluster:
        if is_study or len(variants) > 1 or is_pattern(given.get("model", "")):
            whole, folders = _run_study(label, variants, arms, cluster)
        else:
            whole, folders = _run_one(label, variants[0], arms, cluster)
    reported = report(*folders, out=_folder(whole, given))
    if shard and not reported.missing:
        shards = (
            "SHARD_FOLDER... --out DIR"
            if given.get("out")
            else f"{_of_shard(whole, '*', shard[1])} --out {whole}"
        )
        log.info("Shard %d/%d is finished. When all are, join them: astray merge %s", *shard, shards)
    return reported


def _variants(given: Given) -> list[Given]:
    """The options of each run folder: one for each model and, for a remote one, each reasoning effort."""
    specs = [given["model"]] if "model" in given else given.get("models", [DEFAULT_MODEL])
    models = [model for spec in specs for model in models_in(spec)]
    remote_only = [name for name in REMOTE_OPTIONS if name != "timeout" or "cluster" not in given]
    if not any(map(is_remote, models)) and (idle := [name for name in remote_only if name in given]):
        raise UsageError(
            f"{flag(idle[0])} is for hosted models and servers, such as openai:NAME. Leave it out."
        )
    if all(map(is_remote, models)) and (idle := [name for name in LOCAL_OPTIONS if name in given]):
        raise UsageError(f"{flag(idle[0])} is for hf: models. Leave it out.")
    if all(map(is_remote, models)) and (idle := [name for name in WORKER_OPTIONS if name in given]):
        raise UsageError(
            f"{flag(idle[0])} is for hf: and sim: models. To ask a hosted model or a server faster, "
            "raise --concurrency."
        )
    efforts = (
        listed("--reasoning-effort", given["reasoning_effort"]) if "reasoning_effort" in given else [None]
    )
    return [
        given | {"model": model, "reasoning_effort": effort}
        for model in dict.fromkeys(models)
        for effort in (dict.fromkeys(efforts) if is_remote(model) else [None])
    ]


def _folder(whole: Path, given: Given) -> Path:
    """`whole` is the default folder of the run without shards."""
    shard = shard_in(given)
    return Path(given.get("out") or (_of_shard(whole, *shard) if shard else whole))


def _of_shard(whole: Path, number: int | str, count: int) -> Path:
    return whole.with_name(f"{whole.name}-shard-{number}-of-{count}")


def _run_one(label: str, given: Given, arms: list[Arm], cluster: Cluster | None) -> Ran:
    job = _job(given, arms, cluster)
    # By the protocol asked for: a probe that finds another one must not start a second, paid run.
    asked = job.settings.model_copy(update={"protocol": given.get("protocol", "auto")})
    whole = _default_folder(label, asked)
    if not {"out", "dtype"} & given.keys() and asked.identity.get("dtype") == "bfloat16":
        exact = _default_folder(
            label, asked.model_copy(update={"identity": asked.identity | {"dtype": "float32"}})
        )
        if exact.exists() and not whole.exists():
            log.warning("%s holds this run in float32. To resume that one, add --dtype float32.", exact)
    _execute(folder := _folder(whole, given), job, given)
    return whole, [folder]


def _default_folder(label: str, settings: Settings) -> Path:
    return default_folder(
        f"{label}-{Path(settings.model).name}", settings.model_dump_json(exclude_defaults=True)
    )


def _run_study(label: str, variants: list[Given], arms: list[Arm], cluster: Cluster | None) -> Ran:
    """Every model is opened before any is asked, so a typo costs no time."""
    jobs = {}
    for variant in variants:
        name = "-".join(filter(None, (variant["model"], variant["reasoning_effort"])))
        jobs[default_folder(Path(name).name, name).name] = _job(variant, arms, cluster)
    settings = "".join(arm.model_dump_json(exclude_defaults=True) for arm in arms)
    folder = _folder(whole := default_folder(label, settings), variants[0])
    save_study(folder, arms, names := list(jobs))
    for place, name in enumerate(names, 1):
        log.info("Model %d of %d: %s", place, len(names), jobs[name].settings.model)
        others = [run for run in runs_in(folder) if run.name != name] if "max_cost" in variants[0] else []
        # Popping the job frees the model's memory before the next one loads.
        _execute(
            folder / name,
            jobs.pop(name)._replace(spent_elsewhere=sum(map(dollars_spent, others))),
            variants[0],
        )
    return whole, [folder / name for name in names]


def _job(given: Given, arms: list[Arm], cluster: Cluster | None) -> Job:
    """A study's remote models are asked from here, so that no key has to travel."""
    remote = is_remote(given["model"])
    backend = spread(cluster, given, arms) if cluster and not remote else open_backend(given["model"], given)
    settings = Settings(
        model=given["model"],
        identity=dict(backend.identity),
        protocol=protocol_for(backend, given.get("protocol", "auto"), arms),
        arms=arms,
    )
    repeated = {name: given.get(name) for name in (["reasoning_effort"] if remote else LOCAL_OPTIONS)}
    if remote and "base_url" in given:
        repeated["base_url"] = shown(given["base_url"])
    words = [word for name, value in repeated.items() if value for word in (flag(name), value)]
    words += [word for path in given.get("plugins", ()) for word in ("--plugin", str(path))]
    return Job(settings, backend, words, shard=shard_in(given))


def _execute(folder: Path, job: Job, given: Mapping[str, Any]) -> None:
    try:
        execute(folder, job, progress=given.get("progress", True))
    except KeyboardInterrupt:
        if folder.exists():
            log.warning("Finished results are saved in %s.", folder)
        raise
