from collections import Counter
from math import log

import pytest

from astray.experiments.observing import observe_scores
from astray.experiments.trials import Reply


def reply(probabilities, verbs=("has",), name="x"):
    logprobs = [log(p) for p in probabilities]
    return Reply(
        id=name, condition="base", distance=2, right=0, distractors=[1], verbs=verbs, logprobs=logprobs
    )


def test_a_subject_is_summed_over_its_verbs():
    seen = observe_scores(0, reply([0.01, 0.29, 0.2, 0.2, 0.05, 0.05], verbs=["doesn't", "has"]))
    assert seen.outcome == "distractor"
    assert (seen.log_odds, seen.at_fork, seen.outside) == pytest.approx((log(0.4 / 0.3), 0.7, 0.2))


def test_another_premise_is_counted_as_other():
    assert observe_scores(0, reply([0.2, 0.1, 0.6])).outcome == "other"


def test_a_tie_does_not_favour_the_first_premise():
    outcomes = Counter(observe_scores(0, reply([0.3, 0.3, 0.1], name=f"p{i}")).outcome for i in range(400))
    assert outcomes == pytest.approx({"right": 200, "distractor": 200}, abs=35)
