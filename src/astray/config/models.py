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
"""The kinds in the spec of a Python object. Such a spec names the object, and cannot open it."""
OWN_OPTIONS = (
    "protocol",
    "reasoning_effort",
    *LocalOptions.declared(),
    *(name for name in ServiceOptions.declared() if name != "max_cost"),
)
"""What a model's table may set for that model alone."""
_LONGEST_LABEL = 100
_LABELLED = re.compile(r'"(.*[:="].*)"=(.*)|([^:=]*)=(.*)')


def entries_of(given: object, tokenizer: object = None, origin: str = "") -> list[ModelEntry]:
    """`tokenizer` serves each loaded model that comes without one. `origin` is the study file, if any."""
    several = isinstance(given, Iterable) and not (
        isinstance(given, str | Mapping) or callable(given) or _pair(given)
    )
    values = list(given) if several and isinstance(given, Iterable) else [given] * (given != "")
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
    """As `--model` takes it. A label that holds `:` or `=` stands in double quotes."""
    if not label:
        return spec
    return f'"{label}"={spec}' if re.search('[:="]', label) else f"{label}={spec}"


def table_name(table: Mapping[str, Any], place: int, origin: str) -> str:
    names = (table.get(key) for key in ("label", "model"))
    name = next((one for one in names if one and isinstance(one, str) and "://" not in one), "")
    return f"model {place}" + f" ({name[:_LONGEST_LABEL]})" * bool(name) + f" of {origin}" * bool(origin)


@contextmanager
def errors_naming(table: str) -> Iterator[None]:
    """Make errors name the table at fault."""
    try:
        yield
    except AstrayError as error:
        if table:
            error.args = (f"In {table}: {error}",)
        raise


def refuse_keys(names: Iterable[object]) -> None:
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
        inner = getattr(value, "func", value)  # That of a `functools.partial`.
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        return ModelEntry(f"{FUNCTION}:{name}", held=value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise UsageError("A model is a spec, a function or (model, tokenizer). Give each its own table.")
    found = _LABELLED.fullmatch(spec := text("--model", value))
    label, spec = (
        (_label(found[1] or found[3]), (found[2] or found[4] or "").strip()) if found else ("", spec)
    )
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
    """Two objects may have one name, as lambdas do."""
    taken = {one.spec for one in earlier if entry.held is not None and one.held != entry.held}
    specs = (entry.spec + f"-{number}" * (number > 1) for number in range(1, len(taken) + 2))
    return entry._replace(spec=next(spec for spec in specs if spec not in taken))


def _has_weights(value: object) -> bool:
    return hasattr(value, "parameters") and hasattr(value, "state_dict")


def _is_tokenizer(value: object) -> bool:
    return hasattr(value, "convert_ids_to_tokens")


def _pair(value: object) -> tuple[Any, Any] | None:
    """A loaded model and its tokenizer, given in either order."""
    if isinstance(value, tuple | list) and len(value) == 2:
        for model, tokenizer in (value, value[::-1]):
            if _has_weights(model) and _is_tokenizer(tokenizer):
                return model, tokenizer
    return None
