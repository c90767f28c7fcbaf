"""The models of a command on an existing folder: each option that it leaves out is the folder's.

A folder may be someone else's, so it never decides which plugin runs or which key is sent.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from astray.backends.registry import address_of, kind_of
from astray.config.run import PROTOCOLS, RunOptions
from astray.errors import UsageError
from astray.models.remote.secrets import check_url, shown
from astray.runs.held import Held
from astray.runs.studies import ModelRecord
from astray.runs.variants import DECIDING, folder_name

_TAKEN = ("reasoning_effort", "dtype", "prompt_format", "base_url", "price")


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
