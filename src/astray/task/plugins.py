"""Heuristics and domains from a user's own Python."""

import hashlib
import json
import re
import runpy
import traceback
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from astray.errors import UsageError
from astray.task import text
from astray.task.checks import check_templates, check_topic, checked
from astray.task.domain import Domain
from astray.task.domains import DOMAINS, OUTSIDE, SAVED, TOPICS
from astray.task.domains.counting import Counting, domain_of
from astray.task.heuristics import BASE, HEURISTICS, Cue, Heuristic, negation
from astray.task.topic import Topic

_OUR_CONDITIONS, _OUR_DOMAINS = {BASE, *HEURISTICS} - {"negation"}, {"apples", "natural"}
"""A plugin may replace `negation` and any later domain, because those were free names in astray 0.1."""
_BUILT_IN = dict(DOMAINS)
_VERSION = "#"


def register_heuristic(name: str, cue: Cue, *, repels: bool = False) -> None:
    """Add a condition. `cue(problem, forks, draw)` gives the problem with the forks' distractors marked.

    It must take any randomness from `draw`, and leave the graph and the answer as they are.
    `repels` says that a model which follows the cue avoids the marked premise.
    """
    _check_name(name, _OUR_CONDITIONS)
    if name in HEURISTICS and HEURISTICS[name].apply is negation:
        del HEURISTICS[name]
    HEURISTICS[name] = Heuristic(checked(name, cue), repels)


def register_domain(name: str, topics: Sequence[Topic] | Domain) -> None:
    """Add a domain: a `Domain`, or topics of which each problem is about one."""
    _check_name(name, _OUR_DOMAINS)
    if not topics:
        raise UsageError(f"The domain {name!r} needs at least one topic.")
    kept = [topic for domain in DOMAINS if domain != name for topic in DOMAINS[domain]]
    if isinstance(topics, Domain):
        check_templates(name, topics, [*kept, *OUTSIDE.values()])
        # Saved runs of two versions of a domain may meet in one report.
        digest = hashlib.sha256(json.dumps(_fields(topics), sort_keys=True).encode()).hexdigest()
        DOMAINS[name] = (replace(topics, name=f"{name}{_VERSION}{digest[:8]}"),)
    else:
        added: list[Domain] = []
        for topic in topics:
            check_topic(topic, [*kept, *added])
            added.append(domain_of(topic))
        DOMAINS[name] = tuple(added)
    _domains_changed()


def _fields(domain: Domain) -> dict[str, Any]:
    """All but what only the generator needs."""
    return {
        one.name: getattr(domain, one.name)
        for one in fields(Domain)
        if one.name not in ("names", "arrange", "name")
    }


def saved_form(topic: str) -> dict[str, Any] | None:
    """What a run folder keeps of a plugin's `Domain`, whose replies could not be read without it."""
    return (
        _fields(TOPICS[topic])
        if _VERSION in topic and topic in TOPICS and not isinstance(TOPICS[topic], Counting)
        else None
    )


def restore(topic: str, saved: Mapping[str, Any]) -> None:
    if topic not in SAVED:
        SAVED[topic] = Domain(name=topic, names=(), **saved)


def _domains_changed() -> None:
    TOPICS.clear()
    TOPICS.update({topic.name: topic for topics in DOMAINS.values() for topic in topics})
    text.forget()


def _check_name(name: str, ours: Collection[str]) -> None:
    if name in ours or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise UsageError(f"The name {name!r} is taken or is not one word. Choose another.")


class Extensions(NamedTuple):
    heuristics: dict[str, Heuristic]
    domains: dict[str, tuple[Domain, ...]]


def extensions_of(conditions: Collection[str]) -> Extensions:
    """What another process lacks to make problems under these conditions. They may be in any domain."""
    used = set(conditions) - _OUR_CONDITIONS
    return Extensions(
        {name: one for name, one in HEURISTICS.items() if name in used},
        {name: topics for name, topics in DOMAINS.items() if topics is not _BUILT_IN.get(name)},
    )


def adopt(extensions: Extensions) -> None:
    """Take another process's extensions. Domains left from an earlier run might clash with them, and go."""
    HEURISTICS.update(extensions.heuristics)
    DOMAINS.clear()
    DOMAINS.update(_BUILT_IN | extensions.domains)
    _domains_changed()


def load_plugins(paths: Iterable[Path]) -> None:
    """Run each Python file, so that it can register what it defines."""
    for path in paths:
        if not path.is_file():
            raise UsageError(f"The plugin {path} is not a file. Give the path of a Python file.")
        try:
            runpy.run_path(str(path))
        except Exception as error:
            lines = [
                one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == str(path)
            ]
            where = f" at line {lines[-1]}" if lines else ""
            raise UsageError(f"The plugin {path} failed{where}: {type(error).__name__}: {error}") from error
