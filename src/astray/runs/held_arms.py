"""The problems of a command on an existing folder: each setting that it leaves out is the folder's."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from astray.config.run import DECODING, ProblemOptions, RunOptions
from astray.errors import UsageError
from astray.experiments.arms import arms_of
from astray.experiments.base import Arm
from astray.experiments.gsm8k_source import GSM8K_SHA256
from astray.experiments.twins import Data, Twins
from astray.runs.held import Held, as_named
from astray.runs.outdated import require_plugins, stored_arm
from astray.runs.problems import ProblemFile
from astray.task.heuristics import BASE, cue_of, cues_in

_SAME_IN_ALL_ARMS = ("seed", *DECODING, "stopping")


def shared_options(held: Held) -> dict[str, Any]:
    """Return the folder's options that all its arms and models share, as the keywords of a command."""
    arm = held.arms[0]
    options = {name: getattr(arm, name) for name in ("seed", *DECODING)}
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
    if "data" not in given and any(arm.data and arm.data.sha256 != GSM8K_SHA256 for arm in held.arms):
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
