from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from astray import UsageError
from astray.task.problem import Premise, Problem
from astray.task.text import parse, render, solution_lines

TABLE_2 = parse(
    "Context: Peggy has 5 apples. Walter has 2 more apples than Peggy. Judy’s mother has 3 less apples than "
    "Peggy. Judy has 4 more apples than Walter has.\nQuestion: How many apples does Judy have?"
)
NAMES = ["Sam", "Sammy", "Judy", "Judy's son", "Zoe", "Eve", "Mary-Ann"]


@st.composite
def problems(draw):
    """A forest with some denials, one of which may be about a subject that is also defined."""
    names = draw(st.permutations(NAMES))[: draw(st.integers(1, len(NAMES)))]
    premises, reachable = [], []
    for place, name in enumerate(names):
        reference = draw(st.sampled_from([None, *names[:place]]))
        relation = draw(st.sampled_from(["more", "fewer"])) if reference else "value"
        negated = place > 0 and draw(st.integers(0, 4)) == 0
        premises.append(Premise(name, relation, draw(st.integers(0, 99)), reference, negated))
        if not negated and (reference is None or reference in reachable):
            reachable.append(name)
    if draw(st.booleans()):
        premises.append(Premise(names[-1], "value", 7, None, True))
    return Problem(tuple(draw(st.permutations(premises))), draw(st.sampled_from(reachable)), "apples")


def after(state, premise):
    usable = not premise.negated and (premise.reference is None or premise.reference in state)
    return state | {premise.subject} if usable else state


def shortest_paths(problem, start):
    """Every shortest way to the goal, by breadth-first search of the graph of states."""
    queue, found = deque([(start, [])]), []
    while queue:
        state, path = queue.popleft()
        if found and len(path) > len(found[0]):
            break
        if problem.goal in state:
            found.append(path)
            continue
        steps = [(after(state, premise), [*path, i]) for i, premise in enumerate(problem.premises)]
        queue.extend(step for step in steps if step[0] != state)
    return found


def test_the_papers_example():
    assert TABLE_2.solution() == [0, 1, 3]
    assert TABLE_2.answer() == 11
    assert [TABLE_2.distance(history) for history in ([], [1], [1, 0], [1, 0, 1])] == [3, 3, 2, 1]
    assert TABLE_2.is_solution([0, 2, 1, 3])
    assert not TABLE_2.is_solution([0, 3])
    assert not TABLE_2.is_solution([0, 1, 3, 2])
    assert TABLE_2.forks([2]) == ((2, 1, (2,)),)
    assert solution_lines(TABLE_2)[0] == (
        "Peggy has 5 apples, and Walter has 2 more apples than Peggy. So, Walter has 5+2=7 apples."
    )


@given(problems())
def test_the_minimal_solution_is_the_only_shortest_path(problem):
    assert shortest_paths(problem, frozenset()) == [problem.solution()]
    assert problem.is_solution(problem.solution())


@given(problems(), st.data())
def test_distance_equals_a_search_of_the_state_graph(problem, data):
    history = data.draw(st.lists(st.integers(0, len(problem.premises) - 1), max_size=12))
    state = frozenset()
    for step in history:
        state = after(state, problem.premises[step])
    assert problem.distance(history) == len(shortest_paths(problem, state)[0])


@given(problems())
def test_text_parses_back(problem):
    assert parse(render(problem)) == problem


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ("Bob has 2 apples.", "no premise defines Eve"),
        ("Eve has 2 apples. Eve has 3 apples.", "more than one"),
        ("Eve has 2 more apples than Bob. Bob has 2 more apples than Eve.", "circular"),
        ("Eve likes apples.", "not in a known form"),
    ],
)
def test_a_problem_without_one_solution_is_refused(context, message):
    with pytest.raises(UsageError, match=message):
        parse(f"Context: {context}\nQuestion: How many apples does Eve have?").solution()
