"""Checking all that `run` was given, before any model is opened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from astray.backends.patterns import models_in
from astray.backends.registry import kind_of
from astray.config.options import Options, flag
from astray.config.run import LocalOptions, MeasureOptions, RunOptions, ServiceOptions, WorkerOptions
from astray.config.study import read_study
from astray.errors import UsageError
from astray.experiments.arms import arms_of
from astray.experiments.base import FACTORS, Arm
from astray.experiments.groups import QUICK_STUDY
from astray.experiments.measure import MeasureExperiment


class RunPlan(NamedTuple):
    label: str
    """The start of the default folder's name."""
    from_file: bool
    options: RunOptions
    variants: list[RunOptions]
    """The options of each run folder: one for each model and, for a remote one, each reasoning effort."""
    arms: list[Arm]


def plan_run(experiment: str | Path | None, keywords: Mapping[str, Any]) -> RunPlan:
    """Keywords override a study file, except that the plugins of both load."""
    given = {name: value for name, value in keywords.items() if value is not None}
    sizes: Mapping[str, int | None] = (
        {str(experiment): None} if experiment else {} if "data" in given else QUICK_STUDY
    )
    if from_file := Path(experiment or "").suffix.lower() == ".toml":
        study = read_study(Path(str(experiment)), FACTORS)
        plugins = RunOptions.declared()["plugins"]
        both = [
            path for one in (study, given) for path in plugins.value_of("plugins", one.get("plugins", ()))
        ]
        sizes = dict.fromkeys(study.pop("experiments"))
        given = study | given | {"plugins": both}
    options = RunOptions.parse(given, FACTORS)
    label = Path(experiment).stem if experiment else "data" if options.data else "quick"
    return _plan(label, from_file, sizes, options)


def plan_measurement(keywords: Mapping[str, Any]) -> RunPlan:
    options = MeasureOptions.parse(keywords, MeasureExperiment.Factors.offered())
    return _plan(MeasureExperiment.name, False, {MeasureExperiment.name: None}, options)


def _plan(label: str, from_file: bool, sizes: Mapping[str, int | None], options: RunOptions) -> RunPlan:
    variants, arms = _variants(options), arms_of(sizes, options, options.max_tokens)
    if options.protocol == "score" and all(arm.free for arm in arms):
        raise UsageError(f"In {arms[0].experiment} the model writes whole solutions. Leave --protocol out.")
    return RunPlan(label, from_file, options, variants, arms)


def _variants(options: RunOptions) -> list[RunOptions]:
    models = {model: kind_of(model).remote for spec in options.model for model in models_in(spec)}

    def refuse(group: type[Options], advice: str) -> None:
        for name in options.given(group):
            if name != "timeout" or not options.cluster:
                raise UsageError(f"{flag(name)} is for {advice}")

    if not any(models.values()):
        refuse(ServiceOptions, "hosted models and servers, such as openai:NAME. Leave it out.")
    if all(models.values()):
        refuse(LocalOptions, "hf: models. Leave it out.")
        refuse(
            WorkerOptions,
            "hf: and sim: models. To ask a hosted model or a server faster, raise --concurrency.",
        )
    efforts = [(effort,) for effort in dict.fromkeys(options.reasoning_effort)]
    return [
        options.replace(model=(model,), reasoning_effort=effort)
        for model, remote in models.items()
        for effort in (efforts if remote and efforts else [()])
    ]
