"""Problems up to distance 500."""

import json
import re
from collections import Counter

import pytest

import astray
from astray.experiments import mirror
from astray.experiments.base import Arm
from astray.task.build import build
from astray.task.domains import TOPICS
from astray.task.problem import related
from astray.task.text import parse


def twins(distances, index=0, **fields):
    arm = Arm(
        experiment="horizon",
        n=1,
        conditions=("base",),
        distances=distances,
        max_distance=max(distances),
        **fields,
    )
    return arm.twins(index)


@pytest.mark.parametrize(("domain", "branches"), [("apples", 8), *[("natural", 2)] * 6])
def test_names_and_numbers_at_the_farthest_distance(domain, branches, request):
    index = request.node.callspec.indices["domain"]
    problem = twins((500,), index, domain=domain, branches=branches, history=10)[0].problem
    names = [premise.subject.lower() for premise in problem.premises]
    joined = " ".join(names)
    assert len(names) == 11 + branches * 501
    assert all(joined.count(name) == 1 for name in names)
    values, waiting = {}, list(problem.premises)
    while waiting:
        values |= {one.subject: value for one in waiting if (value := one.resolve(values)) is not None}
        waiting = [one for one in waiting if one.subject not in values]
    assert 2 <= min(values.values()) <= max(values.values()) <= min(999, TOPICS[problem.topic].ceiling)


def test_a_deep_record_is_right_and_its_size_linear():
    def record(distance):
        return next(astray.generate("horizon", n=1, conditions="base", distances=distance))

    deep = record(500)
    links = {
        name: (int(amount) * (1 if way == "more" else -1), other)
        for name, amount, way, other in re.findall(
            r"(\w+) has (\d+) (more|fewer) \w+ than (\w+)", deep["problem"]
        )
    }
    name, total, steps = re.search(r"does (\w+) have", deep["question"])[1], 0, 0
    while name in links:
        total, name, steps = total + links[name][0], links[name][1], steps + 1
    assert (total + int(re.search(rf"{name} has (\d+) \w+\.", deep["problem"])[1]), steps) == (
        deep["answer"],
        501,
    )
    assert parse(deep["problem"]).answer() == deep["answer"]
    assert len(json.dumps(deep)) / len(json.dumps(record(250))) == pytest.approx(2, abs=0.15)


def best_rule(contexts, **fields):
    """How often a table, learned on half of the contexts, tells the branch from the goal's and candidates' numbers."""
    wins, tested = Counter(), []
    for index in range(contexts):
        for twin in Arm(experiment="horizon", n=1, conditions=("base",), max_distance=2, **fields).twins(
            index
        ):
            problem, [fork] = twin.problem, twin.forks
            if fork.distance == 2:
                path = problem.solution()
                goal, start = (
                    problem.premises[path[-1]],
                    problem.facts(path[:-2])[problem.premises[fork.right].reference],
                )
                right, wrong = (
                    related(start, *problem.premises[i][1:3]) for i in (fork.right, *fork.distractors)
                )
                case = (
                    (goal.relation, goal.amount // 10, min(right, wrong) // 20),
                    (right > wrong) - (right < wrong),
                )
                if index % 2:
                    tested.append(case)
                else:
                    wins[case[0]] += case[1]
    return sum(0.5 + 0.5 * side * ((wins[key] > 0) - (wins[key] < 0)) for key, side in tested) / len(tested)


@pytest.mark.parametrize("domain", ["apples", "natural"])
def test_the_numbers_do_not_give_the_branch_away(domain):
    assert best_rule(12_000, domain=domain) == pytest.approx(0.5, abs=0.01)


def test_the_rule_finds_the_leak_in_numbers_that_are_drawn_for_one_branch(monkeypatch):
    monkeypatch.setattr(mirror, "build", lambda *nodes, **rest: build(*nodes, **rest | {"mirrored": False}))
    assert best_rule(12_000) > 0.52
