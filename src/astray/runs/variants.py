"""From the models that a user gave to the options of each run folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from astray.backends.patterns import is_pattern, models_in
from astray.backends.registry import kind_of
from astray.config.models import OWN_OPTIONS, errors_naming
from astray.config.options import flag
from astray.config.run import LocalOptions, ModelEntry, RunOptions, WorkerOptions
from astray.config.service import ServiceOptions
from astray.errors import UsageError
from astray.files import default_folder
from astray.models.remote.secrets import check_url, shown

DECIDING = ("base_url", "protocol", "dtype", "prompt_format")
"""The options of a table that make it another run of the same spec."""
_TAKERS = {
    **dict.fromkeys(ServiceOptions.declared(), "hosted models and servers, such as openai:NAME"),
    **dict.fromkeys(LocalOptions.declared(), "hf: models"),
    "reasoning_effort": "hf: models, hosted models and servers",
}


def variants_of(models: Sequence[ModelEntry], options: RunOptions) -> list[RunOptions]:
    """Return a variant for each model and each effort that it takes. A model that is given twice counts once."""
    variants: dict[str, RunOptions] = {}
    for model in models:
        with errors_naming(model.table):
            for variant in _crossed(model, options):
                if (first := variants.setdefault(folder_name(variant), variant)).label != variant.label:
                    raise UsageError(f"{first.label} and {variant.label} are the same model. Keep one.")
                if vars(first) | {"entry": None} != vars(variant) | {"entry": None}:
                    raise UsageError(f"{variant.label} is given twice, with other options. Keep one.")
    _check_shared(models, options)
    _check_labels(list(variants.values()))
    return list(variants.values())


def folder_name(variant: RunOptions, mark: str = "") -> str:
    """Name its run in a study. The label is no part of it, so a new label asks nothing again."""
    if variant.entry.folder:
        return variant.entry.folder
    name = "-".join([*variant.model, *variant.reasoning_effort])
    own = {key: variant.entry.own[key] for key in DECIDING if variant.entry.own.get(key, "auto") != "auto"}
    words = [f" {key}={shown(value) if key == 'base_url' else value}" for key, value in own.items()]
    return default_folder(Path(name).name, name + "".join(words) + mark).name


def _takes(model: ModelEntry, option: str) -> bool:
    return option not in _TAKERS or option in kind_of(model.spec).takes


def _misplaced(option: str, name: str, models: Sequence[ModelEntry]) -> UsageError:
    if option in ("device", "dtype") and any(isinstance(one.held, tuple) for one in models):
        return UsageError(
            f"{name} is for hf: models, and a loaded model is used as it is. "
            "Leave it out, and move or convert the model yourself."
        )
    return UsageError(f"{name} is for {_TAKERS[option]}. Leave it out.")


def _crossed(model: ModelEntry, options: RunOptions) -> Iterator[RunOptions]:
    kind_of(model.spec)  # This refuses an unknown kind before any other fault.
    for name in model.own:
        if not _takes(model, name):
            raise _misplaced(name, name, [model])
    if "base_url" in model.own:
        check_url(model.own["base_url"])
    if model.label and is_pattern(model.spec):
        raise UsageError(
            f"The label {model.label} would name every checkpoint of {model.spec}. "
            "Leave it out: each is named by its folder and step."
        )
    own = options.replace(**model.own)
    for name in OWN_OPTIONS:
        if not _takes(model, name):
            vars(own).pop(name, None)
    efforts: list[tuple[str, ...]] = [(one,) for one in dict.fromkeys(own.reasoning_effort)]
    model = model._replace(has_several_efforts=len(efforts) > 1)
    for spec in models_in(model.spec):
        for effort in efforts or [()]:
            yield own.replace(model=(spec,), reasoning_effort=effort, entry=model._replace(spec=spec))


def _check_shared(models: Sequence[ModelEntry], options: RunOptions) -> None:
    """Refuse an option for all models that is of use to none."""
    simulated = any(one.spec.startswith("sim:") for one in models)
    for name in vars(options):
        passed = (name == "timeout" and options.cluster) or (simulated and name in LocalOptions.declared())
        if not passed and not any(_takes(one, name) for one in models):
            raise _misplaced(name, flag(name), models)
    held = [one for one in models if one.held is not None]
    spreading = list(options.given(WorkerOptions))
    if options.shard:
        spreading.append("shard")
    for name in spreading:
        if held:
            raise UsageError(
                f"{name} needs models that another process can open, and {held[0].label or held[0].spec} "
                "lives in this one. Leave it out, or save the model and give hf:FOLDER."
            )
        if name != "shard" and all(kind_of(one.spec).remote for one in models):
            raise UsageError(
                f"{flag(name)} is for hf: and sim: models. "
                "To ask a hosted model or a server faster, raise --concurrency."
            )


def _check_labels(variants: Sequence[RunOptions]) -> None:
    seen: dict[str, RunOptions] = {}
    for variant in variants:
        first = seen.setdefault(variant.label, variant)
        names = {folder_name(one.replace(reasoning_effort=())) for one in (first, variant)}
        if len(names) > 1 and (first.entry.label or variant.entry.label):
            with errors_naming(variant.entry.table):
                raise UsageError(f"Two models have the label {variant.label}. Give each its own.")
