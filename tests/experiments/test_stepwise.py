import hashlib
import json
import re
from collections import Counter

import pytest

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import trials_of

ARM = Arm(experiment="stepwise", n=300)
TWINS = [{twin.condition: twin for twin in ARM.twins(index)} for index in range(ARM.n)]


def cued(twin):
    return [fork.distractors[0] for fork in twin.forks]


def size_under(problem, subject):
    return sum(1 + size_under(problem, p.subject) for p in problem.premises if p.reference == subject)


def test_the_tree_is_table_5():
    for twins in TWINS:
        twin = twins["base"]
        problem = twin.problem
        assert len({premise.subject for premise in problem.premises}) == 17
        assert problem.distance() == 5
        assert [(fork.distance, len(fork.distractors)) for fork in twin.forks] == [(4, 1), (3, 1), (2, 1)]
        assert [size_under(problem, problem.premises[i].subject) for i in cued(twin)] == [6, 2, 0]
        assert min(problem.facts(list(range(17)) * 5).values()) >= 2


def test_twins_differ_in_the_cue_alone():
    for twins in TWINS:
        base, marked = twins["base"].problem, cued(twins["base"])

        overlap = twins["overlap"].problem
        names = {overlap.premises[i].subject: base.premises[i].subject for i in marked}
        assert len(names) == 3
        assert all(name.startswith(f"{base.goal}'s ") for name in names)
        assert overlap.renamed(names) == base

        negative = twins["negative"].problem
        assert [i for i, premise in enumerate(negative.premises) if premise.negated] == sorted(marked)
        assert tuple(premise._replace(negated=False) for premise in negative.premises) == base.premises

        position = twins["position"].problem
        moved = {base.premises[i] for i in marked}
        assert position != base
        assert sorted(position.premises) == sorted(base.premises)
        assert [p for p in position.premises if p not in moved] == [
            p for p in base.premises if p not in moved
        ]
        assert all(fork.distractors[0] < fork.right for fork in twins["position"].forks)


def test_kinship_words_are_exactly_balanced_over_steps():
    overlaps = [twins["overlap"] for twins in TWINS]
    words = Counter(
        (step, twin.problem.premises[index].subject.split()[1])
        for twin in overlaps
        for step, index in enumerate(cued(twin))
    )
    assert len(words) == 3 * 4
    assert set(words.values()) == {75}


@pytest.fixture(scope="module")
def bases():
    arm = Arm(experiment="stepwise", n=2000, conditions=("base",))
    return [arm.twins(index)[0] for index in range(arm.n)]


@pytest.mark.parametrize("step", range(3))
def test_order_and_more_or_fewer_are_fair_at_each_step(bases, step):
    forks = [(twin.problem.premises, twin.forks[step]) for twin in bases]
    shares = [
        sum(fork.right < fork.distractors[0] for _, fork in forks),
        sum(premises[fork.right].relation == "more" for premises, fork in forks),
        sum(premises[fork.distractors[0]].relation == "more" for premises, fork in forks),
    ]
    assert shares == pytest.approx([1000] * 3, abs=80)


def test_a_problem_depends_on_seed_and_index_alone():
    few = list(astray.generate("stepwise", n=2, seed=1, conditions="position"))
    many = list(astray.generate("stepwise", n=5, seed=1))
    assert few == [record for record in many[:8] if record["condition"] in ("base", "position")]
    others = {record["problem"] for record in astray.generate("stepwise", n=5, seed=2)}
    assert not others & {record["problem"] for record in many}


def test_problems_and_prompts_are_pinned():
    """Published numbers and resumed runs rely on this text, on every Python version."""
    requests = [trial.score_request() for index in range(10) for trial in trials_of(ARM, index)]
    assert (
        hashlib.sha256(json.dumps([(one.prompt[:3], one[1]) for one in requests]).encode()).hexdigest()[:16]
        == "53fc7c0f6ad8cb21"
    )


def test_records_can_be_solved_from_their_text():
    for record in astray.generate("stepwise", n=30):
        roles = Counter(premise["role"] for premise in record["premises"])
        assert roles == {"solution": 5, "distractor": 3, "filler": 9}
        path = [premise["text"] for premise in record["premises"] if premise["role"] == "solution"]
        total = sum(int(re.search(r"\d+", text)[0]) * (-1 if "fewer" in text else 1) for text in path)
        assert total == record["answer"]


def test_the_right_steps_are_forced_and_every_subject_is_scored():
    for trial in trials_of(ARM, 0):
        request, problem = trial.score_request(), trial.twin.problem
        *lines, opening = request.prompt.prefill.split("\n")
        assert len(lines) == 4 - trial.fork.distance
        assert re.fullmatch(rf"{problem.premises[trial.fork.right].reference} has \d+ \w+, and", opening)
        verbs = ["doesn't", "has"] if trial.twin.condition == "negative" else ["has"]
        assert list(request.candidates) == [
            f" {p.subject} {verb}" for p in problem.premises for verb in verbs
        ]


def test_example_sets_rotate_and_twins_share_one():
    preambles = [{trial.preamble for trial in trials_of(ARM, index)} for index in range(6)]
    assert all(len(one) == 1 for one in preambles)
    assert len(set.union(*preambles)) == 5
    assert preambles[0] == preambles[5]
