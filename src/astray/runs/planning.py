"""Checking all that `run` was given, before any model is opened."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from astray.backends.registry import kind_of
from astray.config.models import entries_of
from astray.config.options import flag, path
from astray.config.run import (
    DECODING,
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
from astray.runs.default_model import require_default_fits
from astray.runs.key_and_price import require_one_host_for_the_key, with_listed_prices_kept
from astray.runs.variants import variants_of

if TYPE_CHECKING:
    from astray.runs.held import Held

log = logging.getLogger(__name__)


class RunPlan(NamedTuple):
    label: str
    """The start of the default folder's name."""
    from_file: bool
    """Whether it is a study however few its models: that of a study file, or of an existing study's folder."""
    options: RunOptions
    variants: list[RunOptions]
    """The options of each run folder: one for each model and, for one that takes it, each reasoning effort."""
    arms: list[Arm]


class _Command(NamedTuple):
    """All that the user gave, in keywords or in a study file."""

    given: dict[str, Any]
    """The options, without the models."""
    models: list[ModelEntry]
    file: Path | None
    held: "Held | None"
    """What its `--out` folder holds already."""


def plan_run(experiment: str | Path | None, keywords: Mapping[str, Any]) -> RunPlan:
    given = {name: value for name, value in keywords.items() if value is not None}
    held = _held_by(given.get("out"))
    if held and held.is_search and not experiment:
        return plan_measurement(keywords)
    file = Path(experiment) if experiment and _is_study(experiment) else None
    study = read_study(file, FACTORS) if file else {}
    sizes: Mapping[str, int | None]
    if file:
        sizes = dict.fromkeys(study.pop("experiments"))
    elif experiment:
        sizes = {str(experiment): None}
    elif held:
        sizes = dict.fromkeys(arm.experiment for arm in held.arms)
    else:
        sizes = {} if "data" in given else QUICK_STUDY
    label = Path(experiment).stem if experiment else "data" if "data" in given else "quick"
    return _plan(label, sizes, _combined(given, study, file, held), RunOptions, FACTORS)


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
    command = _combined(given, study, file, _held_by(given.get("out")))
    return _plan(label, {MeasureExperiment.name: None}, command, MeasureOptions, factors)


def _held_by(out: object) -> "Held | None":
    if out is None or not (folder := path("--out", out)):
        return None
    try:
        if not (folder.is_dir() and any(folder.iterdir())):
            return None
        from astray.runs.held import held_in

        return held_in(folder)
    except OSError as error:
        raise UsageError(f"Cannot use the folder {folder}: {error.strerror}. Choose another --out.") from None


def _is_study(given: object) -> bool:
    return isinstance(given, str | Path) and Path(given).suffix.lower() == ".toml"


def _combined(
    keywords: dict[str, Any], study: dict[str, Any], file: Path | None, held: "Held | None"
) -> _Command:
    """Keywords override a study's top-level keys, except that the plugins of both load. A table overrides both."""
    given, origin = study | keywords, str(file) if file and "model" not in keywords else ""
    tokenizer = given.pop("tokenizer", None)
    models = entries_of(given.pop("model"), tokenizer, origin) if "model" in given else []
    if tokenizer is not None and not models:
        raise UsageError("tokenizer= is for a loaded transformers model. Give that as model=.")
    if file:
        plugins = RunOptions.declared()["plugins"]
        given["plugins"] = [
            plugin
            for one in (study, keywords)
            for plugin in plugins.value_of("plugins", one.get("plugins", ()))
        ]
    for model in models if origin else ():
        for name in model.own.keys() & keywords.keys():
            log.warning("%s does not apply to %s, which has its own.", flag(name), model.table)
    return _Command(given, models, file, held)


def _plan(
    label: str,
    sizes: Mapping[str, int | None],
    command: _Command,
    kind: type[RunOptions],
    factors: Collection[str],
) -> RunPlan:
    specs = {"model": [one.spec for one in command.models]} if command.models else {}
    options = kind.parse(command.given | specs, factors)
    held = command.held
    if held and held.is_search == isinstance(options, MeasureOptions):
        options, variants, arms = _on_folder(held, sizes, command, options)
    else:
        variants, arms = _anew(sizes, command.models, options)
    require_one_host_for_the_key(variants)
    variants = with_listed_prices_kept(variants, options)
    _check_requirements(options, variants, arms)
    return RunPlan(label, bool(command.file or (held and held.is_study)), options, variants, arms)


def _anew(
    sizes: Mapping[str, int | None], models: list[ModelEntry], options: RunOptions
) -> tuple[list[RunOptions], list[Arm]]:
    variants = variants_of(models, options) if models else []
    arms = arms_of(sizes, options, **{name: getattr(options, name) for name in DECODING})
    if not models:
        require_default_fits(options, arms)
        variants = variants_of(entries_of(options.model), options)
    _check_protocols(options, variants, arms)
    return variants, arms


def _on_folder(
    held: "Held", sizes: Mapping[str, int | None], command: _Command, options: RunOptions
) -> tuple[RunOptions, list[RunOptions], list[Arm]]:
    """Whatever the command leaves out is taken from its folder, so that a change of defaults changes no run."""
    from astray.runs.held_arms import arms_in, shared_options
    from astray.runs.held_models import cap_in, specs_in, variants_in

    models = command.models or entries_of(specs_in(held))
    shared = type(options).parse(shared_options(held) | {"model": [one.spec for one in models]})
    options = options.replace(
        **{name: value for name, value in vars(shared).items() if name not in vars(options)}
    )
    if "max_cost" not in vars(options) and any(kind_of(one.spec).remote for one in models):
        options = options.replace(**cap_in(held))
    variants, arms = variants_of(models, options), arms_in(held, sizes, options, command.given)
    _check_protocols(options, variants, arms)
    return options, variants_in(held, variants, names_models=bool(command.models)), arms


def _check_protocols(options: RunOptions, variants: list[RunOptions], arms: list[Arm]) -> None:
    from astray.runs.protocols import protocols_to_try

    for variant in variants:
        protocols_to_try(variant, arms)
    if options.repeats > 1 and not (
        options.temperature or all(kind_of(one.model[0]).hides for one in variants)
    ):
        raise UsageError(
            "A local model repeats its greedy reply. Give --repeats a --temperature, such as 0.7."
        )


def _check_requirements(options: RunOptions, variants: list[RunOptions], arms: list[Arm]) -> None:
    """Refuse a pilot that would measure nothing, and a requirement that could never be met."""
    if options.shard and (options.pilot or options.require_horizon):
        raise UsageError("--pilot and --require-horizon are for a whole run. Leave --shard out.")
    if options.pilot and not any(kind_of(one.model[0]).remote for one in variants):
        raise UsageError("--pilot is for hosted models and servers, such as openai:NAME. Use --dry-run.")
    if not (wanted := options.require_horizon):
        return
    farthest = [
        arm.stopping.farthest if arm.design.adaptive else max(arm.distances, default=arm.max_distance)
        for arm in arms
        if arm.design.measures_horizon
    ]
    if not farthest:
        raise UsageError("--require-horizon needs a horizon. Use astray measure, or the experiment horizon.")
    if wanted > min(farthest):
        raise UsageError(
            f"--require-horizon {wanted:g} cannot be met, since the farthest distance asked is {min(farthest)}. "
            "Raise --max-distance or --distances."
        )
