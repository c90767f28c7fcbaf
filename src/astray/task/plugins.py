"""Heuristics and domains from a user's own Python."""

import re
import runpy
import traceback
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.task import text
from astray.task.checks import check_topic, checked
from astray.task.domains import DOMAINS, TOPICS
from astray.task.heuristics import BASE, HEURISTICS, Cue, Heuristic, negation
from astray.task.topic import Topic

_OUR_CONDITIONS, _OUR_DOMAINS = {BASE, *HEURISTICS} - {"negation"}, set(DOMAINS)
"""A plugin may replace `negation`, because it was a free name in astray 0.1."""


def register_heuristic(name: str, cue: Cue, *, repels: bool = False) -> None:
    """Add a condition. `cue(problem, forks, draw)` gives the problem with the forks' distractors marked.

    It must take any randomness from `draw`, and leave the graph and the answer as they are.
    `repels` says that a model which follows the cue avoids the marked premise.
    """
    _check_name(name, _OUR_CONDITIONS)
    if name in HEURISTICS and HEURISTICS[name].apply is negation:
        del HEURISTICS[name]
    HEURISTICS[name] = Heuristic(checked(name, cue), repels)


def register_domain(name: str, topics: Sequence[Topic]) -> None:
    """Add a domain. Each problem in it is about one of these topics."""
    _check_name(name, _OUR_DOMAINS)
    if not topics:
        raise UsageError(f"The domain {name!r} needs at least one topic.")
    kept = {topic.name: topic for domain in DOMAINS if domain != name for topic in DOMAINS[domain]}
    for topic in topics:
        check_topic(topic, kept.values())
        kept[topic.name] = topic
    DOMAINS[name] = tuple(topics)
    _domains_changed()


def _domains_changed() -> None:
    TOPICS.clear()
    TOPICS.update({topic.name: topic for topics in DOMAINS.values() for topic in topics})
    text.forget()


def _check_name(name: str, ours: Collection[str]) -> None:
    if name in ours or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise UsageError(f"The name {name!r} is taken or is not one word. Choose another.")


class Extensions(NamedTuple):
    heuristics: dict[str, Heuristic]
    domains: dict[str, tuple[Topic, ...]]


def extensions_of(conditions: Collection[str]) -> Extensions:
    """What another process lacks to make problems under these conditions. They may be in any domain."""
    used = set(conditions) - _OUR_CONDITIONS
    return Extensions(
        {name: one for name, one in HEURISTICS.items() if name in used},
        {name: topics for name, topics in DOMAINS.items() if name not in _OUR_DOMAINS},
    )


def adopt(extensions: Extensions) -> None:
    """Take another process's extensions. Domains left from an earlier run might clash with them, and go."""
    HEURISTICS.update(extensions.heuristics)
    for name in DOMAINS.keys() - _OUR_DOMAINS:
        del DOMAINS[name]
    DOMAINS.update(extensions.domains)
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
