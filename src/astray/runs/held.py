"""What an existing `--out` folder holds, and how it supplies each setting that a command leaves out.

A folder may be someone else's, so it never decides which plugin runs or which key is sent.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from astray.backends.registry import address_of, kind_of
from astray.errors import UsageError
from astray.experiments.arms import arms_of
from astray.experiments.base import Arm, Data, Twins
from astray.models.remote.endpoint import check_url, shown
from astray.options.run import DECODING, PROTOCOLS, ProblemOptions, RunOptions
from astray.runs.folder import holds
from astray.runs.manifest import MANIFEST, Manifest, load_manifest
from astray.runs.outdated import require_plugins, stored_arm
from astray.runs.planning import DECIDING, folder_name
from astray.runs.problems import ProblemFile
from astray.runs.studies import ModelRecord, load_study, require_runs_inside, runs_in
from astray.task.heuristics import BASE, cue_of, cues_in


class Held(NamedTuple):
    folder: Path
    is_study: bool
    arms: list[Arm]
    """The arms as a command names them, so those of a search have only their first round."""
    models: dict[str, ModelRecord | None]
    """Each model by the name of its run folder. It is None where a study of format 1 or 2 has not begun a model."""
    begun: dict[Path, Manifest]
    caps: list[str]
    """The values of `--max-cost` that its models were last given."""

    @property
    def is_search(self) -> bool:
        return any(arm.design.adaptive for arm in self.arms)


def held_in(folder: Path) -> Held | None:
    """Return None if the folder holds no run or study that astray asked."""
    if study := load_study(folder):
        require_runs_inside(folder, study)
    begun = {run: load_manifest(run) for run in runs_in(folder) if (run / MANIFEST).is_file()}
    if not (study or begun) or any(manifest.harness for manifest in begun.values()):
        return None
    asked = {run.name: _record_of(manifest) for run, manifest in begun.items()}
    planned = study.models if study else {}
    models = {name: asked.get(name) or planned.get(name) for name in (study.runs if study else asked)}
    caps = [cap for record in (asked | planned).values() if (cap := record.option("max_cost"))]
    choices = [manifest.settings.arms for manifest in begun.values()]
    if study:
        choices.append(study.arms)
    return Held(folder, study is not None, _largest(choices), models, begun, caps)


def _record_of(manifest: Manifest) -> ModelRecord:
    """A remote run that has begun keeps its protocol without being told to."""
    model = manifest.settings.model
    protocol = "auto" if kind_of(model).remote else manifest.settings.protocol
    return ModelRecord(model=model, label=manifest.label, protocol=protocol, options=manifest.options)


def _largest(choices: list[list[Arm]]) -> list[Arm]:
    """The runs of a study differ if it was stopped while it grew."""
    named = [list(map(as_named, arms)) for arms in choices]
    return next((arms for arms in named if all(holds(arms, other) for other in named)), named[0])


def as_named(arm: Arm) -> Arm:
    """Return the arm as its experiment would start it. Refuses a combination of factors that cannot work."""
    start = arm.model_copy(update={"blocks": (), "stopping": arm.stopping._replace(window=None)})
    return arm.design.arms(start)[0]


_SAME_IN_ALL_ARMS = ("seed", *DECODING, "stopping")


def shared_options(held: Held) -> dict[str, Any]:
    """Return the folder's options that all its arms and models share, as the keywords of a command."""
    arm = held.arms[0]
    options = {name: value for name in ("seed", *DECODING) if (value := getattr(arm, name)) is not None}
    if held.is_search:
        return options | {"precision": arm.stopping.precision, "max_distance": arm.stopping.farthest}
    if shard := next((manifest.shard for manifest in held.begun.values()), None):
        options["shard"] = str(shard)
    return options


def arms_in(
    held: Held, sizes: Mapping[str, int | None], options: RunOptions, given: Collection[str]
) -> list[Arm]:
    """`given` names the options of the command itself, and `options` has the folder's shared ones too."""
    require_plugins(held.arms)
    if "data" not in given and any(arm.data and not arm.data.is_gsm8k for arm in held.arms):
        return _without_the_file(held, sizes, options, given)
    decoding = {name: getattr(options, name) for name in DECODING}
    named = arms_of(sizes, options.replace(**_cues_or_sides(held, sizes, given)), **decoding)
    arms = list(dict.fromkeys(arm for one in named for arm in _completed(one, held.arms, given)))
    if set(arms) == set(held.arms):
        arms.sort(key=held.arms.index)
    return arms


def _cues_or_sides(held: Held, sizes: Collection[str], given: Collection[str]) -> dict[str, Any]:
    """A sweep's conditions are its cues on their sides, and a command may give only one of the two."""
    sweeps = [
        arm
        for arm in held.arms
        if arm.design.measures_horizon and not held.is_search and arm.experiment in sizes
    ]
    if not sweeps or ("conditions" in given) == ("cue_on" in given):
        return {}
    conditions = sweeps[0].conditions
    if "cue_on" in given:
        return {"conditions": (BASE, *cues_in(conditions))}
    if cues_in(conditions) and all(name == cue_of(name) for name in conditions):
        return {"cue_on": ("wrong",)}
    return {}


def _completed(named: Arm, held: Iterable[Arm], given: Collection[str]) -> list[Arm]:
    """Return the named arm under each of the folder's values of what the command leaves out."""
    own = _fields_given(named, given)
    arms = []
    for arm in held:
        if arm.experiment == named.experiment:
            fields = {name: value for name, value in arm if name not in own}
            fields |= {name: value for name, value in named if name in own}
            if named.data and fields["conditions"] != named.conditions:
                fields["data"] = _only(named.data, fields["conditions"])
            arms.append(as_named(Arm(**fields)))
    return arms or [named]


def _fields_given(arm: Arm, given: Collection[str]) -> set[str]:
    """Return the fields of the arm that the command decides. Most have the name of their option."""
    factors = arm.design.Factors
    fields = {
        *_SAME_IN_ALL_ARMS,
        "data",
        *(name for name in ("n", "distances", *factors.offered()) if name in given),
    }
    if "shots" in fields:
        fields.add("shots_text")
    if "conditions" in given or ("cue_on" in given and arm.design.measures_horizon):
        # A factor that no user gives follows from the conditions.
        fields |= {"conditions", *(factors.declared().keys() - factors.offered().keys())}
    return fields


def _only(data: Data, conditions: Collection[str]) -> Data:
    """Return a file's problems with just these of their twins."""
    problems: list[Twins] = [
        [twin for twin in data.twins(index) if twin.condition in conditions]  # type: ignore[misc]
        for index in range(data.size)
    ]
    return Data.of(data.name, data.sha256, problems, data.left_out)


def _without_the_file(
    held: Held, sizes: Collection[str], options: RunOptions, given: Collection[str]
) -> list[Arm]:
    """A folder does not know where its `--data` file is, but holds the problems that were taken from it."""
    changes = [
        name for name in (*ProblemOptions.declared(), *DECODING) if name in given and name != "plugins"
    ]
    if not (changes or options.factors) and set(sizes) == {arm.experiment for arm in held.arms}:
        for run, manifest in held.begun.items():
            if manifest.settings.arms == held.arms and (problems := ProblemFile(run, manifest)).is_intact:
                return [
                    stored_arm(problems, manifest, place) if arm.data else arm
                    for place, arm in enumerate(held.arms)
                ]
    name = next(arm.data.name for arm in held.arms if arm.data)
    raise UsageError(f"The problems of {held.folder} came from {name}. Give that file again with --data.")


_TAKEN = ("reasoning_effort", "dtype", "prompt_format", "base_url", "price", "service_tier", "extra_body")


def specs_in(held: Held) -> list[str]:
    """List the models of a command that names none."""
    if unknown := [name for name, record in held.models.items() if record is None]:
        raise UsageError(
            f"{held.folder} does not say which model {unknown[0]} is, since that run has not begun. "
            "Give the study's file, or each --model, again."
        )
    return list(dict.fromkeys(record.model for record in held.models.values() if record))


def cap_in(held: Held) -> dict[str, float]:
    """Return the folder's `max_cost`, if it has one. Where a study's models disagree, it is the lowest."""
    caps = [RunOptions.declared()["max_cost"].value_of("max_cost", cap) for cap in held.caps]
    return {"max_cost": min(caps)} if caps else {}


def variants_in(held: Held, variants: Sequence[RunOptions], *, names_models: bool) -> list[RunOptions]:
    """Return each variant as the runs of the folder that it stands for, or as a new run beside them."""
    records = {name: record for name, record in held.models.items() if record}
    named = set(map(folder_name, variants)) if names_models else set()
    completed: dict[str, RunOptions] = {}
    for variant in variants:
        same = {name: record for name, record in records.items() if record.model == variant.model[0]}
        if variant.entry.held is not None or not same:
            runs = [variant]
        elif not held.is_study:
            runs = [_as_run(variant, record) for record in same.values()]
        elif names_models and (name := folder_name(variant)) in same:
            runs = [_as_run(variant, same[name], name)]
        else:
            runs = [
                _as_run(variant, record, name)
                for name, record in same.items()
                if name not in named and _stands_for(variant, record)
            ] or [_beside(variant, list(same.values()), held)]
        for run in runs:
            completed.setdefault(folder_name(run), run)
    if names_models:
        return list(completed.values())
    return [_with_key_as_before(held, run) for run in completed.values()]


def _options_of(record: ModelRecord) -> dict[str, Any]:
    declared = RunOptions.declared()
    options = {
        name: declared[name].value_of(name, value) for name in _TAKEN if (value := record.option(name))
    }
    if "base_url" in options:
        check_url(options["base_url"])
    if record.protocol in PROTOCOLS:
        options["protocol"] = record.protocol
    return {
        name: value
        for name, value in options.items()
        if name == "protocol" or name in kind_of(record.model).takes
    }


def _stands_for(variant: RunOptions, record: ModelRecord) -> bool:
    """Whether the run has the variant's effort, and all that the variant's table sets."""
    options, own = _options_of(record), variant.entry.own
    if (variant.effort or "reasoning_effort" in own) and variant.reasoning_effort != options.get(
        "reasoning_effort", ()
    ):
        return False
    return all(
        options.get(name) == (shown(own[name]) if name == "base_url" else own[name])
        for name in DECIDING
        if own.get(name, "auto") != "auto"
    )


def _as_run(variant: RunOptions, record: ModelRecord, folder: str = "") -> RunOptions:
    entry = variant.entry._replace(label=variant.entry.label or record.label, folder=folder)
    options = _options_of(record)
    has_moved = variant.base_url and shown(variant.base_url) != options.get("base_url")
    if has_moved and not address_of(record.model, variant).is_private:
        options.pop("price", None)  # It was the price on the former host.
    return _filled(variant, options).replace(entry=entry)


def _beside(variant: RunOptions, others: Sequence[ModelRecord], held: Held) -> RunOptions:
    """A further run of a model that the study has, as with another effort, is asked at the same address."""
    addresses = {record.option("base_url") for record in others}
    if len(addresses) > 1 and not variant.base_url:
        raise UsageError(
            f"{held.folder} has {variant.model[0]} at several addresses. Give one with --base-url."
        )
    options = _options_of(others[0])
    if variant.base_url and shown(variant.base_url) != options.get("base_url"):
        return variant
    return _filled(variant, {name: options[name] for name in ("base_url", "price") if name in options})


def _filled(variant: RunOptions, options: Mapping[str, Any]) -> RunOptions:
    return variant.replace(**{name: value for name, value in options.items() if name not in vars(variant)})


def _with_key_as_before(held: Held, run: RunOptions) -> RunOptions:
    """The command must name the folder's key variable again. It then serves only the runs that had it."""
    records = [record for record in held.models.values() if record]
    hosts = {
        variable: record.option("base_url") or "its provider"
        for record in records
        if (variable := record.option("key_variable"))
    }
    if len(hosts) > 1:
        raise UsageError(
            f"{held.folder} was asked with the keys in {' and '.join(hosts)}, and a folder does not decide which "
            "key is sent. Give the study's file, or its models' tables, again."
        )
    if hosts and not run.key_variable:
        [(variable, host)] = hosts.items()
        raise UsageError(
            f"{held.folder} was asked with the key in {variable}, at {host}, and a folder does not decide which key "
            f"is sent. To send it there, give --key-variable {variable} again, or the study's file."
        )
    own = held.models.get(run.entry.folder)
    if run.key_variable in hosts and own and not own.option("key_variable"):
        return run.replace(key_variable=None)
    return run
