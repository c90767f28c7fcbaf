"""A study file: several models and factors in one TOML file."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from astray.api.arguments import FACTORS
from astray.errors import UsageError, unknown
from astray.files import read_text

MOST_STUDY_BYTES = 100_000

_FACTORS = (*FACTORS, "reasoning_effort")
# For each key, the type of a value and whether it may be a list of them.
_KEYS: dict[str, tuple[type, bool]] = {
    "models": (str, True),
    "experiments": (str, True),
    "n": (int, False),
    "seed": (int, False),
    "conditions": (str, True),
    "protocol": (str, False),
    "device": (str, False),
    "dtype": (str, False),
    "prompt_format": (str, False),
    "data": (str, False),
    "max_tokens": (int, False),
    "base_url": (str, False),
    "concurrency": (int, False),
    "per_minute": (float, False),
    "retries": (int, False),
    "timeout": (float, False),
    "price": (str, False),
    "max_cost": (float, False),
    "plugins": (str, True),
    "factors": (dict, False),
}


def read_study(path: Path) -> dict[str, Any]:
    """The study's settings, with factors beside the rest. Its files are found from the study's own folder."""
    try:
        study = tomllib.loads(read_text(path, "study file", MOST_STUDY_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    _check_keys(path, study, _KEYS, elsewhere=_FACTORS, place="under [factors]")
    for key, value in study.items():
        kind, many = _KEYS[key]
        values = value if many and isinstance(value, list) else [value]
        if not values or any(type(one) not in (kind, int if kind is float else kind) for one in values):
            wanted = {str: "text in quotes", int: "a whole number", float: "a number", dict: "a table"}[kind]
            raise UsageError(f"In {path}, {key} must be {wanted}{', or a list of such' * many}.")
        if many and key != "conditions":
            study[key] = values
    factors = study.pop("factors", {})
    _check_keys(path, factors, _FACTORS, elsewhere=_KEYS, place="above [factors]")
    if "models" not in study:
        raise UsageError(f'{path} names no models. Add a line such as: models = ["sim:horizon=2"]')

    study["plugins"] = [path.parent / name for name in study.get("plugins", [])]
    if "data" in study:
        study["data"] = path.parent / study["data"]
    if "shots" in factors:
        shots = factors["shots"] if isinstance(factors["shots"], list) else [factors["shots"]]
        factors["shots"] = [one if one in ("generated", "none") else path.parent / str(one) for one in shots]
    return {"experiments": ["horizon"], **study, **factors}


def _check_keys(
    path: Path, table: Collection[str], known: Collection[str], *, elsewhere: Collection[str], place: str
) -> None:
    for key in table:
        if key not in known and key in elsewhere:
            raise UsageError(f"In {path}, {key} belongs {place}. Move it there.")
        if key not in known:
            raise UsageError(f"In {path}: {unknown('key', key, [*known, *elsewhere])}")
