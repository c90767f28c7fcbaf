"""Checks on heuristics and topics from outside, which could otherwise spoil results unseen."""

from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy

from astray.errors import UsageError
from astray.task import text
from astray.task.build import SMALLEST
from astray.task.domain import Domain
from astray.task.domains.counting import Counting, Topic
from astray.task.draw import Draw
from astray.task.heuristics import CueFunction
from astray.task.phrases import Phrases
from astray.task.problem import ARITHMETIC, Fork, Problem
from astray.task.templates import fields_of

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
    if isinstance(domain.names, str) or len(domain.names) < FEWEST_NAMES:
        raise refuse(f"names must be a list of at least {FEWEST_NAMES}")
    if len({one.lower() for one in domain.names}) < len(domain.names):
        raise refuse("no name may come twice")
    if any(domain.question == other.question for other in others):
        raise refuse("the question must differ from that of every other domain")
