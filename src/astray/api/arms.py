"""From a user's arguments to checked experiment settings."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from astray.errors import UsageError, unknown
from astray.experiments.catalog import EXPERIMENTS
from astray.experiments.design import HORIZON_FACTORS, Arm
from astray.files import read_text
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE, HEURISTICS
from astray.task.remedies import NO_REMEDY, REMEDIES

MOST_PROBLEMS = 1_000_000
MOST_SHOTS_BYTES = 1_000_000

Names = str | Sequence[str]
Numbers = int | str | Sequence[int]
Fields = dict[str, Any]


def arms_of(sizes: Mapping[str, int | None], given: Mapping[str, Any]) -> list[Arm]:
    """Each experiment, at its default size, under each combination of the factors that bear on it."""
    for experiment in sizes:
        _named("experiment", experiment, EXPERIMENTS)
    common: Fields = {"seed": _whole("--seed", given.get("seed", 0), 0, 2**63 - 1)}
    if "conditions" in given:
        common["conditions"] = _conditions(given["conditions"])
    levels = {name: _levels(name, given[name]) for name in FACTORS if name in given}
    if "horizon" not in sizes and (idle := [name for name in HORIZON_FACTORS if name in levels]):
        raise UsageError(f"{_flag(idle[0])} applies only to the horizon experiment. Leave it out.")

    arms = []
    for experiment, size in sizes.items():
        n = _whole("-n", given.get("n", size or EXPERIMENTS[experiment].full_size), 1, MOST_PROBLEMS)
        crossed = [
            values
            for name, values in levels.items()
            if experiment == "horizon" or name not in HORIZON_FACTORS
        ]
        for combination in itertools.product(*crossed):
            fields = {key: value for level in combination for key, value in level.items()}
            arms.append(Arm(experiment=experiment, n=n, **common, **fields))
    if any(REMEDIES[arm.remedy].searches and arm.shots != "generated" for arm in arms):
        raise UsageError(
            "The backward remedy is a kind of worked example, so it cannot go with --shots. Drop one."
        )
    return list(dict.fromkeys(arms))


def listed(option: str, given: object) -> list[Any]:
    """One value, a sequence, or words joined by commas."""
    if isinstance(given, str):
        given = [word.strip() for word in given.split(",") if word.strip()]
    values = list(given) if isinstance(given, Sequence) else [given]
    if not values:
        raise UsageError(f"{option} is empty. Give at least one value, or leave it out.")
    return values


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _whole(option: str, value: object, low: int, high: int) -> int:
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise UsageError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return value


def _named(kind: str, name: object, known: Iterable[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise unknown(kind, str(name), known)
    return name


def _conditions(given: object) -> tuple[str, ...]:
    """In a fixed order, and always with `base`, against which every cue is measured."""
    known = [BASE, *HEURISTICS]
    names = {_named("condition", name, known) for name in listed("--conditions", given)}
    return tuple(name for name in known if name == BASE or name in names)


def _shots(given: str | Path) -> Fields:
    if given in ("generated", "none"):
        return {"shots": given}
    examples = read_text(Path(given), "file of worked examples", MOST_SHOTS_BYTES).strip()
    if not examples or "\0" in examples:
        raise UsageError(f"{given} holds no UTF-8 text. Put worked examples in it, or use --shots none.")
    return {"shots": "file", "shots_text": examples}


FACTORS: dict[str, Callable[[Any], Fields]] = {
    "domain": lambda value: {"domain": _named("domain", value, DOMAINS)},
    "shots": _shots,
    "history": lambda value: {"history": _whole("--history", value, 0, 10)},
    "branches": lambda value: {"branches": _whole("--branches", value, 2, 8)},
    "max_distance": lambda value: {"max_distance": _whole("--max-distance", value, 2, 20)},
    "remedy": lambda value: {"remedy": _named("remedy", value, REMEDIES)},
}
"""For each factor, from one of its values to the fields of an arm."""


def _levels(name: str, given: object) -> list[Fields]:
    # A file's name may hold a comma.
    values = [given] if name == "shots" and isinstance(given, str) else listed(_flag(name), given)
    # A remedy is measured against its absence.
    return [FACTORS[name](value) for value in ([NO_REMEDY, *values] if name == "remedy" else values)]
