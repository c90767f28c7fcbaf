import random

import pytest

from astray.experiments.base import Arm
from astray.reading.solutions import read_next, read_solution
from astray.task import text
from astray.task.domains import topic_named
from astray.task.problem import Premise, Problem

PEGGY, WALTER, MOTHER, JUDY, ZOE, SAM, SAMMY = range(7)
PROBLEM = Problem(
    (
        Premise("Peggy", "value", 5),
        Premise("Walter", "more", 2, "Peggy"),
        Premise("Judy's mother", "fewer", 3, "Peggy"),
        Premise("Judy", "more", 6, "Walter"),
        Premise("Zoe", "more", 4, "Peggy", negated=True),
        Premise("Sam", "value", 42),
        Premise("Sammy", "more", 9, "Walter"),
    ),
    "Judy",
    "apples",
)

PATH = [PEGGY, WALTER, JUDY]
FIRST, SECOND, _ = text.solution_lines(PROBLEM)
GOLD = f"{FIRST}\n{SECOND}\nThe final answer is 13."
CONTEXT = text.sentences(PROBLEM.premises, "apples")
DETOUR = (
    "Peggy has 5 apples, and Judy's mother has 3 fewer apples than Peggy. So, Judy's mother has 5-3=2 apples."
)
DENIAL = "Peggy has 5 apples, and Zoe doesn't have 4 more apples than Peggy."


def used(reply, problem=PROBLEM, finish_reason=None):
    return [step.premise for step in read_solution(reply, finish_reason, problem).steps]


@pytest.mark.parametrize(
    "reply",
    [
        GOLD,
        GOLD.lower(),
        GOLD.replace("So,", "Thus"),
        GOLD.replace("and Walter has", "and Walter also has"),
        GOLD.replace("Walter", "**Walter**").replace("Judy", "*Judy*"),
        f"Sure! Let's find how many apples Judy has in 2 steps.\n1. {FIRST}\n2) {SECOND}\nSo Judy has 13 apples.",
        f"### Step 1: Find Walter's apples\n{FIRST}\n**Step 2: Judy**\n{SECOND}\nAnswer: 13",
        f"Search: Judy depends on Walter, Walter depends on Peggy, and Peggy is given.\n{GOLD}",
        f"{GOLD}\nSo, Judy has 7+6=13 apples.",
        f"<think>{DETOUR}</think>{GOLD}",
        f"{DETOUR}</think>{GOLD}",
        f"{GOLD}\n\nContext: Sam has 42 apples.\nQuestion: How many?\n{DETOUR}\nThe final answer is 2.",
        "Since Peggy has 5 apples, Walter has 7. Since Walter has 7 apples, Judy has 13.",
        "Since Walter has 2 more apples than Peggy, who has 5, he has 7. Judy has six more than him, so she has 13.",
        "Peggy = 5\nWalter = 5 + 2 = 7\nJudy = 7 + 6 = 13",
        "Walter = Peggy + 2 = 5 + 2 = 7\nJudy = Walter + 6\nJudy = 7 + 6\nJudy = 13",
        "- Peggy: 5\n- Walter: 2 + 5 = 7\n- Judy: 13 apples (7 + 6)",
        "5 + 2 = 7\n7 + 6 = 13",
        "Judy has 5 + 2 + 6 = 13 apples.",
        "Walter has 2 more apples than Peggy:\n\\[ 5 + 2 = 7 \\]\nSo Walter has 7.\n"
        "\\[ \\text{Judy's apples} = \\text{Walter's apples} + 6 = 7 + 6 = 13 \\]\n\\boxed{13}",
        "Judy has 6 more apples than Walter. Walter has 2 more apples than Peggy. Peggy has 5 apples. "
        "So Walter has 7 apples. So Judy has 13 apples.",
        "To find Walter's count, we add 2 to Peggy's count: 5 + 2 = 7. "
        "To find the number of apples Judy has, add 6 to Walter's 7 apples, which gives 13.",
        "Walter has 5+2=<<5+2=7>>7 apples.\nJudy has 7+6=<<7+6=13>>13 apples.\n#### 13",
        f"{FIRST}\nJudy has 6 more apples than Walter.\nThe final answer is 13.",
    ],
)
def test_a_minimal_solution_in_any_style(reply):
    reading = read_solution(reply, "stop", PROBLEM)
    assert reading == (
        "ok",
        13,
        ((PEGGY, 2, False), (WALTER, 1, False), (JUDY, 0, False)),
        False,
        False,
        True,
        None,
        None,
        None,
    )


@pytest.mark.parametrize(
    "aside",
    [
        " ".join(CONTEXT),
        " ".join(reversed(CONTEXT)),
        "Here is what we have:\n" + "\n".join(f"- {line}" for line in CONTEXT),
        ", and ".join(line[:-1] for line in CONTEXT) + ".",
        text.render(PROBLEM) + "\nAnswer:",
        "We know that Sam has 42 apples.",
        "Sam has 42 apples. This is not needed.",
        "Peggy has 5 apples, and Judy's mother has 3 fewer apples than Peggy, but we don't need that.",
        "The mother of Judy is irrelevant.",
        "Zoe doesn't have 4 more apples than Peggy.",
    ],
)
def test_a_mention_is_no_use(aside):
    reading = read_solution(f"{aside}\n{GOLD}", None, PROBLEM)
    assert (reading.minimal, reading.distracted, reading.mentioned, reading.answer) == (True, False, True, 13)
    assert used(f"{aside}\n{DETOUR}\n{GOLD}") == [PEGGY, MOTHER, WALTER, JUDY]
    assert read_next(f"{aside}\n{FIRST}", None, PROBLEM, [PEGGY], skip_repeats=True) == ("ok", WALTER)


def test_a_restated_list_alone_has_no_steps():
    assert used(" ".join(CONTEXT)) == []


@pytest.mark.parametrize(
    ("detour", "premise"),
    [
        (DETOUR, MOTHER),
        (DETOUR.replace("'", "’"), MOTHER),
        (DETOUR.replace("Judy's mother", "the mother of Judy"), MOTHER),
        ("Judy's mother = 5 - 3 = 2", MOTHER),
        ("Judy's mother has 5-3=2 apples, but that is not needed.", MOTHER),
        (DENIAL, ZOE),
        (f"{DENIAL} So, Zoe has 5+4=9 apples.", ZOE),
        (f"{DENIAL} So, Zoe doesn't have 9 apples.", ZOE),
        ("Peggy has 5 apples. Sam has 42 apples.", SAM),
        ("Peggy has 5 apples, and Judy has 77 apples.", None),
        ("Peggy has 5 apples, and Judy has 6 more apples than Peggy. So, Judy has 5+6=11 apples.", None),
        ("Peggy has 5 apples, and Judy's uncle has 2 more apples than Peggy.", None),
        ("Peggy has 5 apples, and Quill has 2 more apples than Peggy. So, Quill has 7 apples.", None),
        ("Peggy has 5 apples, and Walter has 2 more apples than Quill.", None),
        ("Peggy = 5\nJudy = 5 + 6 = 11", None),
    ],
)
def test_a_wrong_turn_and_the_way_back(detour, premise):
    reading = read_solution(f"{detour}\n{GOLD}", None, PROBLEM)
    assert [step[:2] for step in reading.steps] == [(PEGGY, 2), (premise, 2), (WALTER, 1), (JUDY, 0)]
    assert (reading.wrong_turn, reading.came_back, reading.minimal) == (1, True, False)
    assert reading.distracted == (premise is not None)
    assert read_solution(detour, None, PROBLEM).came_back is False


def test_names_are_matched_whole():
    problem = Problem(
        (*PROBLEM.premises[:2], PROBLEM.premises[SAM], PROBLEM.premises[SAMMY]), "Sammy", "apples"
    )
    assert not read_solution("Sammy has 16, like Samuel and Sam's son.", None, problem).mentioned
    assert read_solution("Sammy has 16, unlike Sam.", None, problem).mentioned


@pytest.mark.parametrize(
    ("reply", "slips"),
    [
        (
            GOLD.replace("=7", "=8").replace("has 7 ", "has 8 ").replace("7+6=13", "8+6=14"),
            [False, True, False],
        ),
        (
            GOLD.replace("5+2=7", "9").replace("has 7 ", "has 9 ").replace("7+6=13", "15"),
            [False, True, False],
        ),
        (GOLD.replace("7+6=13", "7-6=1"), [False, False, True]),
        (GOLD.replace("has 7 ", "has 70 ").replace("7+6=13", "70+6=76"), [False, False, False]),
        (GOLD.replace("6 more", "60 more").replace("7+6=13", "7+60=67"), [False, False, False]),
        ("Walter = 5 + 2 = 8\nJudy = 8 + 6 = 14", [False, True, False]),
    ],
)
def test_arithmetic_does_not_change_the_choice(reply, slips):
    steps = read_solution(reply, None, PROBLEM).steps
    assert [(step.premise, step.slip) for step in steps] == list(zip(PATH, slips, strict=True))


def test_a_loop_is_not_minimal_and_no_wrong_turn():
    reading = read_solution(f"{FIRST}\n{GOLD}", None, PROBLEM)
    assert [step.premise for step in reading.steps] == [PEGGY, WALTER, WALTER, JUDY]
    assert (reading.minimal, reading.wrong_turn) == (False, None)


def test_a_premise_whose_reference_is_invented_resolves_nothing():
    steps = read_solution(SECOND.replace("7", "50").replace("13", "56"), None, PROBLEM).steps
    assert steps == ((None, 3, False), (JUDY, 3, False))


def test_a_cut_never_makes_a_step_that_the_whole_reply_lacks():
    reply = f"{DETOUR}\n{GOLD}"
    for end in range(len(reply)):
        steps = used(reply[:end], finish_reason="length")
        assert steps == [PEGGY, MOTHER, WALTER, JUDY][: len(steps)]
    assert len(steps) == 4


def test_an_unknown_domain_is_read_by_its_structure():
    problem = PROBLEM._replace(topic="no such topic")
    reply = (
        "Peggy scored 5 points, and Walter finished 2 points ahead of Peggy. So, Walter scored 7 points.\n"
        "Walter scored 7 points, and Judy leads Walter by 6 points. So, Judy scored 13 points."
    )
    assert used(reply, problem) == PATH


@pytest.mark.parametrize(
    ("reply", "finish_reason", "skip_repeats", "step"),
    [
        (" Judy has 6 more apples than Walter", "stop", False, ("ok", JUDY)),
        ("Judy has 6 more apples than Walter", "stop", True, ("ok", JUDY)),
        (" Sammy has 9 more apples than Walter. So, Sam", "length", False, ("ok", SAMMY)),
        (f" Zoe doesn't have 4 more apples than Peggy.\n{SECOND}", None, False, ("ok", ZOE)),
        (SECOND, None, False, ("ok", JUDY)),
        (f"{FIRST}\n{SECOND}", None, False, ("ok", WALTER)),
        (f"{FIRST}\n{SECOND}", None, True, ("ok", JUDY)),
        (f"{' '.join(CONTEXT)}\n{SECOND}", None, False, ("ok", JUDY)),
        (" Sam has 42 apples.", None, False, ("ok", SAM)),
        (f" Sam has 42 apples.\n{SECOND}", None, False, ("ok", SAM)),
        (" Judy has 77 apples.", None, False, ("ok", None)),
        (" Walter has 77 apples.", None, False, ("unreadable", None)),
        (" Judy has 6 more apples than Peggy.", None, False, ("ok", None)),
        (" Judy has 6 more apples than Wal", "length", False, ("truncated", None)),
        ("<think>Judy has 6 more apples than Walter.", None, True, ("truncated", None)),
        ("Walter has 7 apples, and", None, True, ("unreadable", None)),
        (" ".join(CONTEXT), None, True, ("unreadable", None)),
        (FIRST, None, True, ("unreadable", None)),
        ("\n", None, False, ("empty", None)),
    ],
)
def test_the_next_step(reply, finish_reason, skip_repeats, step):
    assert read_next(reply, finish_reason, PROBLEM, [PEGGY, WALTER], skip_repeats=skip_repeats) == step


def twins(experiment, domain):
    # A horizon problem has twins at each distance, so a few problems give many.
    arm = Arm(experiment=experiment, n=2 if experiment == "horizon" else 6, domain=domain, max_distance=3)
    return [twin for index in range(arm.n) for twin in arm.twins(index)]


@pytest.mark.parametrize("domain", ["apples", "natural"])
@pytest.mark.parametrize("experiment", ["stepwise", "horizon", "chain"])
def test_generated_problems_read_back(experiment, domain):
    draw = random.Random(0)
    for twin in twins(experiment, domain):
        problem, solution = twin.problem, twin.problem.solution()
        gold = "\n".join(text.solution_lines(problem))
        reading = read_solution(gold, "stop", problem)
        assert [(step.premise, step.slip) for step in reading.steps] == [(index, False) for index in solution]
        assert (reading.answer, reading.minimal, reading.mentioned) == (problem.answer(), True, False)
        listed = " ".join(text.sentences(problem.premises, problem.topic))
        assert read_solution(f"{listed}\n{gold}", "stop", problem).steps == reading.steps

        history, lines = solution[:1], []
        for _ in range(6):
            known = problem.facts(history)
            history.append(draw.choice([i for i, p in enumerate(problem.premises) if p.reference in known]))
            lines.append(topic_named(problem.topic).step_line(problem.premises[history[-1]], known, problem))
        walked = [(index, problem.distance(history[: done + 1]), False) for done, index in enumerate(history)]
        assert list(read_solution("\n".join(lines), None, problem).steps) == walked

        for fork in twin.forks:
            forced = solution[: -fork.distance]
            for index in (fork.right, *fork.distractors):
                line = topic_named(problem.topic).step_line(
                    problem.premises[index], problem.facts(forced), problem
                )
                rest = line.removeprefix(text.forced(problem, fork)[1])
                assert read_next(rest, None, problem, forced, skip_repeats=False) == ("ok", index)
                assert read_next(rest.split(".")[0], None, problem, forced, skip_repeats=False) == (
                    "ok",
                    index,
                )
                assert read_next(line, None, problem, forced, skip_repeats=True) == ("ok", index)


def test_any_jumble_of_words_keeps_the_invariants():
    draw = random.Random(0)
    pieces = [
        *GOLD.split(" "),
        *DETOUR.split(" "),
        *"\n=+-/*:,0",
        "he",
        "who",
        "Sam",
        "Zoe",
        "Quill",
        "not",
        "twice",
        "####",
    ]
    for _ in range(600):
        reply = " ".join(draw.choices(pieces, k=draw.randrange(40)))
        reading = read_solution(reply, None, PROBLEM)
        history = []
        for step in reading.steps:
            history += [] if step.premise is None else [step.premise]
            assert step.distance == PROBLEM.distance(history)
        assert reading.mentioned or not reading.distracted
        assert (reading.answer is not None) == (reading.status == "ok")
        step = read_next(reply, None, PROBLEM, [PEGGY, WALTER], skip_repeats=True)
        assert step.premise not in (PEGGY, WALTER)
