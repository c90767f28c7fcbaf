"""Replies that are easy to misread. The cases are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

import astray

FILE = Path(__file__).with_name("misread_answers.jsonl")
CASES = [json.loads(line) for line in FILE.read_text(encoding="utf-8").splitlines()]
AMBIGUOUS = ("42.000", "2.250")
"""The answers that have one value in German and another in English."""
each_case = pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])


def graded(case, folder, **options):
    (path := folder / "row.jsonl").write_text(json.dumps(case))
    [grade] = astray.grade(path, **options)
    return {name: grade[name] for name in ("status", "answer")}


@each_case
def test_without_a_language_only_an_ambiguous_number_is_unreadable(case, tmp_path):
    unreadable = {"status": "unreadable", "answer": None}
    assert graded(case, tmp_path) == (unreadable if case["output"].endswith(AMBIGUOUS) else case["expect"])


@each_case
def test_in_its_language_a_case_is_read_as_labelled(case, tmp_path):
    problem = case["problem"]
    language = (
        "de" if "Wie viel" in problem else "en" if problem.isascii() else "ja" if "です" in problem else "zh"
    )
    assert graded(case, tmp_path, language=language) == case["expect"]


def test_a_question_that_compares_is_not_answered_by_its_verb_alone(tmp_path):
    case = {
        "problem": "Imani wants to run 42 km. She ran 8 km and 20 km. How much farther must she run?",
        "output": "Imani has run a total of 8 + 20 = 28 km, which leaves 14 km to go.",
    }
    assert graded(case, tmp_path)["answer"] == 14


@pytest.mark.parametrize("output", [r"\boxed{\pm 63}", "The answer is ±63.", "The answer is +/- 63."])
def test_a_number_with_both_signs_is_no_answer(output, tmp_path):
    case = {"problem": "What number has the square 3969?", "output": output}
    assert graded(case, tmp_path) == {"status": "unreadable", "answer": None}
