"""Checks on heuristics and topics from outside, which could otherwise spoil results unseen."""

from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy
from string import Formatter

from astray.errors import UsageError
from astray.task import text
from astray.task.build import SMALLEST
from astray.task.draw import Draw
from astray.task.heuristics import Cue
from astray.task.problem import RELATIONS, Fork, Problem
from astray.task.topic import Topic


def checked(name: str, cue: Cue) -> Cue:
    """The cue, refusing any twin that is not the same problem."""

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
    """The answer, how many premises hang under each step, and the counts of premises and subjects."""
    children = Counter(premise.reference for premise in problem.premises)
    subjects = {premise.subject for premise in problem.premises}
    under = [children[problem.premises[step].subject] for step in problem.solution()]
    return problem.answer(), under, len(problem.premises), len(subjects), set(children) - subjects


def check_topic(topic: Topic, others: Collection[Topic]) -> None:
    def refuse(fault: str) -> UsageError:
        return UsageError(f"In the topic {topic.name!r}, {fault}.")

    if any(topic.name == other.name or topic.question == other.question for other in others):
        raise refuse("the name and the question must differ from those of every other topic")
    if _fields(topic.question) != ["subject"] or not topic.question.endswith("?"):
        raise refuse("the question must hold {subject} once and end in '?'")
    if not (topic.value and topic.more and topic.fewer):
        raise refuse("value, more and fewer each need a wording")
    low, high = topic.start
    if not (
        SMALLEST <= low <= high <= topic.ceiling and topic.largest_step >= SMALLEST and topic.ceiling >= 10
    ):
        raise refuse(f"start and largest_step must be at least {SMALLEST}, and ceiling at least 10 and start")
    verbs = set()
    for relation in RELATIONS:
        wanted = {"value": ["amount"], "twice": ["reference"], "half": ["reference"]}.get(relation)
        fields = [*(wanted or ["amount", "reference"]), "subject"]
        for wording in topic.wordings(relation):
            if isinstance(wording, str) or len(wording) != 2:
                raise refuse(f"each of {relation} must be a pair: a statement and its denial")
            for template in wording:
                if _fields(template) != fields or not template.startswith("{subject} ") or "." in template:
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


def _fields(template: str) -> list[str]:
    return sorted(field for _, field, _, _ in Formatter().parse(template) if field is not None)
