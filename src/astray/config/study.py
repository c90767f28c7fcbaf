"""A study file: several models and factors in one TOML file."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from astray.config.models import OWN_OPTIONS, errors_naming, refuse_keys, table_name
from astray.config.options import Amount, Option, Whole
from astray.config.run import RunOptions
from astray.errors import UsageError, unknown
from astray.files import read_text

MOST_STUDY_BYTES = 100_000
_PLACES = {"key": "above the first [[models]]", "factor": "under [factors]", None: "on the command line"}


def read_study(file: Path, more: Mapping[str, Option[Any]]) -> dict[str, Any]:
    """Read a study file as keywords of `run`, with `experiments`. Its files are found from its own folder.

    `more` declares the factors, and any keys beyond the options of `run`.
    """
    try:
        study = tomllib.loads(read_text(file, "study file", MOST_STUDY_BYTES))
        repr(study)  # Fails on a number too long to show in a message.
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    except (ValueError, RecursionError):
        raise UsageError(
            f"{file} has a number that is too long, or nesting that is too deep. Mend it."
        ) from None
    declared = {**RunOptions.declared(), **more}
    declared["models"] = declared["experiments"] = declared.pop("model")
    keys = [name for name, one in declared.items() if one.study == "key"]
    crossed = [name for name, one in declared.items() if one.study == "factor"]
    with errors_naming(str(file)):
        refuse_keys(study)
    _check_keys(
        file, study, [*keys, "reasoning_effort", "factors"], elsewhere=crossed, place="under [factors]"
    )
    if not isinstance(levels := study.pop("factors", {}), dict):
        raise UsageError(f"In {file}, factors must be a table.")
    _check_keys(file, levels, crossed, elsewhere=keys, place="above [factors]")
    if both := study.keys() & levels.keys():
        raise UsageError(f"In {file}, {min(both)} stands both above and under [factors]. Keep one.")
    for key, value in study.items():
        if key == "models":
            _check_models(file, value if isinstance(value, list) else [value], declared)
        else:
            _check_type(file, key, value, declared[key])
    if "models" not in study:
        raise UsageError(f'{file} names no models. Add a line such as: models = ["sim:horizon=2"]')
    given = {key: _located(value, declared[key], file.parent) for key, value in (study | levels).items()}
    given["model"] = given.pop("models")
    return given | {
        "experiments": declared["experiments"].value_of("experiments", given.get("experiments", "horizon"))
    }


def _check_keys(
    file: Path, table: Collection[str], known: Collection[str], *, elsewhere: Collection[str], place: str
) -> None:
    for key in table:
        if key not in known and key in elsewhere:
            raise UsageError(f"In {file}, {key} belongs {place}. Move it there.")
        if key not in known:
            raise UsageError(f"In {file}: {unknown('key', key, [*known, *elsewhere])}")


def _check_models(file: Path, models: list[Any], declared: Mapping[str, Option[Any]]) -> None:
    if not models or not all(one and isinstance(one, str | dict) for one in models):
        raise UsageError(
            f"In {file}, models must be text in quotes, or a list of such, or [[models]] tables."
        )
    for place, table in enumerate(models, 1):
        for key, value in table.items() if isinstance(table, dict) else ():
            name = table_name(table, place, str(file))
            if key in ("model", "label") and not isinstance(value, str):
                raise UsageError(f"In {name}, {key} must be text in quotes.")
            if key in OWN_OPTIONS and value != []:
                _check_type(name, key, value, declared[key])
            elif key in declared and key not in OWN_OPTIONS:
                where = _PLACES[declared[key].study]
                raise UsageError(f"In {name}, {key} is the same for all models. It belongs {where}.")


def _check_type(file: Path | str, key: str, value: object, option: Option[Any]) -> None:
    if key == "price" and isinstance(value, list):
        return
    numbers: dict[type, tuple[str, list[type]]] = {
        Whole: ("a whole number", [int]),
        Amount: ("a number", [int, float]),
    }
    wanted, types = numbers.get(type(option.parse), ("text in quotes", [str]))
    values = value if option.several and isinstance(value, list) else [value]
    if not values or "" in values or any(type(one) not in types for one in values):
        if option.several:
            wanted += ", or a list of such"
        raise UsageError(f"In {file}, {key} must be {wanted}.")


def _located(value: Any, option: Option[Any], folder: Path) -> Any:
    """Make a file's path start from the folder. A metavar such as `FILE|none` lists the words that are no files."""
    first, *words = option.metavar.split("|")
    if first != "FILE" or value in words:
        return value
    if isinstance(value, list):
        return [_located(one, option, folder) for one in value]
    return folder / str(value)
