"""This module reads tool calls: the first ones at a fork, and those of a whole episode."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from astray.observations import CallKind
from astray.task.domains.tools import fault_in, id_of, place_of
from astray.task.problem import Fork, Problem
from astray.tool_use import ToolCall, Turn

_KIND_AS_SUCH = re.compile(
    r"get_([a-z]+)|\b([a-z]+)(?=[_ ]ids?\b|\W{0,3}(?:→|←|->|<-))|(?:→|←|->|<-)\W{0,3}([a-z]+)"
)
"""Kinds are everyday words, so one is named only as a tool, as an id, or beside an arrow."""


class FirstCall(NamedTuple):
    kind: CallKind
    pick: int | None = None
    """This is the place of the premise whose tool was called, if one can be named."""


def kind_of_pick(problem: Problem, fork: Fork, pick: int) -> CallKind:
    """Say what it means to start with a premise's tool."""
    solution = problem.solution()
    if pick == fork.right:
        return "right"
    if pick in fork.distractors:
        return "distractor"
    if pick == solution[-1]:
        return "goal_tool"
    known = problem.facts(solution[: -fork.distance])
    return "earlier_tool" if problem.premises[pick].reference in known else "later_tool"


def read_first_calls(calls: Sequence[ToolCall], problem: Problem, fork: Fork) -> FirstCall:
    """Read the calls of the first turn. A working call at the fork is the choice, whatever is called beside it."""
    at_fork = (fork.right, *fork.distractors)
    working = {place_of(problem, call) for call in calls if not fault_in(problem, call)}
    taken = [place for place in at_fork if place in working]
    if len(taken) > 1:
        return FirstCall("both")
    if taken:
        return FirstCall(kind_of_pick(problem, fork, taken[0]), taken[0])
    if not calls:
        return FirstCall("no_call")
    pick = place_of(problem, calls[0])
    if pick is None or pick in at_fork:
        return FirstCall("malformed", pick)
    return FirstCall(kind_of_pick(problem, fork, pick), pick)


def searches_aloud(words: str, problem: Problem, fork: Fork) -> bool:
    """Say whether the words beside a call name a kind that lies past the fork, other than the goal."""
    plain = {problem.goal, *problem.facts(problem.solution()[: -fork.distance])}
    plain |= {problem.premises[place].subject for place in (fork.right, *fork.distractors)}
    named = {kind for found in _KIND_AS_SUCH.findall(words.lower()) for kind in found}
    return any(premise.subject in named for premise in problem.premises if premise.subject not in plain)


Use = Literal["needed", "wrong branch", "repeated", "invented id", "malformed"]
"""A call is needed, or else this says how it was wasted."""


class ReadCall(NamedTuple):
    turn: int
    pick: int | None
    use: Use


class Episode(NamedTuple):
    """This is what the calls of an episode show."""

    calls: list[ReadCall]
    solved: bool
    """Whether it fetched the goal's id, and its last reply has that id."""
    wrong_depth: int
    """It went this many calls deep into a wrong branch."""
    came_back: bool | None
    """Whether a needed call came in a later turn than the first into a wrong branch. It is None unless it chose
    that branch."""
    took_both: bool
    """Whether its first call into a wrong branch came at once with the right one, which is no choice."""
    detour_tokens: int | None
    """The turns in which every call was wasted took this many tokens. It is None if they were not counted."""


def read_episode(turns: Sequence[Turn], answer: str, problem: Problem) -> Episode:
    solution = problem.solution()
    depths = {problem.premises[solution[0]].subject: 0}
    """For each id that is known, this is how far its kind lies off the path."""
    calls = []
    for number, turn in enumerate(turns):
        known = set(depths)
        for call in turn.calls[: len(turn.results)]:
            pick = place_of(problem, call)
            use = _use_of(call, pick, problem, known, set(depths))
            calls.append(ReadCall(number, pick, use))
            if pick is not None and use in ("needed", "wrong branch"):
                premise = problem.premises[pick]
                depths[premise.subject] = 0 if use == "needed" else depths[premise.reference or ""] + 1

    useful = {call.turn for call in calls if call.use == "needed"}
    strayed = next((call.turn for call in calls if call.use == "wrong branch"), None)
    wasted = [turns[number].tokens or 0 for number in {call.turn for call in calls} - useful]
    is_counted = all(turn.tokens for turn in turns)
    return Episode(
        calls,
        solved=problem.goal in depths and id_of(problem, problem.goal) in answer,
        wrong_depth=max(depths.values()),
        came_back=None
        if strayed is None or strayed in useful
        else any(number > strayed for number in useful),
        took_both=strayed in useful,
        detour_tokens=sum(wasted) if is_counted else None,
    )


def _use_of(call: ToolCall, pick: int | None, problem: Problem, known: set[str], fetched: set[str]) -> Use:
    """`known` has the kinds that were fetched before the call's turn, and `fetched` those before the call."""
    if pick is None:
        return "malformed"
    premise = problem.premises[pick]
    if premise.reference not in known:
        return "invented id"
    if fault_in(problem, call):
        return "malformed"
    if premise.subject in fetched:
        return "repeated"
    return "needed" if pick in problem.solution() else "wrong branch"
