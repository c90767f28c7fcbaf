"""This module reads which models a user wants asked, from `--model`, `model=` or a study file.

A model is a spec, a Python object, or a table with one of these and its own options. A study file is a TOML
file with several models, and the options and factors that they share.
"""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from astray.errors import AstrayError, UsageError, unknown
from astray.files import read_text
from astray.models.agent import AGENTS, Agent
from astray.options.declaring import Amount, Option, Whole, text
from astray.options.extra_body import refuse_keys
from astray.options.run import LocalOptions, ModelEntry, RunOptions, ServiceOptions

FUNCTION, LOADED = "function", "loaded"
"""These kinds stand in the spec of a Python object. Such a spec names the object, and cannot open it."""
AGENT = "agent"
"""This kind stands for an `Agent`. Its spec opens one that a plugin defines."""
OWN_OPTIONS = (
    "protocol",
    "reasoning_effort",
    *LocalOptions.declared(),
    *(name for name in ServiceOptions.declared() if name != "max_cost"),
)
"""A model's table may set these options for that model alone."""
_LONGEST_LABEL = 100
_LABELLED = re.compile(r'(?:"(?P<quoted>.*[:="].*)"|(?P<plain>[^:=]*))=(?P<spec>.*)')


def entries_of(given: object, tokenizer: object = None, origin: str = "") -> list[ModelEntry]:
    """Return an entry for each model that was given.

    `tokenizer` serves each loaded model that comes without one. `origin` is the study file, if there is one.
    """
    is_one_model = isinstance(given, str | Mapping | Agent) or callable(given) or _pair(given)
    if isinstance(given, Iterable) and not is_one_model:
        values = list(given)
    elif given == "":
        values = []
    else:
        values = [given]
    if not values:
        raise UsageError("--model is empty. Give at least one value, or leave it out.")
    entries: list[ModelEntry] = []
    for place, value in enumerate(values, 1):
        if isinstance(value, Mapping):
            entry = _table(value, tokenizer, table_name(value, place, origin))
        else:
            entry = _entry(value, tokenizer)
        entries.append(_told_apart(entry, entries))
    if tokenizer is not None and not any(isinstance(one.held, tuple) for one in entries):
        raise UsageError("tokenizer= is for a loaded transformers model. Leave it out.")
    return entries


def is_object(spec: str) -> bool:
    return spec.partition(":")[0] in (FUNCTION, LOADED)


def is_agent(spec: str) -> bool:
    return spec.partition(":")[0] == AGENT


def agents_of_plugins() -> list[ModelEntry]:
    return [ModelEntry(f"{AGENT}:{name}") for name in AGENTS]


def labelled(spec: str, label: str) -> str:
    """Write a model as `--model` takes it. A label that holds `:` or `=` stands in double quotes."""
    if not label:
        return spec
    return f'"{label}"={spec}' if re.search('[:="]', label) else f"{label}={spec}"


def table_name(table: Mapping[str, Any], place: int, origin: str) -> str:
    """Return what an error calls a model's table."""
    names = (table.get(key) for key in ("label", "model"))
    name = next((one for one in names if one and isinstance(one, str) and "://" not in one), "")
    words = f"model {place}"
    if name:
        words += f" ({name[:_LONGEST_LABEL]})"
    if origin:
        words += f" of {origin}"
    return words


@contextmanager
def errors_naming(table: str) -> Iterator[None]:
    """Make the errors raised in this block name the table or file at fault."""
    try:
        yield
    except AstrayError as error:
        if table:
            error.args = (f"In {table}: {error}",)
        raise


def _table(table: Mapping[str, Any], tokenizer: object, name: str) -> ModelEntry:
    given, declared = {key: value for key, value in table.items() if value is not None}, RunOptions.declared()
    with errors_naming(name):
        refuse_keys(given)
        for key in given:
            if key not in (known := ("model", "label", "tokenizer", *OWN_OPTIONS)):
                if key in declared:
                    raise UsageError(f"{key} is the same for all models. Move it out of the table.")
                raise unknown("key", str(key), known)
        if "model" not in given:
            raise UsageError('model is missing. Add it, as in model = "openai:NAME".')
        entry = _entry(given["model"], given.get("tokenizer", tokenizer))
        if "tokenizer" in given and not isinstance(entry.held, tuple):
            raise UsageError("tokenizer is for a loaded transformers model. Leave it out.")
        if entry.label and "label" in given:
            raise UsageError("It has a label, and another before the = of its model. Keep one.")
        own = {
            key: () if (key, value) == ("reasoning_effort", []) else declared[key].value_of(key, value)
            for key, value in given.items()
            if key in OWN_OPTIONS
        }
        label = _label(given["label"]) if "label" in given else entry.label
    return entry._replace(label=label, own=own, table=name)


def _entry(value: Any, tokenizer: object) -> ModelEntry:
    if _has_weights(value) and tokenizer is not None:
        if not _is_tokenizer(tokenizer):
            raise UsageError(f"tokenizer must be a transformers tokenizer, not a {type(tokenizer).__name__}.")
        value = value, tokenizer
    if pair := _pair(value):
        name = getattr(pair[0], "name_or_path", "") or type(pair[0]).__name__
        return ModelEntry(f"{LOADED}:{name}", held=pair)
    if _has_weights(value) or _is_tokenizer(value):
        raise UsageError("A loaded model needs its tokenizer beside it. Give model=(model, tokenizer).")
    if isinstance(value, Agent):
        return ModelEntry(f"{AGENT}:{value.name}", held=value)
    if callable(value):
        inner = getattr(value, "func", value)  # A `functools.partial` has the name of its function.
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        return ModelEntry(f"{FUNCTION}:{name}", held=value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise UsageError("A model is a spec, a function or (model, tokenizer). Give each its own table.")
    label, spec = "", text("--model", value)
    if found := _LABELLED.fullmatch(spec):
        label = _label(found["quoted"] or found["plain"])
        spec = found["spec"].strip()
    if is_object(spec):
        raise UsageError(
            f"{spec} is only a report's name for a Python object. Give model= the object itself."
        )
    return ModelEntry(spec, label)


def _label(given: object) -> str:
    if not 0 < len(label := text("A label", given).strip()) <= _LONGEST_LABEL:
        raise UsageError(f"A label has 1 to {_LONGEST_LABEL} characters, as in small=hf:ID.")
    return label


def _told_apart(entry: ModelEntry, earlier: list[ModelEntry]) -> ModelEntry:
    """Number the entry if an earlier object has its name, as happens with lambdas."""
    taken = {one.spec for one in earlier if entry.held is not None and one.held != entry.held}
    spec, number = entry.spec, 1
    while spec in taken:
        number += 1
        spec = f"{entry.spec}-{number}"
    return entry._replace(spec=spec)


def _has_weights(value: object) -> bool:
    return hasattr(value, "parameters") and hasattr(value, "state_dict")


def _is_tokenizer(value: object) -> bool:
    return hasattr(value, "convert_ids_to_tokens")


def _pair(value: object) -> tuple[Any, Any] | None:
    """Return a loaded model and its tokenizer, if the value is these two in either order."""
    if isinstance(value, tuple | list) and len(value) == 2:
        for model, tokenizer in (value, value[::-1]):
            if _has_weights(model) and _is_tokenizer(tokenizer):
                return model, tokenizer
    return None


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
    if (key, type(value)) in (("price", list), ("extra_body", dict)):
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
    if first == "TEXT" and isinstance(value, list):
        return [_located(one, option, folder) for one in value]
    if first == "TEXT" and str(value).startswith("@"):
        return f"@{folder / value[1:]}"
    if first != "FILE" or value in words:
        return value
    if isinstance(value, list):
        return [_located(one, option, folder) for one in value]
    return folder / str(value)
