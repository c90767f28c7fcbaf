"""One seed of each reasoner that is built to fool astray. docs/calibration.md reports many."""

import pytest
from fooling_reasoners import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_it_gets_the_right_answer(case):
    answer = case.answer(seed=1000)
    assert case.is_right(answer), (answer.horizon, answer.report["trends"])
