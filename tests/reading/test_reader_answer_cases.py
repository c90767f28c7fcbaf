"""Replies in the styles of strong models. The cases are model-written and model-labelled."""

import json
import random
from pathlib import Path

import pytest

import astray
from astray.reading.solutions import read_solution
from astray.task.problem import WordProblem

FILE = Path(__file__).with_name("answer_cases.jsonl")
CASES = [json.loads(line) for line in FILE.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module", params=[0, 84], ids="gold={}".format)
def grades(request, tmp_path_factory):
    """The cases graded against a gold answer that is none of theirs, or that is a number in many of them."""
    path = tmp_path_factory.mktemp("cases") / "cases.jsonl"
    path.write_text("".join(json.dumps(case | {"answer": request.param}) + "\n" for case in CASES))
    return list(astray.grade(path))


@pytest.mark.parametrize("index", range(len(CASES)), ids=lambda index: f"{CASES[index]['kind']}-{index + 1}")
def test_a_case_is_read_as_labelled_whatever_the_gold_answer(grades, index):
    assert {name: grades[index][name] for name in ("status", "answer")} == CASES[index]["expect"]


def test_numbers_of_the_problem_never_displace_the_result():
    draw = random.Random(0)
    leads = [
        "",
        "So ",
        "Therefore, ",
        "After {days} days, ",
        "At ${rate} a day, ",
        "With {days} days of work, ",
    ]
    tails = [
        "",
        " in {days} days",
        " for her {days}-day job",
        " ({days} days at ${rate})",
        " by working {days} days",
    ]
    works = ["", "{days} × {rate} = {pay}\n", "\\[ {days} \\text{{ days}} \\times \\${rate} = \\${pay} \\]\n"]
    for _ in range(300):
        days, rate = draw.randint(2, 30), draw.randint(2, 99)
        problem = WordProblem((f"Ida earns ${rate} a day.",), f"How much does she earn in {days} days?", None)
        claim = draw.choice(["Ida earns ${pay:,}", "she makes **${pay}**", "the pay is {pay} dollars"])
        style = (
            draw.choice(works)
            + draw.choice(["", "Answer: "])
            + draw.choice(leads)
            + claim
            + draw.choice(tails)
        )
        reply = style.format(days=days, rate=rate, pay=days * rate) + "."
        assert read_solution(reply, "stop", problem).answer == days * rate, reply


def test_any_mix_of_these_replies_has_an_answer_exactly_if_it_is_ok():
    draw = random.Random(0)
    pieces = [word for case in CASES for word in case["output"].split(" ")] + [
        "9" * 290,
        "1e-99",
        "0",
        "\n",
    ] * 20
    for _ in range(600):
        problem = draw.choice([None, WordProblem((), draw.choice(CASES)["problem"], None)])
        reading = read_solution(" ".join(draw.choices(pieces, k=draw.randrange(25))), None, problem)
        assert (reading.answer is not None) == (reading.status == "ok")


def test_reference_solutions_are_read_without_their_declared_answer(outside_data):
    lines = outside_data("gsm8k-model-solutions.jsonl").read_text().splitlines()
    agreed = 0
    for row in map(json.loads, lines):
        work, _, answer = row["ground_truth"].rpartition("\nA:")
        reading = read_solution(work, None, WordProblem((), row["question"], None))
        agreed += reading.answer == float(answer.replace(",", ""))
    assert (len(lines), agreed) == (1319, 1314)
