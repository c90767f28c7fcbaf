"""What `--model`, `model=` and a study's `models` may hold: specs, labels, tables and Python objects."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from astray.config.options import text
from astray.config.run import LocalOptions, ModelEntry, RunOptions
from astray.config.service import ServiceOptions
from astray.errors import AstrayError, UsageError, unknown

FUNCTION, LOADED = "function", "loaded"
"""These kinds stand in the spec of a Python object. Such a spec names the object, and cannot open it."""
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
    is_one_model = isinstance(given, str | Mapping) or callable(given) or _pair(given)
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


def refuse_keys(names: Iterable[object]) -> None:
    """Refuse any name in a table that looks as if it held an API key."""
    for name in names:
        if re.fullmatch(r"(\w+[_-])?(api)?(key|token)", str(name), re.IGNORECASE):
            raise UsageError(
                f"{name} would hold a key, which must not be written here. "
                "Put the key in an environment variable, and give that variable's name as key_variable."
            )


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
