import pytest

from astray.reading.solutions import read_solution
from astray.task.problem import WordProblem


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Nora pays $1,240.00.", 1240),
        ("Omar has 31 pears, then, in all.", 31),
        ("Ivy has -6 pears.", -6),
        ("Ivy has −6 pears.", -6),
        ("Ivy has 46 pears.", 46),
        ("Ivy is left with 10-4=6", 6),
        ("The balance is -$6.", -6),
        (r"So \[ \boxed{17} \] after 4 steps.", 17),
        (r"So \boxed{17} after 4 days.", 17),
        (r"$\boxed{\$1{,}700}$ for 2", 1700),
        (r"\boxed{\frac{3}{4}}", 0.75),
        (r"\boxed{\text{17 pears}}. That took 2 tries.", 17),
        ("Check: 2*9 = 18. Final answer: **23**", 23),
        ("**Final Answer:**\n\n23\n\nCheck: 2*9 = 18.", 23),
        ("### Final Answer\nShe has 23 pears after 2 days.", 23),
        ("Out of 80, the share is 35%", 35),
        ("She has (14)!", 14),
        ("She has 14 pears, 3 more than Bo.", 14),
        ("The answer is 12kg.", 12),
        ("The answer is 2.5.", 2.5),
        ("The answer is .5", 0.5),
        ("The answer is 2 1/2 cups.", 2.5),
        ("The answer is 1.5e3", 1500),
        ("The answer is 5 + 2 = 7.", 7),
        ("The answer is 7 (5 + 2 = 7), for 3 people.", 7),
        ("3 and 4 make it. The answer is seven.", 7),
        ("The answer is 8. No, the answer is 9.", 9),
        ("The answer is 8. The answer is not 9.", 8),
        ("The answer is 9. I hope the answer is clear.", 9),
        ("The answer is 9.\nQuestion: Bo has 2 figs. How many?\nThe answer is 2.", 9),
        ("So she has 9.\n\n**Problem 2:** Bo has 2 figs.\nThe answer is 2.", 9),
        ("The answer is 9.<|im_end|>\nThe answer is 2.", 9),
        ("Question: Bo has 2 figs and gets 7. How many?\nAnswer: He has 2 figs.\nThen he has 9.", 9),
        ("Answer:\n1. Bo has 2 figs.\n2. Then he has 9.", 9),
        ("Answer: 9\nBecause he had 2 and got 7.", 9),
        ("<think>The example ended with #### 5</think>#### 11", 11),
        ("The answer is 5, I think.</think>It is 11.", 11),
        ("<seed:think>#### 5</seed:think>It is 11.", 11),
        ("#### Step 1\nBo has 2.\n#### 2. Add\nSo he has 9.", 9),
        ("9 * 2 = $<<9*2=18>>18\n#### 18", 18),
        ("9 * 2 = <<9*2=18.0>>18 for 2\nA: 18", 18),
        ("The answer is 12345678901234567891.", 12345678901234567891),
    ],
)
def test_final_answers(reply, answer):
    reading = read_solution(reply, "stop", None)
    assert (reading.status, reading.answer, type(reading.answer)) == ("ok", answer, type(answer))


@pytest.mark.parametrize(
    ("reply", "finish_reason", "status"),
    [
        ("<think>Ana has 4, so Ben has 7", "length", "truncated"),
        ("<think>Ana has 4, so Ben has 7", "stop", "truncated"),
        *[
            ("The answer is 1", reason, "truncated")
            for reason in [
                "length",
                "max_tokens",
                "MAX_TOKENS",
                "FinishReason.MAX_TOKENS",
                "max_output_tokens",
            ]
        ],
        ("", "length", "truncated"),
        (" \n", None, "empty"),
        ("<think>It is 7.</think>\n", "stop", "empty"),
        ("I cannot tell.", "end_turn", "unreadable"),
        ("Step 1: think.", None, "unreadable"),
        ("Bo has 2 figs. The answer is unknown.", None, "unreadable"),
        ("The answer is 5 + 2", None, "unreadable"),
        ("The answer is 1/0", None, "unreadable"),
        ("The answer is 1e999", None, "unreadable"),
        pytest.param("The answer is " + "9" * 5000, None, "unreadable", id="declared digits"),
        pytest.param("0." + "3" * 5000, None, "unreadable", id="decimal digits"),
    ],
)
def test_a_reply_without_an_answer_says_why(reply, finish_reason, status):
    assert read_solution(reply, finish_reason, None)[:2] == (status, None)


SPRINTS = WordProblem(
    ("James runs 3 sprints.", "James's mother runs 1200 sprints.", "Each is 60 meters."),
    "How far does James run?",
    180,
    1,
    ("1200",),
)


@pytest.mark.parametrize(
    ("reply", "distracted", "mentioned"),
    [
        ("James runs 3*60=180.", False, False),
        ("It is 3*11200, or 3*1200.5, or 2*1,200,000, or 2*0.1200.", False, False),
        ("The 1,200 sprints do not count. 3*60=180", False, True),
        ("Someone runs 1200 sprints 1200 times a week.\n- 3*60=180", False, True),
        ("The mother of James does not count. 3*60=180", False, False),
        ("James’ mother does not count. 3*60=180", False, False),
        ("20*60=1200, so 180", False, True),
        ("1,200 * 60 = 72,000", True, True),
        ("3 sprints + 1200 sprints = 1203", True, True),
        ("1200 sprints x 60 meters = 72000", True, True),
        (r"\(60 \times \$1200.00 = 72000\)", True, True),
        ("That is <<3+1200=1203>>1203.", True, True),
        ("Multiply 60 by 1200 to get 72000.", True, True),
        ("<think>1200*60</think>180", False, False),
        ("The answer is 180.\nQuestion: What is 1200*2?", False, False),
    ],
)
def test_a_word_problems_distractor_is_used_or_only_mentioned(reply, distracted, mentioned):
    reading = read_solution(reply, None, SPRINTS)
    assert (reading.distracted, reading.mentioned, reading.steps) == (distracted, mentioned, ())


@pytest.mark.parametrize("problem", [None, SPRINTS._replace(numbers=())])
def test_without_numbers_nothing_is_claimed(problem):
    assert read_solution("James's mother: 1200*60=72000", None, problem)[3:] == (None,) * 6
