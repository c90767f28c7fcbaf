import json

import pytest

import astray
from astray.errors import UsageError
from astray.experiments.data import DataFile
from astray.experiments.observing import observe_solution
from astray.reading.solutions import read_solution
from astray.task.problem import WordProblem
from astray.task.text import parse

HATS = WordProblem(
    ("Josh buys 3 hats for $6 each.", "Larry buys 17 hats."), "How much does Josh pay?", 18, 1, ("17",)
)
PREMISES = [
    "Ivan has 16 more apples than Olivia.",
    "Walter has 31 more apples than Kevin.",
    "Yvonne has 20 more apples than Olivia.",
    "Kevin has 35 fewer apples than Ivan.",
    "Olivia has 60 apples.",
]
APPLES = parse(f"Context: {' '.join(PREMISES)}\nQuestion: How many apples does Walter have?")
SOLVED = "Olivia has 60 apples.\nIvan has 60 + 16 = 76.\nKevin has 76 - 35 = 41.\nWalter has 41 + 31 = 72.\n"


@pytest.mark.parametrize(
    "reply",
    [
        r"\[ 17 \text{ hats} \times 6 \text{ dollars} = 102 \]",
        r"\[ 6 \text{ dollars/hat} \cdot 17 \text{ hats} = 102 \]",
        r"\(17\) × \(6\) = 102",
        r"\(17\) * \(6\) = 102",
        r"17 \* 6 = 102",
        "17 · 6 = 102",
        "**17** × **6** = 102",
        "**17** * **6** = 102",
        "Larry buys 17 hats.\n3 + 17 = 20 hats.\nThe final answer is 120.",
        "The final answer is 17.",
    ],
)
def test_uses_of_a_distractor(reply):
    assert read_solution(reply, None, HATS).distracted


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{3 \text{ hats} \times 6 = 18}",
        "**Final answer:** Josh pays $18.\n\nLarry's 17 hats are irrelevant.",
        "**Final answer:** Josh pays $18.\n\nLarry has 17 hats of his own.",
        "**Answer: Josh pays $18.**\n\n(Larry's 17 hats are irrelevant.)",
        "3 × 6 = 18\n**Answer:** Josh pays $18.\nLarry has 17 hats of his own.",
        "### Final Answer\nJosh pays **$18**.\n\nNote: Larry's 17 hats don't matter.",
        "Josh pays $18. Larry buys 17 hats, but that is irrelevant.",
        "Since Larry's 17 hats are irrelevant, Josh pays $18.",
        "Josh pays $18, which is not affected by Larry.",
        "Josh pays **$18** for the 3 hats.",
        "Josh pays **$18** and gets 3 hats.",
        "3 × 6 = 18\nJosh pays $18 for 3 hats.",
        "2 × 6 = 12\nWith 12 paid and 6 to go, Josh pays 18.",
        "**Answer:** For the 3 hats, Josh pays **$18**.",
        "3 × 6 = 18\nAnswer: Josh gets 3 hats for $18.",
        "The final answer is the cost of 3 hats, which is $18.",
        "The final answer is 18.\n\nLet me know if you'd like the answer: for 2 people.",
        "3 × 6 = 18\nCheck: 18 / 3 = 6 ✓",
        "3 × 6 = 19\nCheck: 19 / 3 is not 6. Wait, 3 × 6 = 18",
        "**Problem:** determine the total cost of the purchase.\n3*6=18\nThe answer is 18.",
        "3*6=18\nQuestion: what about scarves?\n2*2=4",
    ],
)
def test_the_answer_among_other_numbers(reply):
    reading = read_solution(reply, None, HATS)
    assert (reading.answer, reading.distracted) == (18, False)


@pytest.mark.parametrize("ending", ["", "\n\nI cannot tell."])
@pytest.mark.parametrize(
    ("problem", "lines"), [(APPLES, PREMISES), (APPLES, PREMISES[::-1]), (HATS, HATS.sentences)]
)
def test_restated_premises_are_no_answer(problem, lines, ending):
    listed = "Given:\n" + "\n".join(f"- {line}" for line in lines)
    assert read_solution(listed + ending, None, problem)[:2] == ("unreadable", None)
    assert read_solution(f"{listed}\nThe answer is 60.", None, problem).answer == 60


@pytest.mark.parametrize(
    "reply",
    [
        f"**Walter has 72 apples.**\n\n{SOLVED}",
        f"Walter has **72** apples.\n\nHere's why:\n{SOLVED}",
        f"**Question:** How many apples does he have?\n{SOLVED}",
        f"Here is how.\n\n**Context:** we start from the known value.\n{SOLVED}",
        f"**Problem:** Find how many apples Walter has, using the 5 facts.\n{SOLVED}",
        f"{SOLVED}Check: Walter (72) - Kevin (41) = 31 ✓\nKevin (41) + 35 = 76 = Ivan ✓",
        f"{SOLVED}### Verification\nIvan = 60 + 16 = 76\nWalter - Kevin = 72 - 41 = 31",
        f"{SOLVED}Walter (72) - Kevin (41) = 31",
        f"{SOLVED.replace('72', '73')}Check: Walter = 41 + 31 = 72",
    ],
)
def test_words_around_a_solution_leave_it_minimal(reply):
    reading = read_solution(reply, None, APPLES)
    assert (reading.answer, reading.minimal) == (72, True)


def test_a_bare_value_for_the_goal_is_an_answer_without_steps():
    assert read_solution("Walter has 72 apples.", None, APPLES)[:3] == ("ok", 72, ())


def test_a_distractor_worked_out_in_a_check_is_used():
    assert read_solution(f"{SOLVED}Check: Yvonne has 60 + 20 = 80.", None, APPLES).distracted


@pytest.mark.parametrize("heading", ["Question: How many does Peggy have?", "Context: Ivan has 99 apples."])
def test_a_heading_with_new_people_or_numbers_opens_another_problem(heading):
    assert read_solution(f"{heading}\n{SOLVED}", None, APPLES)[:3] == ("unreadable", None, ())


@pytest.mark.parametrize(
    ("reply", "outcome", "mentioned"),
    [
        ("The final answer is 18.", "other", 0),
        ("The final answer is 3/4.", "other", 0),
        ("Larry is irrelevant. 3 hats × $6 = $18.", "right", 0),
        ("Multiply 3 by 6 to get 18.", "right", 0),
        ("The final answer is 17.", "distractor", 1),
    ],
)
def test_a_word_problems_outcome(reply, outcome, mentioned):
    solved = observe_solution(0, None, "base", HATS, 18, read_solution(reply, None, HATS))
    assert (solved.outcome, solved.mentioned) == (outcome, mentioned)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (SOLVED, "right"),
        (f"Yvonne has 60 + 20 = 80.\n{SOLVED}", "distractor"),
        (f"Peter has 3 more apples than Olivia.\n{SOLVED}", "other"),
        ("Olivia has 60 apples. The answer is 72.", "other"),
    ],
)
def test_only_a_solution_with_no_wrong_turn_is_right(reply, outcome):
    solved = observe_solution(0, None, "base", APPLES, 72, read_solution(reply, None, APPLES))
    assert solved.outcome == outcome


def written(tmp_path, rows):
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("listed", "number"), [(["79,000"], "79000"), ("5, 79,000", "79,000"), ("100,200", "200")]
)
def test_commas_in_distractor_numbers(tmp_path, listed, number):
    row = {"problem": "Al has 79,000, 100 and 200. How many has Bo?", "distractor_numbers": listed}
    path = written(tmp_path, [row | {"output": f"{one} + 1 = 2"} for one in (number, 79)])
    assert [grade["distracted"] for grade in astray.grade(path)] == [True, False]


@pytest.mark.parametrize(("have", "line"), [("yyny", 3), ("ynn", 1), ("yn", 2)])
def test_a_file_with_only_some_distractors_names_the_odd_row(tmp_path, have, line):
    row = {"question": "Bo has 3 figs. Al has 9. How many has Bo?", "answer": 3}
    rows = [row | {"distractor_numbers": ["9"] * (one == "y")} for one in have]
    with pytest.raises(UsageError, match=f"Line {line} "):
        DataFile(written(tmp_path, rows))


def test_the_spelling_of_an_answer_does_not_change_the_distractor(tmp_path):
    question = "Josh buys 9 hats. The shop is small. Josh buys 5 caps. How many things does Josh buy?"
    files = [
        DataFile(written(tmp_path, [{"question": question, "answer": answer}] * 8))
        for answer in ("14", "1.4E+01")
    ]
    plain, exponent = (file.experiment.from_file(file, ("base",), 0)[0] for file in files)
    assert [plain.twins(n) for n in range(8)] == [exponent.twins(n) for n in range(8)]
