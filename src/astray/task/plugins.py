"""This module adds cues and domains from a user's own Python, and refuses any that would spoil results unseen."""

import hashlib
import json
import re
import runpy
import traceback
from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.task import text
from astray.task.build import SMALLEST
from astray.task.domain import Domain, Phrases, fields_of
from astray.task.domains import DOMAINS, OUTSIDE, TOPICS, VERSION_MARK, wording_of
from astray.task.domains.counting import Counting, Topic, domain_of
from astray.task.draw import Draw
from astray.task.heuristics import BASE, HEURISTICS, CueFunction, Heuristic
from astray.task.problem import ARITHMETIC, Fork, Problem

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


def load_plugin(path: Path) -> dict[str, object]:
    """Run a Python file, so that it can register what it defines, and return its variables."""
    if not path.is_file():
        raise UsageError(f"The plugin {path} is not a file. Give the path of a Python file.")
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise UsageError(f"The plugin {path} failed{where}: {type(error).__name__}: {error}") from error


FEWEST_NAMES = 20
"""A worked example has up to 19 premises."""
_FIELDS_OF_A_WORDING = {
    "given": {"subject"},
    "link": {"subject", "reference"},
    "value": {"subject", "amount"},
    "more": {"subject", "amount", "reference"},
    "fewer": {"subject", "amount", "reference"},
    "twice": {"subject", "reference"},
    "half": {"subject", "reference"},
}


def checked(name: str, cue: CueFunction) -> CueFunction:
    """Wrap a plugin's cue, so that it refuses any twin that is no longer the same problem."""

    def apply(problem: Problem, forks: Sequence[Fork], draw: Draw) -> Problem:
        try:
            again = cue(problem, forks, deepcopy(draw))
            twin = cue(problem, forks, draw)
            text.render(twin)
            same = _skeleton(twin) == _skeleton(problem)
        except Exception as error:
            raise UsageError(f"The heuristic {name!r} failed: {type(error).__name__}: {error}") from error
        if twin != again:
            raise UsageError(
                f"The heuristic {name!r} gives another twin each time. Take all randomness from draw."
            )
        if not same:
            raise UsageError(
                f"The heuristic {name!r} changed the graph or the answer. A cue may rename, move, reword or deny "
                "distractors; to rename a subject everywhere, use problem.renamed."
            )
        return twin

    return apply


def _skeleton(problem: Problem) -> object:
    """Return what no cue may change: the answer, the shape along the path, and the counts of its parts."""
    children = Counter(premise.reference for premise in problem.premises)
    subjects = {premise.subject for premise in problem.premises}
    under = [children[problem.premises[step].subject] for step in problem.solution()]
    return problem.answer(), under, len(problem.premises), len(subjects), set(children) - subjects


def check_topic(topic: Topic, others: Collection[Domain]) -> None:
    """Refuse a topic whose sentences could not be read back, or whose scores would overlap."""

    def refuse(fault: str) -> UsageError:
        return UsageError(f"In the topic {topic.name!r}, {fault}.")

    question = topic.question.replace("{subject}", "{goal}")
    if any(
        topic.name == other.name or question == other.question
        for other in others
        if isinstance(other, Counting)
    ):
        raise refuse("the name and the question must differ from those of every other topic")
    if fields_of(topic.question) != ["subject"] or not topic.question.endswith("?"):
        raise refuse("the question must hold {subject} once and end in '?'")
    if not (topic.value and topic.more and topic.fewer):
        raise refuse("value, more and fewer each need a wording")
    low, high = topic.start
    if not (
        SMALLEST <= low <= high <= topic.ceiling and topic.largest_step >= SMALLEST and topic.ceiling >= 10
    ):
        raise refuse(f"start and largest_step must be at least {SMALLEST}, and ceiling at least 10 and start")
    verbs = set()
    for relation in ARITHMETIC:
        fields = sorted(_FIELDS_OF_A_WORDING[relation])
        for wording in topic.wordings(relation):
            if isinstance(wording, str) or len(wording) != 2:
                raise refuse(f"each of {relation} must be a pair: a statement and its denial")
            for template in wording:
                if fields_of(template) != fields or not template.startswith("{subject} ") or "." in template:
                    listed = ", ".join(f"{{{field}}}" for field in fields)
                    raise refuse(
                        f"{template!r} must start with '{{subject}} ', hold {listed} once, and have no '.'"
                    )
                verbs.add(template.split(" ")[1])
    for verb in sorted(verbs):
        if "{" in verb or any(other != verb and other.startswith(verb) for other in verbs):
            raise refuse(
                f"the verb {verb!r} is a field or the start of another verb, so scores would overlap"
            )


def check_templates(name: str, domain: Domain, others: Collection[Domain]) -> None:
    """Refuse a domain with a fault that shows in its templates alone. `astray check` tries its problems too."""

    def refuse(fault: str) -> UsageError:
        return UsageError(f"In the domain {name!r}, {fault}.")

    def need(what: str, template: object, wanted: set[str], allowed: Collection[str] = ()) -> None:
        try:
            found = set(fields_of(template)) if isinstance(template, str) else None
        except ValueError:
            found = None
        if found is None or not wanted <= found <= {*wanted, *allowed} or "\n" in str(template):
            listed = " and ".join(f"{{{field}}}" for field in sorted(wanted)) or "no field"
            more = "".join(f", may hold {{{field}}}" for field in allowed)
            raise refuse(f"{what} must be one line that holds {listed}{more}, not {template!r}")

    relations = set(domain.premises)
    if relations != {"given", "link"} and not {"value", "more", "fewer"} <= relations <= set(ARITHMETIC):
        raise refuse("premises must word given and link, or else value, more and fewer")
    for relation, _, _, template in domain.templates():
        need(f"each wording of {relation}", template, _FIELDS_OF_A_WORDING[relation])
        if domain.stop and domain.stop in template + domain.aside:
            raise refuse(f"no premise or aside may hold the full stop {domain.stop!r}")
    links = relations - {"given", "value"}
    if domain.denials and any(
        len(domain.wordings(one)) != len(domain.wordings(one, negated=True))
        for one in domain.premises
        if one in links
    ):
        raise refuse("denials must have one for each wording of each relation between two subjects")
    need("the question", domain.question, {"goal"})
    opening, _, ending = domain.step.partition("{premise}")
    allowed_before: list[str] = []
    allowed_after = ["subject", "reference"]
    if domain.counts:
        allowed_before += ["start"]
        allowed_after += ["start", "calculation", "amount"]
    need("the step before {premise}", opening, {"reference"}, allowed_before)
    need("the step after {premise}", ending, set(), allowed_after)
    if not ending.strip():
        raise refuse("the step must hold {premise}, and at least a full stop after it")
    need("the conclusion", domain.conclusion, set(), ["answer"])
    for form in domain.relatives:
        need("each of the relatives", form, {"name"})
    if strange := domain.phrases.keys() - set(Phrases._fields):
        raise refuse(f"phrases has no {min(strange)!r}. Choose from: {', '.join(Phrases._fields)}")
    if "direct" in domain.phrases:
        need("the phrase direct", domain.phrases["direct"], {"subjects"})
    if isinstance(domain.names, str) or len(domain.names) < FEWEST_NAMES:
        raise refuse(f"names must be a list of at least {FEWEST_NAMES}")
    if len({one.lower() for one in domain.names}) < len(domain.names):
        raise refuse("no name may come twice")
    if any(domain.question == other.question for other in others):
        raise refuse("the question must differ from that of every other domain")
