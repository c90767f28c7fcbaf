"""From all that a command was given to a checked plan, before any model is opened.

A plan has the arms to ask, and a variant of the options for each model and effort. Each variant becomes one run.
"""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from astray.backends.registry import address_of, is_pattern, kind_of, models_in, price_of
from astray.errors import UsageError
from astray.experiments.arms import QUICK_STUDY, arms_of
from astray.experiments.base import FACTORS, Arm, Twin
from astray.experiments.measure import MeasureExperiment
from astray.files import default_folder
from astray.models.hf.checkpoints import MOST_PREMISES
from astray.models.remote.budget import Price, given_price, is_paid
from astray.models.remote.client import Usage
from astray.models.remote.endpoint import check_url, shown
from astray.options.declaring import flag, path
from astray.options.models import (
    OWN_OPTIONS,
    agents_of_plugins,
    entries_of,
    errors_naming,
    is_agent,
    read_study,
)
from astray.options.run import (
    DECODING,
    LocalOptions,
    MeasureOptions,
    ModelEntry,
    RunOptions,
    ServiceOptions,
    WorkerOptions,
)
from astray.task.domains.tools import TOOLS
from astray.task.text import NO_REMEDY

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
    if not (command.models or command.held or "like" in command.given) and options.plugins:
        command = command._replace(models=agents_of_plugins())
    if any(is_agent(one.spec) for one in command.models) and "domain" not in options.factors:
        options = options.replace(factors={**options.factors, "domain": TOOLS.name})
    held = command.held
    if isinstance(options, MeasureOptions) and options.like:
        options, variants, arms = _like(options.like, command, options)
    elif held and held.is_search == isinstance(options, MeasureOptions):
        options, variants, arms = _on_folder(held, sizes, command, options)
    else:
        variants, arms = _anew(sizes, command.models, options)
    require_one_host_for_the_key(variants)
    variants = with_listed_prices_kept(variants, options)
    _check_requirements(options, variants, arms)
    _check_agents(variants, arms)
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


def _like(
    folder: Path, command: _Command, options: RunOptions
) -> tuple[RunOptions, list[RunOptions], list[Arm]]:
    """Whatever the command leaves out is taken from the earlier run, except its cap."""
    from astray.runs.held import variants_in
    from astray.runs.like import arms_like, check_same_service, earlier_run, with_its_protocol

    if options.out and options.out.resolve() == folder.resolve():
        raise UsageError(f"--like and --out are both {folder}. Give the new run a folder of its own.")
    earlier = earlier_run(folder)
    models, options = _completed_from(earlier, command, options)
    begun = [arm for one in command.held.begun.values() for arm in one.settings.arms] if command.held else []
    arms = arms_like(earlier, options, command.given, begun)
    variants = variants_in(earlier, variants_of(models, options), names_models=bool(command.models))
    for variant in variants:
        check_same_service(earlier, variant)
    variants = [with_its_protocol(earlier, variant, arms) for variant in variants]
    _check_protocols(options, variants, arms)
    return options, variants, arms


def _completed_from(
    held: "Held", command: _Command, options: RunOptions
) -> tuple[list[ModelEntry], RunOptions]:
    """Return the command's models or else the folder's, and its options with those that all of the folder share."""
    from astray.runs.held import shared_options, specs_in

    models = command.models or entries_of(specs_in(held))
    shared = type(options).parse(shared_options(held) | {"model": [one.spec for one in models]})
    return models, options.replace(
        **{name: one for name, one in vars(shared).items() if name not in vars(options)}
    )


def _on_folder(
    held: "Held", sizes: Mapping[str, int | None], command: _Command, options: RunOptions
) -> tuple[RunOptions, list[RunOptions], list[Arm]]:
    """Whatever the command leaves out is taken from its folder, so that a change of defaults changes no run."""
    from astray.runs.held import arms_in, cap_in, variants_in

    models, options = _completed_from(held, command, options)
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
    if options.shard and (options.pilot or options.require_horizon or options.require_pull):
        raise UsageError(
            "--pilot, --require-horizon and --require-pull are for a whole run. Leave --shard out."
        )
    if options.pilot and not any(kind_of(one.model[0]).remote for one in variants):
        raise UsageError("--pilot is for hosted models and servers, such as openai:NAME. Use --dry-run.")
    if options.require_pull and not all(arm.design.measures_horizon and arm.conditions[1:] for arm in arms):
        raise UsageError(
            "--require-pull needs a pull. Use astray measure or the experiment horizon, with a cue."
        )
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


def _check_agents(variants: list[RunOptions], arms: list[Arm]) -> None:
    if not any(is_agent(one.model[0]) for one in variants):
        return
    if not all(arm.has_tools for arm in arms):
        raise UsageError(
            "An agent is measured by its calls, so it needs --domain tools. Leave out any other."
        )
    if any(arm.max_tokens for arm in arms) and all(is_agent(one.model[0]) for one in variants):
        raise UsageError(
            "astray cannot limit an agent's tokens. Leave --max-tokens out, and set it in the agent."
        )


DECIDING = ("base_url", "protocol", "dtype", "prompt_format", "extra_body")
"""The options of a table that make it another run of the same spec."""
_TAKERS = {
    **dict.fromkeys(ServiceOptions.declared(), "hosted models and servers, such as openai:NAME"),
    **dict.fromkeys(LocalOptions.declared(), "hf: models"),
    "reasoning_effort": "hf: models, hosted models and servers",
    "service_tier": "openai: and gemini: models",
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
    if option == "max_cost" and any(is_agent(one.spec) for one in models):
        return UsageError(
            f"{name} does not apply to an agent, since astray cannot see what it spends. "
            "Leave it out, and see the number of episodes with --dry-run."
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
    held = [one for one in models if one.held is not None or is_agent(one.spec)]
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


def require_one_host_for_the_key(variants: Sequence[RunOptions]) -> None:
    """Refuse a key variable that models on several hosts would take from the command, or from the top of a study."""
    sharing = [one for one in _without_their_own("key_variable", variants) if one.key_variable]
    hosts = sorted({address_of(one.model[0], one).machine for one in sharing})
    if len(hosts) > 1:
        raise UsageError(
            f"The one --key-variable would send its key to {' and to '.join(hosts)}. "
            "Use a study file, and set key_variable in the table of each model that needs it."
        )


def with_listed_prices_kept(variants: Sequence[RunOptions], options: RunOptions) -> list[RunOptions]:
    """If some model needs the price that is given for all, it does not lower the listed price of another.

    Otherwise `--price 0,0` for a free server would lift the cap from a paid model beside it.
    """
    sharing = _without_their_own("price", variants) if options.price else []
    listed = [price_of(one.model[0], one.replace(price=())) for one in sharing]
    if all(price and is_paid(price) for price in listed):
        return list(variants)
    given = given_price(*options.price)
    dearer = [one for one, price in zip(sharing, listed, strict=True) if price and _exceeds(price, given)]
    for label in dict.fromkeys(one.label for one in dearer):
        log.warning("%s keeps its listed price. To lower that, set price in its table of a study.", label)
    return [one.replace(price=()) if one in dearer else one for one in variants]


def _without_their_own(option: str, variants: Sequence[RunOptions]) -> list[RunOptions]:
    """The remote models whose table does not set the option."""
    return [one for one in variants if kind_of(one.model[0]).remote and option not in one.entry.own]


def _exceeds(price: Price, other: Price) -> bool:
    return any(price(usage) > other(usage) for usage in (Usage(input=1000), Usage(output=1000)))


def require_default_fits(options: RunOptions, arms: Sequence[Arm]) -> None:
    if reason := _why_unfit(options) or next(filter(None, map(_why_unreadable, arms)), None):
        raise UsageError(
            "Give a model, such as --model hf:Qwen/Qwen3-8B or --model openai:gpt-5.4-mini. "
            f"The default, {options.model[0]}, is a small network that {reason}."
        )


def _why_unfit(options: RunOptions) -> str | None:
    if options.protocol in ("continue", "ask") or options.temperature or options.repeats > 1:
        return "only picks the next premise, and cannot write a step"
    for name in (*ServiceOptions.declared(), "reasoning_effort", "pilot"):
        if name in vars(options) and not (name == "timeout" and options.cluster):
            return f"has no use for {flag(name)}"
    return None


def _why_unreadable(arm: Arm) -> str | None:
    if arm.free:
        return f"cannot write the whole solutions of {arm.experiment}"
    if arm.data:
        return "reads only generated problems"
    if arm.domain != "apples":
        return f"cannot read the domain {arm.domain}"
    if arm.system:
        return "takes no system prompt"
    if arm.remedy != NO_REMEDY or arm.shots not in ("generated", "none"):
        return "reads no advice and no worked examples"
    premises = max(len(twin.problem.premises) for twin in arm.twins(0) if isinstance(twin, Twin))
    if premises > MOST_PREMISES:
        return f"holds {MOST_PREMISES} premises, and these problems of {arm.experiment} have {premises}"
    return None
