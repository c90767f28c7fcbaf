"""`astray check` tries a domain's problems for faults that would spoil its results unseen."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product
from statistics import fmean, stdev
from typing import NamedTuple

from astray.errors import UsageError
from astray.experiments.base import EXPERIMENTS, Arm, Twin
from astray.experiments.mirror import branching
from astray.reading.calls import read_episode
from astray.reading.solutions import read_solution
from astray.task import text
from astray.task.domain import Domain
from astray.task.domains import topic_named, topics_of
from astray.task.domains.tools import (
    TOOLS,
    call_of,
    has_tools,
    id_of,
    problem_in,
    result_of,
    task_of,
    tool_of,
    tools_of,
)
from astray.task.heuristics import BASE, HEURISTICS
from astray.task.problem import Premise, Problem
from astray.task.text import parse
from astray.tool_use import Turn

CONTEXTS, DISTANCES = 500, (2, 3, 4)
_CRITICAL_Z = 3.9
"""A sound domain fails one of the rules by chance about once in a thousand."""


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


class Soundness(NamedTuple):
    domain: str
    checks: list[Check]

    @property
    def sound(self) -> bool:
        return all(one.passed for one in self.checks)

    def __str__(self) -> str:
        lines = [f"{'ok   ' if one.passed else 'FAULT'} {one.name}: {one.detail}" for one in self.checks]
        return "\n".join([*lines, f"The domain {self.domain} is {'sound' if self.sound else 'not sound'}."])


def soundness_of(domain: str) -> Soundness:
    topics = topics_of(domain)
    cues = [name for name, one in HEURISTICS.items() if one.suits(topics[0])]
    arms = [
        EXPERIMENTS[name].arms(Arm(experiment=name, n=12, domain=domain, conditions=(BASE, *cues)))[0]
        for name in ("stepwise", "chain")
    ]
    try:
        twins = [twin for arm in arms for at in range(arm.n) for twin in arm.twins(at)]
    except UsageError as error:
        return Soundness(domain, [Check("unique solutions", False, str(error))])
    problems = [twin.problem for twin in twins if isinstance(twin, Twin)]
    tried = f"in {len(problems)} problems, under {len(cues)} cues"
    faults = {
        "unique solutions": (filter(None, map(_ambiguity, problems)), tried),
        "distinct candidates": (
            (fault for topic in topics for fault in _overlaps(topic)),
            f"among {len(topics[0].names):,} names and their relatives",
        ),
        "readable solutions": (filter(None, map(_misreading, problems)), tried),
    }
    checks = [
        Check(name, (fault := next(found, None)) is None, fault or where)
        for name, (found, where) in faults.items()
    ]
    return Soundness(domain, [*checks, _leak(domain)])


def _ambiguity(problem: Problem) -> str | None:
    """Describe why the problem cannot be read back as itself, or return None if it can."""
    [(subject, count)] = Counter(premise.subject for premise in problem.premises).most_common(1)
    if count > 1:
        return f"two premises lead to {subject}. Keep relatives apart from names."
    try:
        read = parse(text.render(problem))
    except UsageError as error:
        return f"a problem cannot be read back. {error}"
    for own, other in zip(problem.premises, read.premises, strict=False):
        if own._replace(wording=other.wording, marked=other.marked) != other:
            return f"{text.sentence(own, problem.topic)!r} reads as another premise. Word the two apart."
    if read.goal != problem.goal or len(read.premises) != len(problem.premises):
        return f"{text.question(problem)!r} reads as another question. Put words around {{goal}}."
    return None


def _overlaps(topic: Domain) -> Iterator[str]:
    """Describe each candidate that is the start of another, and so would be given its probability too."""
    names = [*topic.names, *(form.format(name=name) for form, name in product(topic.relatives, topic.names))]
    premises = [Premise("", relation, 2, "_", negated, at) for relation, negated, at, _ in topic.templates()]
    links = [one for one in premises if one.relation != "given"]
    forms = topic.forms([*links, *(one._replace(wording=~one.wording) for one in links if topic.aside)])
    candidates = sorted(
        topic.candidate(Premise(name, "link", 2, "_"), form) for name in names for form in forms
    )
    for one, other in pairwise(candidates):
        if other.startswith(one):
            yield f"{one.strip()!r} is the start of {other.strip()!r}. Change a name, or the word after {{subject}}."


def _misplayed(problem: Problem) -> str | None:
    """Describe why the tools of a problem cannot be sent or played, or return None if they can."""
    tools = tools_of(problem)
    if strange := [tool.name for tool in tools if not re.fullmatch(r"[a-z]\w{0,63}", tool.name, re.ASCII)]:
        return f"services take no tool called {strange[0]!r}."
    read = problem_in(task_of(problem), tools)
    if read is None or (tools_of(read), task_of(read)) != (tools, task_of(problem)):
        return "a problem cannot be read back from its tools."
    calls = [call_of(problem, step) for step in problem.solution()[1:]]
    turns = [Turn(calls=(call,), results=(result_of(problem, call),)) for call in calls]
    episode = read_episode(turns, turns[-1].results[0], problem)
    is_minimal = all(call.use == "needed" for call in episode.calls)
    return None if episode.solved and is_minimal else f"the right calls, from {calls[0]} on, do not solve it."


def _misreading(problem: Problem) -> str | None:
    if has_tools(problem):
        return _misplayed(problem)
    lines = text.solution_lines(problem)
    reading = read_solution("\n".join(lines), None, problem)
    if reading.minimal and reading.answer == text.answer(problem):
        return None
    return f"the reader misreads a solution that starts {lines[0]!r}. Make each step plainer."


class Glance(NamedTuple):
    """This is what a fork's premise and the goal's show without following a link."""

    premise: Premise
    place: int
    value: int
    goal: Premise
    goal_place: int
    rival_place: int
    """This is the place of the premise that is as deep as the goal's on the other branch."""
    context: Problem

    def id_of(self, premise: Premise) -> str:
        return id_of(self.context, premise.subject)


_RULES: dict[str, Callable[[Glance], float]] = {
    "stands nearer to the goal's premise": lambda at: -abs(at.place - at.goal_place),
    "stands before the goal's premise": lambda at: at.place < at.goal_place,
    "keeps the order of the goal's level": lambda at: at.place * (at.goal_place - at.rival_place),
    "is named more like the goal": lambda at: SequenceMatcher(
        None, at.premise.subject, at.goal.subject
    ).ratio(),
    "has a name as long as the goal's": lambda at: -abs(len(at.premise.subject) - len(at.goal.subject)),
    "is worded like the goal's premise": lambda at: (
        (at.premise.relation, at.premise.wording) == (at.goal.relation, at.goal.wording)
    ),
    "has an amount like the goal's premise": lambda at: -abs(at.premise.amount - at.goal.amount),
    "has a value that suits the goal's amount": lambda at: (
        at.value * (at.goal.amount - 20) * (at.goal.relation == "fewer")
    ),
}
"""Each branch is asked in turn, so only a rule that looks at the goal can differ from chance."""
_RULES_FOR_TOOLS: dict[str, Callable[[Glance], float]] = {
    "is described at the goal's length": lambda at: (
        -abs(len(tool_of(at.premise).description) - len(tool_of(at.goal).description))
    ),
    "is nearer to the goal in the alphabet": lambda at: (
        -abs(ord(at.premise.subject[0]) - ord(at.goal.subject[0]))
    ),
    "returns an id that is spelled more like the goal's": lambda at: SequenceMatcher(
        None, at.id_of(at.premise), at.id_of(at.goal)
    ).ratio(),
    "returns an id whose number is nearer to the goal's": lambda at: (
        -abs(int(at.id_of(at.premise)[1:]) - int(at.id_of(at.goal)[1:]))
    ),
}


def _order_follows_the_goal(domain: str) -> bool:
    """A mirror-image context has one order for all its questions, so the rules below would not see this."""
    for index in range(10):
        context, subjects = branching(1, [4, 4], domain=domain, seed=0, index=index, purpose="soundness")
        asked = (
            topic_named(context.topic).arranged(context._replace(goal=branch[-1])) for branch in subjects
        )
        if len({one.premises for one in asked}) > 1:
            return True
    return False


def _leak(domain: str) -> Check:
    if _order_follows_the_goal(domain):
        return Check(
            "no surface leak",
            False,
            "`arrange` gives another order for another goal. It must ignore the goal.",
        )
    contexts = [_glances(domain, index) for index in range(CONTEXTS)]
    found = []
    rules = _RULES | _RULES_FOR_TOOLS if domain == TOOLS.name else _RULES
    for name, rule in rules.items():
        shares = [fmean(_wins(rule(right), rule(wrong)) for right, wrong in pairs) for pairs in contexts]
        share, error = fmean(shares), stdev(shares) / math.sqrt(CONTEXTS)
        found.append((abs(share - 0.5) / max(error, 1e-9), share, name))
    z, share, name = max(found)
    rule_words = f"the premise that {name} is right in {share:.1%} of {CONTEXTS * len(contexts[0]):,} forks"
    if z > _CRITICAL_Z:
        return Check(
            "no surface leak", False, f"{rule_words}, where chance is 50%. Look at `arrange` and the names."
        )
    return Check(
        "no surface leak", True, f"of {len(rules)} rules the strongest is within chance: {rule_words}"
    )


def _wins(right: float, wrong: float) -> float:
    return 0.5 if right == wrong else float(right > wrong)


def _glances(domain: str, index: int) -> Sequence[tuple[Glance, Glance]]:
    """Return a glance at the right premise and one at the distractor, for each question on a mirror-image context."""
    context, subjects = branching(
        1, [max(DISTANCES) + 1] * 2, domain=domain, seed=0, index=index, purpose="soundness"
    )
    premises = context.premises
    places = {premise.subject: place for place, premise in enumerate(premises)}
    values = [context._replace(goal=branch[0]).answer() for branch in subjects]

    def glance(side: int, asked: int, distance: int) -> Glance:
        head, goal, rival = (
            places[name]
            for name in (subjects[side][0], subjects[asked][distance - 1], subjects[1 - asked][distance - 1])
        )
        return Glance(premises[head], head, values[side], premises[goal], goal, rival, context)

    return [(glance(asked, asked, at), glance(1 - asked, asked, at)) for asked in (0, 1) for at in DISTANCES]
