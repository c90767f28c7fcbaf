"""Checking all that `run` was given, before any model is opened."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from astray.backends.registry import kind_of
from astray.config.models import entries_of
from astray.config.options import flag
from astray.config.run import (
    MeasureOptions,
    ModelEntry,
    RunOptions,
)
from astray.config.study import read_study
from astray.errors import UsageError
from astray.experiments.arms import arms_of
from astray.experiments.base import FACTORS, Arm
from astray.experiments.groups import QUICK_STUDY
from astray.experiments.measure import MeasureExperiment
from astray.runs.variants import variants_of

log = logging.getLogger(__name__)


class RunPlan(NamedTuple):
    label: str
    """The start of the default folder's name."""
    from_file: bool
    options: RunOptions
    variants: list[RunOptions]
    """The options of each run folder: one for each model and, for one that takes it, each reasoning effort."""
    arms: list[Arm]


def plan_run(experiment: str | Path | None, keywords: Mapping[str, Any]) -> RunPlan:
    given = {name: value for name, value in keywords.items() if value is not None}
    sizes: Mapping[str, int | None] = (
        {str(experiment): None} if experiment else {} if "data" in given else QUICK_STUDY
    )
    file = Path(experiment) if experiment and _is_study(experiment) else None
    study = read_study(file, FACTORS) if file else {}
    if file:
        sizes = dict.fromkeys(study.pop("experiments"))
    given, models = _combined(given, study, file, RunOptions.model)
    options = RunOptions.parse(given, FACTORS)
    label = Path(experiment).stem if experiment else "data" if options.data else "quick"
    return _plan(label, bool(file), sizes, options, models)


def plan_measurement(keywords: Mapping[str, Any]) -> RunPlan:
    """A study file may be given as `study`, or in place of the model."""
    given = {name: value for name, value in keywords.items() if value is not None}
    model, factors = given.get("model"), MeasureExperiment.Factors.offered()
    if "study" not in given and _is_study(model) and (isinstance(model, Path) or ":" not in str(model)[2:]):
        given["study"] = given.pop("model")
    label, file, study = MeasureExperiment.name, None, {}
    if "study" in given:
        if not _is_study(named := given.pop("study")):
            raise UsageError("measure takes a study's .toml file as its argument. Give a model with --model.")
        file, known = Path(named), MeasureOptions.declared() | factors
        label, study = f"{label}-{file.stem}", read_study(file, MeasureOptions.declared() | FACTORS)
        if unused := [key for key in study if key not in (*known, "experiments")]:
            log.warning(
                "measure chooses its own problems, and does not use %s of %s.", ", ".join(unused), file
            )
        study = {key: value for key, value in study.items() if key in known}
        if isinstance(farthest := study.get("max_distance"), list) and len(farthest) == 1:
            study["max_distance"] = farthest[0]
    given, models = _combined(given, study, file, MeasureOptions.model)
    options = MeasureOptions.parse(given, factors)
    return _plan(label, bool(file), {MeasureExperiment.name: None}, options, models)


def _is_study(given: object) -> bool:
    return isinstance(given, str | Path) and Path(given).suffix.lower() == ".toml"


def _combined(
    keywords: dict[str, Any], study: dict[str, Any], file: Path | None, usual: tuple[str, ...]
) -> tuple[dict[str, Any], list[ModelEntry]]:
    """Keywords override a study's top-level keys, except that the plugins of both load. A table overrides both."""
    given, origin = study | keywords, str(file) if file and "model" not in keywords else ""
    models = entries_of(given.get("model", usual), given.pop("tokenizer", None), origin)
    if file:
        plugins = RunOptions.declared()["plugins"]
        given["plugins"] = [
            path for one in (study, keywords) for path in plugins.value_of("plugins", one.get("plugins", ()))
        ]
    for model in models if origin else ():
        for name in model.own.keys() & keywords.keys():
            log.warning("%s does not apply to %s, which has its own.", flag(name), model.table)
    return given | {"model": [one.spec for one in models]}, models


def _plan(
    label: str,
    from_file: bool,
    sizes: Mapping[str, int | None],
    options: RunOptions,
    models: list[ModelEntry],
) -> RunPlan:
    decoding = {name: getattr(options, name) for name in ("max_tokens", "temperature", "repeats")}
    variants, arms = variants_of(models, options), arms_of(sizes, options, **decoding)
    if arms[0].samples and any(one.protocol == "score" for one in variants):
        raise UsageError(
            "score gives exact probabilities, so there is nothing to sample. Leave --protocol out."
        )
    if options.repeats > 1 and not (
        options.temperature or all(kind_of(one.model[0]).hides for one in variants)
    ):
        raise UsageError(
            "A local model repeats its greedy reply. Give --repeats a --temperature, such as 0.7."
        )
    if any(one.protocol == "score" for one in variants) and all(arm.free for arm in arms):
        raise UsageError(f"In {arms[0].experiment} the model writes whole solutions. Leave --protocol out.")
    return RunPlan(label, from_file, options, variants, arms)
