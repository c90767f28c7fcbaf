import re

import pytest

from astray.gsm8k.examples import worked_examples


@pytest.mark.parametrize("number", range(5))
def test_a_set_varies_kind_place_and_length(number):
    examples = worked_examples(number)
    added = [problem.sentences[problem.distractor] for problem, _ in examples]
    assert sorted(solution.count("\n") for _, solution in examples) == [1, 2, 3, 4]
    assert sum("n't " in sentence for sentence in added) == 1
    assert sum("'s " in sentence for sentence in added) == 1
    assert sum(problem.distractor == 0 for problem, _ in examples) == 1
    assert len({len(problem.sentences) - problem.distractor for problem, _ in examples}) >= 2


@pytest.mark.parametrize("number", range(5))
def test_solutions_are_right_and_ignore_the_distractor(number):
    for problem, solution in worked_examples(number):
        *steps, last = solution.split("\n")
        for step in steps:
            left, result = re.search(r"(\d[\d .+*/-]*) = (\d+)", step).groups()
            assert eval(left) == int(result)
        assert (int(result), last) == (problem.answer, f"The final answer is {result}.")
        rest = [*problem.sentences, problem.question, solution]
        assert re.findall(r"\d+", rest.pop(problem.distractor)) == list(problem.numbers)
        assert set(re.findall(r"\d+", " ".join(rest))).isdisjoint(problem.numbers)


def test_sets_differ_and_end_at_four():
    assert len({tuple(worked_examples(number)) for number in range(5)}) == 5
    with pytest.raises(ValueError, match="0 to 4"):
        worked_examples(5)
