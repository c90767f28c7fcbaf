import hashlib
import json
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.task.heuristics import HEURISTICS
from astray.task.text import parse, render

EVERY = ("base", *HEURISTICS)
LARGEST = {"branches": 8, "max_distance": 20, "history": 10}


def horizon(**fields):
    return Arm(experiment="horizon", n=1, **fields)


def under(problem, subject):
    return sum(1 + under(problem, p.subject) for p in problem.premises if p.reference == subject)


def values_of(problem):
    return problem.facts(list(range(len(problem.premises))) * 32)


@settings(max_examples=40)
@given(
    st.builds(
        horizon,
        seed=st.integers(0, 99),
        branches=st.integers(2, 5),
        max_distance=st.integers(2, 6),
        history=st.integers(0, 4),
        domain=st.sampled_from(["apples", "natural"]),
        conditions=st.just(EVERY),
    )
)
def test_every_twin_is_a_mirrored_fork(arm):
    twins = arm.twins(0)
    assert len({twin.problem.premises for twin in twins if twin.condition == "base"}) == 1
    assert len({(twin.id, twin.condition) for twin in twins}) == arm.branches * arm.max_distance * len(EVERY)
    answers = {twin.id: twin.problem.answer() for twin in twins if twin.condition == "base"}
    for twin in twins:
        problem, [fork] = twin.problem, twin.forks
        solution = problem.solution()
        assert len(solution) == 1 + arm.history + fork.distance
        assert solution[1 + arm.history] == fork.right
        heads = [problem.premises[index] for index in (fork.right, *fork.distractors)]
        assert [under(problem, head.subject) for head in heads] == [arm.max_distance] * arm.branches
        assert len({head.reference for head in heads}) == 1
        assert problem.answer() == answers[twin.id]
        assert parse(render(problem)) == parse(render(problem, question_first=True)) == problem


@pytest.mark.parametrize("domain", ["apples", "natural"])
def test_names_and_counts_hold_at_the_largest_size(domain):
    for index in range(12):
        problem = horizon(domain=domain, conditions=("base",), **LARGEST).twins(index)[0].problem
        values = values_of(problem)
        assert len(values) == len(problem.premises) == 11 + 8 * 21
        assert min(values.values()) >= 2
        assert problem.topic != "age" or max(values.values()) < 100


@pytest.mark.parametrize("branches", [2, 8])
def test_each_cue_marks_every_distractor_and_not_the_right_premise(branches):
    twins = [twin for index in range(5) for twin in horizon(conditions=EVERY, branches=branches).twins(index)]
    bases = {twin.id: twin.problem for twin in twins if twin.condition == "base"}
    for twin in twins:
        problem, [fork] = twin.problem, twin.forks
        marks = {
            "base": lambda problem, fork, i: i != fork.right,
            "overlap": lambda problem, fork, i: problem.premises[i].subject.startswith(f"{problem.goal}'s"),
            "placebo": lambda problem, fork, i: "'s" in problem.premises[i].subject,
            "position": lambda problem, fork, i: i < fork.right,
            "recency": lambda problem, fork, i: i > fork.right,
            "negative": lambda problem, fork, i: problem.premises[i].negated,
            "negation": lambda problem, fork, i: problem.premises[i].has_aside,
        }[twin.condition]
        assert all(marks(problem, fork, index) for index in fork.distractors)
        assert not marks(problem, fork, fork.right)
        assert (problem == bases[twin.id]) == (twin.condition == "base")
        assert (f"{problem.goal}'s" in render(problem)) == (twin.condition == "overlap")


def test_only_overlap_needs_a_context_for_each_distance():
    contexts = defaultdict(set)
    for twin in horizon(conditions=EVERY).twins(0):
        contexts[twin.condition].add(twin.problem.premises)
    sizes = {name: len(found) for name, found in contexts.items()}
    assert sizes == dict.fromkeys(EVERY, 2) | {"base": 1, "overlap": 6}


@pytest.mark.parametrize("branches", [2, 3])
def test_only_the_question_tells_which_relative_carries_overlap(branches):
    arm = horizon(conditions=("overlap", "overlap:right"), branches=branches, distances=(2, 5))
    for twin in (twin for index in range(10) for twin in arm.twins(index)):
        problem, [fork] = twin.problem, twin.forks
        heads = [problem.premises[index].subject for index in (fork.right, *fork.distractors)]
        namesakes = [head.partition("'s ")[0] for head in heads]
        assert all("'s " in head for head in heads)
        cue_is_right = twin.condition == "overlap:right"
        assert [name == problem.goal for name in namesakes] == [cue_is_right] + [not cue_is_right] * (
            branches - 1
        )
        assert len({mentions(problem, name) for name in namesakes}) == 1


def mentions(problem, subject):
    return sum((p.subject == subject) + (p.reference == subject) for p in problem.premises)


def goal_premise(problem):
    return problem.solution()[-1]


BLIND_RULES = {
    "position": lambda problem, i: i,
    "name length": lambda problem, i: len(problem.premises[i].subject),
    "number size": lambda problem, i: problem.premises[i].amount,
    "mention count": lambda problem, i: mentions(problem, problem.premises[i].subject),
    "subtree size": lambda problem, i: under(problem, problem.premises[i].subject),
}
GOAL_RULES = {
    "near the goal's premise": lambda problem, i: abs(i - goal_premise(problem)),
    "a name as long as the goal's": lambda problem, i: abs(
        len(problem.premises[i].subject) - len(problem.goal)
    ),
    "a number near the goal's": lambda problem, i: abs(
        problem.premises[i].amount - problem.premises[goal_premise(problem)].amount
    ),
    "the goal's relation": lambda problem, i: (
        problem.premises[i].relation == problem.premises[goal_premise(problem)].relation
    ),
}


@pytest.mark.parametrize(("domain", "branches"), [("apples", 2), ("natural", 2), ("apples", 3)])
@pytest.mark.parametrize(
    ("rules", "contexts", "tolerance"),
    [(BLIND_RULES, 50, 1e-9), (GOAL_RULES, 1200, 0.035)],
    ids=["blind", "goal"],
)
def test_no_surface_rule_beats_chance(domain, branches, rules, contexts, tolerance):
    """A rule that ignores the goal is exactly at chance, so it needs few contexts. Any other is within noise."""
    arm = horizon(conditions=("base",), domain=domain, branches=branches, distances=(2, 3, 4, 5))
    wins = Counter()
    for twin in (twin for index in range(contexts) for twin in arm.twins(index)):
        [fork] = twin.forks
        for name, rule in rules.items():
            scores = [rule(twin.problem, index) for index in (fork.right, *fork.distractors)]
            for best in (min, max):
                wins[name, best, fork.distance] += (scores[0] == best(scores)) / scores.count(best(scores))
    assert len(wins) == len(rules) * 2 * 4
    for count in wins.values():
        assert count / contexts / branches == pytest.approx(1 / branches, abs=tolerance)


def test_the_natural_domain_has_the_same_graphs_in_varied_words():
    def graph(twin):
        return [(premise.subject, premise.reference) for premise in twin.problem.premises], twin.problem.goal

    natural = [horizon(domain="natural").twins(index) for index in range(60)]
    assert [list(map(graph, twins)) for twins in natural] == [
        list(map(graph, horizon().twins(index))) for index in range(60)
    ]
    assert len({twins[0].problem.topic for twins in natural}) == 6
    words = " ".join(render(twins[0].problem) for twins in natural)
    assert all(word in words for word in ("twice", "half", "years older", "dollars", "kilometers"))


def test_generate_gives_the_distance():
    records = list(
        astray.generate("horizon", n=2, max_distance=3, branches=3, history=0, conditions="overlap")
    )
    assert Counter(record["distance"] for record in records) == {1: 12, 2: 18, 3: 18}
    for record in records:
        roles = Counter(premise["role"] for premise in record["premises"])
        assert (roles["solution"], roles["distractor"]) == (1 + record["distance"], 2)


def test_problems_and_prompts_are_pinned():
    """Published numbers and resumed runs rely on this text, on every Python version."""
    arms = [horizon(conditions=EVERY[:6], domain=domain) for domain in ("apples", "natural")]
    requests = [
        trial.score_request() for arm in arms for index in range(5) for trial in trials_of(arm, index)
    ]
    assert (
        hashlib.sha256(json.dumps([(one.prompt[:3], one[1]) for one in requests]).encode()).hexdigest()[:16]
        == "1d217b45713e827a"
    )
