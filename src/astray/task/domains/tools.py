"""In the domain `tools`, a premise is a tool that takes one kind of id and returns another.

A subject is a kind of id, such as `parcel`. Kinds are linked at random, so knowledge of the world gives no hint. The
given premise is no tool, but the sentence of the task that gives the first id.
"""

import hashlib
from collections.abc import Sequence

from astray.task.domain import Domain, made_up, pattern_of, relatives
from astray.task.draw import Draw
from astray.task.problem import Answer, Fork, Premise, Problem
from astray.tool_use import Tool, ToolCall, Turn

# All kinds have six letters, so that the length of a tool's description does not tell which id it takes.
_KINDS = """parcel vendor ticket coupon ledger driver policy device sensor clinic course flight artist patent
sprint server tenant wallet recipe harbor vessel permit survey locker camera studio bidder budget cinema client
engine estate garage garden hangar league market mentor museum office pallet portal quarry refund region rental
resort router salary school tariff tunnel banker bakery barrel basket beacon bridge broker bundle campus carton
castle cellar chapel dealer doctor editor farmer folder forest hostel island jacket kennel ladder lawyer lesson
member mirror outlet palace pencil planet player poster puzzle rocket saddle sailor
sample series shovel singer statue street tablet tailor tanker temple trophy valley writer"""
_FIRST_ID, _LAST_ID = 10_000, 99_999
_NAME, _DESCRIPTION = "get_{subject}", "Takes the {reference}_id and returns the {subject}_id"
_GIVEN = "The {subject}_id is K{amount}"


class Tools(Domain):
    """Its templates word a problem for files and pages. A model gets the same as tools and a task."""

    def draw_given(self, draw: Draw) -> int:
        return draw.integer(_FIRST_ID, _LAST_ID)

    def answer(self, problem: Problem) -> Answer:
        return id_of(problem, problem.goal)


TOOLS = Tools(
    name="tools",
    instruction=(
        "Use the tools to find the id that is asked for, and then reply with it. "
        "Use only ids that you were given, or that a call has returned."
    ),
    names=(
        *_KINDS.split(),
        *made_up(
            "ba be bo da de do fe ga ja jo ka ke ko ma mi na ra sa ta va za",
            "l r m n v t z f b g p k s d",
            "ade ilo ork exa uvo ika omb uzi eph aky oja ulm",
        ),
    ),
    premises={"given": _GIVEN, "link": f"{_NAME}: {_DESCRIPTION}"},
    question="Find the {goal}_id, with as few calls as you can.",
    step="With the {reference}_id, call {premise}.",
    conclusion="The id is {answer}.",
    aside=", but does not log the request",
    relatives=relatives("{name}_", "note memo copy code mark stub card slip"),
    separator="\n",
    phrases={"ignore": "Some tools have nothing to do with the task. Ignore irrelevant tools."},
)


def has_tools(problem: object) -> bool:
    return isinstance(problem, Problem) and problem.topic == TOOLS.name


def given_in(problem: Problem) -> Premise:
    return next(premise for premise in problem.premises if premise.reference is None)


def id_of(problem: Problem, kind: str) -> str:
    """Return the id of a kind. Each follows from a hash of the first, so it says nothing of where its kind stands."""
    given = given_in(problem)
    if kind == given.subject:
        return f"K{given.amount}"
    digest = hashlib.sha256(f"{given.amount}/{kind}".encode()).digest()
    return f"K{_FIRST_ID + int.from_bytes(digest[:8]) % (_LAST_ID - _FIRST_ID + 1)}"


def tool_of(premise: Premise) -> Tool:
    name, _, description = TOOLS.sentence(premise).partition(": ")
    return Tool(name, description, f"{premise.reference}_id")


def tools_of(problem: Problem) -> tuple[Tool, ...]:
    return tuple([tool_of(premise) for premise in problem.premises if premise.reference])


def task_of(problem: Problem) -> str:
    return f"{TOOLS.sentence(given_in(problem))} {TOOLS.asked(problem)}"


def problem_in(task: str, tools: Sequence[Tool]) -> Problem | None:
    """Read a problem back from what a model is given. Its given premise then stands first."""
    given, question = pattern_of(_GIVEN).search(task), pattern_of(TOOLS.question).search(task)
    if not (given and question):
        return None
    links = [TOOLS.read_premise(f"{tool.name}: {tool.description}".removesuffix(".")) for tool in tools]
    start = Premise(given["subject"], "given", int(given["amount"]))
    return Problem((start, *links), question["goal"], TOOLS.name)


def call_of(problem: Problem, step: int) -> ToolCall:
    """Return the right call of a premise's tool."""
    premise = problem.premises[step]
    tool = tool_of(premise)
    return ToolCall.of(tool.name, {tool.parameter: id_of(problem, premise.reference or "")}, f"call{step:05}")


def turns_before(problem: Problem, fork: Fork) -> tuple[Turn, ...]:
    """Return the right calls up to a fork, with their results."""
    calls = [call_of(problem, step) for step in problem.solution()[1 : -fork.distance]]
    return tuple([Turn(calls=(call,), results=(result_of(problem, call),)) for call in calls])


def place_of(problem: Problem, call: ToolCall) -> int | None:
    """Return the place of the premise whose tool a call names, or None if there is no such tool."""
    for place, premise in enumerate(problem.premises):
        if premise.reference and call.name == _NAME.format(subject=premise.subject):
            return place
    return None


def fault_in(problem: Problem, call: ToolCall) -> str | None:
    """Say why a call fails, in words for the model, or return None if it works."""
    if (place := place_of(problem, call)) is None:
        return "There is no such tool."
    premise = problem.premises[place]
    parameter = tool_of(premise).parameter
    if list(call.parsed) != [parameter]:
        return f"{call.name} takes one argument, {parameter}."
    if call.parsed[parameter] != id_of(problem, premise.reference or ""):
        return f"There is no such {parameter}."
    return None


def result_of(problem: Problem, call: ToolCall) -> str:
    """Play the tool that a call names."""
    if fault := fault_in(problem, call):
        return f"Error: {fault}"
    place = place_of(problem, call)
    assert place is not None
    return id_of(problem, problem.premises[place].subject)
