"""This module writes what a simulated reasoner puts in its think block."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from astray.models.simulated.strategies import Situation
from astray.task import text
from astray.task.domains import topic_named
from astray.task.problem import Premise, Problem, Relation, related


class WorkedStep(NamedTuple):
    premise: Premise
    start: int
    result: int

    @property
    def calculation(self) -> str:
        if self.premise.relation == "link":
            return self.premise.subject
        return f"{_applied(self.premise, self.start)} = {self.result}"


class Search(NamedTuple):
    """This is a search from one fork, to be put into words."""

    problem: Problem
    options: list[str]
    """These are the subjects at the fork, in context order."""
    detour: list[WorkedStep]
    """The search takes this wrong branch first, down to its end. It may be empty."""
    way: list[WorkedStep]


def first_fork(situation: Situation) -> list[int]:
    """Return the premises at the next point of the solution that offers a choice, or else the next step alone."""
    premises = situation.problem.premises
    following = _following(situation.problem)
    forks = (following[premises[step].reference] for step in situation.way)
    return next((fork for fork in forks if len(fork) > 1), [situation.way[0]])


def plain_thought(situation: Situation, found: bool) -> str:
    """Write a search back from the goal. One that does not find the right premise gives up halfway."""
    way, premises = situation.way[::-1], situation.problem.premises
    links = [
        f"{premises[i].subject} depends on {premises[i].reference}.\n"
        for i in way[: None if found else len(way) // 2]
    ]
    return f"<think>\n{''.join(links)}{'That is known.' if found else 'I have lost the thread.'}\n</think>\n"


def styled_thought(style: str, situation: Situation, first: int | None, found: bool) -> str:
    """Write a search that starts with the premise `first` of the first fork, or else with the right one."""
    problem, fork = situation.problem, first_fork(situation)
    following = _following(problem)
    way = next(situation.way[at:] for at, step in enumerate(situation.way) if step in fork)
    detour = [] if first is None or first == way[0] else [first]
    while detour and (below := following.get(problem.premises[detour[-1]].subject)):
        detour.append(below[0])
    start = problem.facts(problem.solution()[: -len(way)])[problem.premises[way[0]].reference or ""]
    options = [problem.premises[index].subject for index in fork]
    search = Search(problem, options, _steps(problem, detour, start), _steps(problem, way, start))
    lines = list(STYLES[style](search))
    if not found:
        lines.append("I have lost the thread.")
    return "\n".join(["<think>", *lines, "</think>\n"])


def _following(problem: Problem) -> dict[str | None, list[int]]:
    following: dict[str | None, list[int]] = {}
    for index, premise in enumerate(problem.premises):
        following.setdefault(premise.reference, []).append(index)
    return following


def _steps(problem: Problem, chain: Sequence[int], value: int) -> list[WorkedStep]:
    steps = []
    for premise in (problem.premises[index] for index in chain):
        result = related(value, premise.relation, premise.amount)
        steps.append(WorkedStep(premise, value, result))
        value = result
    return steps


def _applied(premise: Premise, start: object) -> str:
    tails = {
        "link": "",
        "more": f"+ {premise.amount}",
        "fewer": f"- {premise.amount}",
        "twice": "* 2",
        "half": "/ 2",
    }
    return f"{start} {tails[premise.relation]}"


def _prose(search: Search) -> Iterator[str]:
    problem = search.problem
    yield f"Okay, let me see. {text.question(problem)}"
    for steps, end in ((search.detour, "Wait, that is not who was asked about."), (search.way, "Good.")):
        for step in steps:
            yield f"{text.sentence(step.premise, problem.topic)} So that makes {step.calculation}."
        if steps:
            yield end


def _listing(search: Search) -> Iterator[str]:
    problem = search.problem
    yield "First I will write down what is given."
    for number, sentence in enumerate(text.sentences(problem.premises, problem.topic), 1):
        yield f"{number}. {sentence}"
    yield f"I need to find {problem.goal}. The next person is either {' or '.join(search.options)}."
    for steps in filter(None, (search.detour, search.way)):
        yield f"Let me start with {steps[0].premise.subject}."
        yield " ".join(_fact(step, problem) for step in steps)


def _fact(step: WorkedStep, problem: Problem) -> str:
    relation: Relation = "value" if problem.counts else "given"
    if not topic_named(problem.topic).wordings(relation):
        return f"{step.premise.subject}."
    return text.sentence(Premise(step.premise.subject, relation, step.result), problem.topic)


def _equations(search: Search) -> Iterator[str]:
    for premise in sorted(search.problem.premises):
        side = premise.amount if premise.reference is None else _applied(premise, premise.reference)
        yield f"- ${premise.subject} {'≠' if premise.negated else '='} {side}$"
    yield "Substituting:"
    for step in (*search.detour, *search.way):
        yield rf"\[ \text{{{step.premise.subject}}} = {step.calculation} \]"


def _arrows(search: Search) -> Iterator[str]:
    for steps, end in ((search.detour, "dead end"), (search.way, "goal")):
        if steps:
            names = [step.premise.subject for step in steps]
            yield f"try {names[0]}: {steps[0].premise.reference} → {' → '.join(names)} ({end})"


def _backward(search: Search) -> Iterator[str]:
    topic = search.problem.topic
    for step in search.detour:
        yield f"{step.premise.subject}: {step.calculation}."
    if search.detour:
        yield "That leads nowhere."
    for step in reversed(search.way):
        yield f"{text.sentence(step.premise, topic)} So what about {step.premise.reference}?"
    yield f"That one is known: {search.way[0].start}."


def _summary(search: Search) -> Iterator[str]:
    def passed(steps: list[WorkedStep]) -> str:
        return "".join(f", and from there {step.premise.subject}" for step in steps[1:])

    head = search.way[0]
    yield f"**Understanding the question**\n\nI'm asked to determine the figure for {search.problem.goal}.\n"
    yield "**Tracing the chain**\n"
    if detour := search.detour:
        yield f"I first looked at {detour[0].premise.subject}{passed(detour)}, but that was of no help."
    verb = "then turned to" if detour else "focused on"
    yield f"I {verb} {head.premise.subject}, which comes to {head.calculation}{passed(search.way)}."


STYLES: dict[str, Callable[[Search], Iterator[str]]] = {
    "prose": _prose,
    "listing": _listing,
    "equations": _equations,
    "arrows": _arrows,
    "backward": _backward,
    "summary": _summary,
}
