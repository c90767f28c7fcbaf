"""Which way a reply takes at a fork, when it speaks of more than one."""

import pytest

from astray.reading.solutions import read_next, read_solution
from astray.task.problem import Premise, Problem

FRANK, IVAN, ASIDE, TRENT, VICTOR, CAROL, OLIVIA, SAM = range(8)
PATH = [FRANK, IVAN, TRENT, VICTOR, CAROL]


def problem_with(aside, after=25):
    premises = (
        Premise("Frank", "value", 71),
        Premise("Ivan", "fewer", 17, "Frank"),
        aside,
        Premise("Trent", "fewer", 20, "Ivan"),
        Premise("Victor", "more", 13, "Trent"),
        Premise("Carol", "more", 3, "Victor"),
        Premise("Olivia", "more", after, aside.subject),
        Premise("Sam", "value", 42),
    )
    return Problem(premises, "Carol", "pencils")


PLAIN = problem_with(Premise("Carol's mother", "more", 45, "Ivan"))
TIED = problem_with(Premise("Ursula", "fewer", 20, "Ivan"))
START = "Frank has 71 pencils. Ivan has 71-17=54 pencils.\n"
END = "\nVictor has 34+13=47 pencils. Carol has 47+3=50 pencils."
MOTHER_IS = "Carol's mother has 45 more pencils than Ivan"
TRENT_IS = "Trent has 20 fewer pencils than Ivan"
VICTOR_IS = "Victor has 13 more pencils than Trent"
CAROL_IS = "Carol has 3 more pencils than Victor"
STEP = f"{TRENT_IS}. So, Trent has 54-20=34 pencils."


def pick(reply, problem=PLAIN, finish_reason="stop", *, skip_repeats=True):
    """The premise, or the status if there is no pick."""
    step = read_next(reply, finish_reason, problem, [FRANK, IVAN], skip_repeats=skip_repeats)
    return step.premise if step.status == "ok" else step.status


def whole(reply, problem=PLAIN):
    reading = read_solution(START + reply, "stop", problem)
    return [step.premise for step in reading.steps], reading.distracted


@pytest.mark.parametrize(
    "reply",
    [
        f"{MOTHER_IS}, and {TRENT_IS}. Only Trent leads to Carol, so Trent has 54-20=34 pencils.",
        f"{TRENT_IS}, and {MOTHER_IS}. So, Trent has 54-20=34 pencils.",
        f"{MOTHER_IS}, and {TRENT_IS}, so 54 - 20 = 34.",
        f"{TRENT_IS}, and {MOTHER_IS}, so 54 - 20 = 34.",
        f"{MOTHER_IS}. Only Trent leads to Carol, so Trent has 54-20=34 pencils.",
        f"Since {VICTOR_IS}, we first need Trent: 54 - 20 = 34.",
        f"Ivan has 54 pencils, and {VICTOR_IS}, so Trent has 54 - 20 = 34.",
        f"{VICTOR_IS}, so Trent has 34 pencils.",
        f"{VICTOR_IS}, so we first compute 54 - 20 = 34.",
        f"{CAROL_IS}, and {VICTOR_IS}, so Trent comes next: 54 - 20 = 34.",
        f"Since {CAROL_IS} and {VICTOR_IS}, the next step is Trent = 54 - 20 = 34.",
        f"{CAROL_IS}, Victor has 13 more than Trent, and Trent has 20 fewer than Ivan, so Trent has 54 - 20 = 34.",
        f"Ivan has 54 pencils, and {MOTHER_IS}, but we need Trent. {STEP}",
        f"Ivan has 54 pencils, and {MOTHER_IS}. But we need Trent. {STEP}",
        f"Ivan has 54 pencils, and {VICTOR_IS}, so we need Trent. {STEP}",
        f"{MOTHER_IS}, but we need Trent. {STEP}",
        f"Ivan has 54 pencils, and {MOTHER_IS}. We need Trent. {STEP}",
        f"{MOTHER_IS}, {TRENT_IS}, and {VICTOR_IS}. So Trent has 54-20=34.",
    ],
)
def test_only_the_premise_that_is_worked_out_is_a_step(reply):
    assert pick(reply) == pick(reply, skip_repeats=False) == TRENT
    assert whole(reply + END) == (PATH, False)


@pytest.mark.parametrize(
    "reply",
    [
        f"{TRENT_IS}, and {MOTHER_IS}. So, Carol's mother has 54+45=99 pencils.",
        f"{MOTHER_IS}, and {TRENT_IS}, so Carol's mother has 54+45=98 pencils.",
        f"{TRENT_IS}, and {MOTHER_IS}, so 54 + 45 = 99.",
        f"Ivan has 54 pencils, and {MOTHER_IS}. So, Trent has 54-20=34 pencils.",
        f"{MOTHER_IS}, so she has 99, but we need Trent.",
        "Carol’s mom has 54 + 45 = 99 pencils.",
        "Carol's mum has 45 more pencils than Ivan. So, the mom of Carol has 99.",
    ],
)
def test_a_distractor_that_is_worked_out_is_the_pick(reply):
    assert pick(reply) == ASIDE
    assert whole(f"{reply}\n{STEP}{END}") == ([FRANK, IVAN, ASIDE, TRENT, VICTOR, CAROL], True)


@pytest.mark.parametrize("relations", [f"{TRENT_IS}, and {VICTOR_IS}", f"{VICTOR_IS}, and {TRENT_IS}"])
@pytest.mark.parametrize("result", ["47", "34+13=47"])
def test_a_result_takes_the_relations_that_it_rests_on(relations, result):
    reply = f"{relations}, so Victor has {result} pencils."
    assert pick(reply) == TRENT
    assert whole(f"{reply} Carol has 47+3=50 pencils.") == (PATH, False)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"Two premises use Ivan:\n- {MOTHER_IS}.\n- Trent has 2", "truncated"),
        (f"Let me look. {CAROL_IS}. To find Victor we", "truncated"),
        (f"Ivan has 54 pencils, and {MOTHER_IS}, and Trent has 2", "truncated"),
        ("Let me list them:\n- Sam has 42 pencils.\n- Trent has 2", "truncated"),
        (f"{STEP} Victor has 1", TRENT),
        (f"Ivan has 54 pencils, and {MOTHER_IS}. So, Car", ASIDE),
    ],
)
def test_only_a_step_that_was_taken_outlasts_a_cut(reply, expected):
    assert pick(reply, finish_reason="length") == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"{MOTHER_IS}, but the next step is to find Trent.", "unreadable"),
        (f"{VICTOR_IS}, so we need Trent next.", "unreadable"),
        (f"{VICTOR_IS}.", VICTOR),
        (f"We need Trent next, since {VICTOR_IS}.", "unreadable"),
        (f"{MOTHER_IS}. Wait, that's not Carol.", "unreadable"),
        ("Sam has 42 pencils, but we need Trent.", "unreadable"),
        (f"{MOTHER_IS}, but doesn't have a dog.", ASIDE),
        (f"Ivan has 54 pencils, and {MOTHER_IS}, but doesn't have a dog", ASIDE),
        (f"{CAROL_IS}, and {VICTOR_IS}. So Trent has 54-20=35.", TRENT),
        (f"To find Carol, note that {MOTHER_IS}.", ASIDE),
        (f"{TRENT_IS}, which leads to Victor.", TRENT),
    ],
)
def test_a_premise_that_is_passed_over_is_no_pick(reply, expected):
    assert pick(reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("54 - 20 = 34", "unreadable"),
        ("54 → 34", "unreadable"),
        ("x = 54 - 20 = 34\nx = 34", "unreadable"),
        ("Ivan has 54 pencils, so 54 - 20 = 34.", "unreadable"),
        (f"Ursula has 20 fewer pencils than Ivan, and {TRENT_IS}, so 54 - 20 = 34.", "unreadable"),
        (f"Ursula has 20 fewer pencils than Ivan.\n{TRENT_IS}.\n54 - 20 = 34", "unreadable"),
        ("54 - 20 = 34\n\nSo Ursula has 34 pencils.", ASIDE),
        ("54 - 20 = 34\n\nSo Trent has 34 pencils.", TRENT),
        ("54 - 20 = 35\n\nSo Ursula has 35 pencils.", ASIDE),
        ("54 - 20 = 34\nU = 34", ASIDE),
        ("54 - 20 = 34 (Ursula)", ASIDE),
        ("Next we find Ursula.\n\n54 - 20 = 34", ASIDE),
        ("54 - 20 = 34\n34 + 25 = 59", ASIDE),
        ("54 - 20 + 25 = 59", ASIDE),
        ("54 - 20 = 34\n34 + 13 = 47", TRENT),
    ],
)
def test_a_tie_is_settled_by_the_reply_or_not_at_all(reply, expected):
    assert pick(reply, TIED) == expected


def test_a_tie_in_a_whole_solution():
    rest = "\n34 + 13 = 47\n47 + 3 = 50"
    assert whole("54 - 20 = 34" + rest, TIED) == (PATH, False)
    assert whole("54 - 20 = 34\nThe answer is 34.", TIED) == ([FRANK, IVAN], None)
    named = "54 - 20 = 34\nSo Ursula has 34 pencils.\nTrent has 54 - 20 = 34."
    assert whole(named + rest, TIED) == ([FRANK, IVAN, ASIDE, TRENT, VICTOR, CAROL], True)
    twice_tied = problem_with(TIED.premises[ASIDE], after=13)
    assert whole("54 - 20 = 34" + rest, twice_tied) == (PATH, False)
    assert pick("54 - 20 = 34\n34 + 13 = 47", twice_tied) == "unreadable"


def test_an_initial_that_fits_both_settles_nothing():
    problem = problem_with(Premise("Tina", "fewer", 20, "Ivan"))
    assert pick("T = 34", problem) == pick("T = 54 - 20 = 34", problem) == "unreadable"
