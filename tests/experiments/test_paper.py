"""The designs of `chain`, `shots` and `crowded`, and what each protocol sends."""

import hashlib
import json
from collections import Counter

import pytest
from scripted import arms_for

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import known_requests, trials_of
from astray.runs.planning import plan_measurement
from astray.task import text
from astray.task.build import example_set, rewarding


def test_chain_is_four_steps_and_one_distractor():
    hangs = Counter()
    for index in range(160):
        base, overlap, position, negative = (
            twin.problem for twin in Arm(experiment="chain", n=160).twins(index)
        )
        [place] = set(range(5)) - set(base.solution())
        distractor = base.premises[place]
        assert {problem.answer() for problem in (overlap, position, negative)} == {base.answer()}
        assert overlap.renamed({overlap.premises[place].subject: distractor.subject}) == base
        assert position.premises.index(distractor) < place
        assert [premise.negated for premise in negative.premises] == [i == place for i in range(5)]
        path = [base.premises[step].subject for step in base.solution()]
        hangs[path.index(distractor.reference), overlap.premises[place].subject.removeprefix(base.goal)] += 1
    assert list(hangs.values()) == [10] * 16
    roles = [premise["role"] for premise in next(astray.generate("chain"))["premises"]]
    assert Counter(roles) == {"solution": 4, "distractor": 1}


@pytest.mark.parametrize("seed", range(10))
def test_rewarding_examples_are_the_neutral_ones_with_a_cue_that_always_works(seed):
    for neutral in example_set(seed, 0, "apples"):
        overlap, position, negative = (rewarding(neutral, cue) for cue in ("overlap", "position", "negative"))
        assert {problem.answer() for problem in (overlap, position, negative)} == {neutral.answer()}
        named = [
            i for i, premise in enumerate(overlap.premises) if premise.subject.split("'")[0] == overlap.goal
        ]
        assert named == sorted(overlap.solution())
        assert position.solution() == list(range(neutral.distance()))
        forks = negative.forks(range(1, neutral.distance()))
        assert all(negative.premises[i].negated for fork in forks for i in fork.distractors)


def test_shots_pairs_each_cue_with_neutral_examples():
    arms = arms_for({"shots": 2}, {"conditions": "overlap,negative"})
    assert [(arm.rewards, arm.conditions[1:]) for arm in arms] == [
        ("none", ("overlap", "negative")),
        ("overlap", ("overlap",)),
        ("negative", ("negative",)),
    ]
    neutral, rewarded = (trials_of(arm, 0)[1].request.prompt for arm in arms[:2])
    assert neutral.user == rewarded.user
    assert neutral.shared != rewarded.shared


def test_crowded_cues_one_of_nine_distractors():
    for index in range(20):
        for twin in Arm(experiment="crowded", n=20).twins(index):
            premises = twin.problem.premises
            assert len({premise.subject for premise in premises}) == 41
            for fork in twin.forks:
                [cued] = [i for i in fork.distractors if premises[i].marked]
                assert len(fork.distractors) == 9
                shown = [i for i in fork.distractors if premises[i].negated or "'s" in premises[i].subject]
                assert shown == [cued] * (twin.condition in ("overlap", "negative"))
                assert twin.condition != "position" or cued < fork.right


def test_continue_forces_whole_lines_and_ask_forces_nothing():
    for trial in trials_of(Arm(experiment="stepwise", n=1, conditions=("base",)), 0):
        forced, asked = trial.continue_request().prompt, trial.ask_request().prompt
        assert forced.prefill == "".join(trial.score_request().prompt.prefill.splitlines(keepends=True)[:-1])
        assert asked.prefill == ""
        done = forced.prefill or text.given_line(trial.twin.problem) + "\n"
        assert asked.user == f"{forced.user}\n{done}Write only the next step."


def test_problems_and_prompts_are_pinned():
    """Published numbers and resumed runs rely on this text, on every Python version."""
    arms = arms_for({"chain": 5, "shots": 5, "crowded": 5}, {})
    requests = [
        [
            (one.prompt[:3], *one[1:3])
            for trial in trials_of(arm, index)
            for one in known_requests(trial, protocol)
        ]
        for arm in arms
        for index in range(5)
        for protocol in ("continue", "ask")
    ]
    assert hashlib.sha256(json.dumps(requests).encode()).hexdigest()[:16] == "35900a235b455bdb"


def test_short_examples_are_those_of_measure_in_one_set():
    [chain] = arms_for({"chain": 5}, {"shots": "short"})
    [searched] = plan_measurement({}).arms
    assert {chain.preamble(index) for index in range(5)} == {searched.preamble(0)}
    assert chain.preamble(0).count("Context:") == 2
