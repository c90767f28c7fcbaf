import re

import pytest

from astray.task.build import SETS, example_set
from astray.task.text import Remedy, worked


@pytest.mark.parametrize("seed", range(20))
def test_each_set_has_the_papers_structure(seed):
    sets = [example_set(seed, number, "apples") for number in range(SETS)]
    assert len({worked(problems, Remedy()) for problems in sets}) == SETS
    for problems in sets:
        assert all(11 <= len(problem.premises) <= 19 for problem in problems)
        assert sorted(len(problem.solution()) for problem in problems) == [3, 4, 5, 6]
        assert sum(any(premise.negated for premise in problem.premises) for problem in problems) == 2
        kinds = [
            (premise.subject.startswith(f"{problem.goal}'s"), index in problem.solution())
            for problem in problems
            for index, premise in enumerate(problem.premises)
            if "'s" in premise.subject
        ]
        assert sorted(kinds) == [(False, False), (False, True), (True, False), (True, True)]


def test_worked_arithmetic_is_right():
    sums = re.findall(r"(\d+)([+-]\d+)=(\d+)", worked(example_set(0, 0, "apples"), Remedy()))
    assert len(sums) == 2 + 3 + 4 + 5
    assert all(int(start) + int(change) == int(result) for start, change, result in sums)
