"""Heuristics and domains from a user's own Python."""

import hashlib
import json
import re
import runpy
import traceback
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.task import text
from astray.task.checks import check_templates, check_topic, checked
from astray.task.domain import Domain
from astray.task.domains import DOMAINS, OUTSIDE, TOPICS, VERSION_MARK, wording_of
from astray.task.domains.counting import Topic, domain_of
from astray.task.heuristics import BASE, HEURISTICS, CueFunction, Heuristic

_BUILT_IN_CONDITIONS = {BASE, *HEURISTICS}
_BUILT_IN_DOMAINS = dict(DOMAINS)


def register_heuristic(name: str, cue: CueFunction, *, repels: bool = False) -> None:
    """Add a condition. `cue(problem, forks, draw)` returns the problem with the forks' distractors marked.

    It must take any randomness from `draw`, and leave the graph and the answer as they are.
    `repels` says that a model which follows the cue avoids the marked premise.
    """
    _check_name(name, _BUILT_IN_CONDITIONS)
    HEURISTICS[name] = Heuristic(checked(name, cue), repels)


def register_domain(name: str, topics: Sequence[Topic] | Domain) -> None:
    """Add a domain: a `Domain`, or topics of which each problem is about one."""
    _check_name(name, [*_BUILT_IN_DOMAINS, *OUTSIDE])
    if not topics:
        raise UsageError(f"The domain {name!r} needs at least one topic.")
    kept = [topic for domain in DOMAINS if domain != name for topic in DOMAINS[domain]]
    if isinstance(topics, Domain):
        check_templates(name, topics, [*kept, *OUTSIDE.values()])
        # Saved runs of two versions of a domain may meet in one report.
        digest = hashlib.sha256(json.dumps(wording_of(topics), sort_keys=True).encode()).hexdigest()
        DOMAINS[name] = (replace(topics, name=f"{name}{VERSION_MARK}{digest[:8]}"),)
    else:
        added: list[Domain] = []
        for topic in topics:
            check_topic(topic, [*kept, *added])
            added.append(domain_of(topic))
        DOMAINS[name] = tuple(added)
    _domains_changed()


def _domains_changed() -> None:
    TOPICS.clear()
    TOPICS.update({topic.name: topic for topics in DOMAINS.values() for topic in topics})
    text.forget()


def _check_name(name: str, taken: Collection[str]) -> None:
    if name in taken or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise UsageError(f"The name {name!r} is taken or is not one word. Choose another.")


class Extensions(NamedTuple):
    """These are the cues and domains that plugins have added, in a form that can be sent to a worker."""

    heuristics: dict[str, Heuristic]
    domains: dict[str, tuple[Domain, ...]]


def extensions_of(conditions: Collection[str]) -> Extensions:
    """Return what another process lacks to make problems under these conditions, in any domain."""
    used = set(conditions) - _BUILT_IN_CONDITIONS
    return Extensions(
        {name: one for name, one in HEURISTICS.items() if name in used},
        {name: topics for name, topics in DOMAINS.items() if name not in _BUILT_IN_DOMAINS},
    )


def adopt(extensions: Extensions) -> None:
    """Take another process's extensions. Domains left from an earlier run might clash with them, and go."""
    HEURISTICS.update(extensions.heuristics)
    DOMAINS.clear()
    DOMAINS.update(_BUILT_IN_DOMAINS | extensions.domains)
    _domains_changed()


def load_plugin(path: Path) -> None:
    """Run a Python file, so that it can register what it defines."""
    if not path.is_file():
        raise UsageError(f"The plugin {path} is not a file. Give the path of a Python file.")
    try:
        runpy.run_path(str(path))
    except Exception as error:
        lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise UsageError(f"The plugin {path} failed{where}: {type(error).__name__}: {error}") from error
