"""The reader's rules for steps, on the incoherent replies that small models write."""

import pytest

from astray.reading.solutions import read_next, read_solution
from astray.task.problem import Premise, Problem

PEGGY, WALTER, JUDY, ZOE = range(4)
PROBLEM = Problem(
    (
        Premise("Peggy", "value", 5),
        Premise("Walter", "more", 2, "Peggy"),
        Premise("Judy", "more", 6, "Walter"),
        Premise("Zoe", "fewer", 4, "Peggy"),
    ),
    "Judy",
    "apples",
)
RULES = {
    "a relation is known by its pair": [
        ("Judy has 9 fewer than Walter. So, Judy has 9+9=18.", [JUDY]),
        ("Walter has 6 more than Judy. So, Judy has 6+6=12.", [None]),
        ("Quill has 2 more than Peggy. So, Quill has 5+2=7.", [None]),
    ],
    "a real relation needs work": [
        ("Judy has 6 more than Peggy.", [None]),
        ("Judy has 6 more than Walter. So, the answer is 6.", []),
        ("Judy has 6 more than Walter.\nJudy has 6 apples.", []),
        ("Judy has 6 more than Walter, and Zoe has 4 fewer than Peggy. So, Zoe has 6-4=2.", [JUDY, ZOE]),
        ("Judy has 6 more than Walter, and Peggy has 5. So, Peggy has 5+6=11.", [JUDY, PEGGY]),
        ("Zoe has 9, and Judy has 6 more than Walter.", [None, JUDY]),
    ],
    "the first result belongs to the relation": [
        ("Peggy has 5, and Zoe has 2 more than Judy. So, Walter has 5+2=7.", [PEGGY, None]),
        ("Judy has 6 more than Walter. So, Zoe has 30. Zoe has 30.", [JUDY]),
        (
            "Judy has 6 more than Zoe.\nJudy has 6, and Peggy has 5. So, Peggy has 6+5=11.",
            [None, PEGGY, None],
        ),
        ("Judy has 6 more than Zoe. So, Zoe has 6+6=12. Judy has 12.", [None, None]),
    ],
    "an equation needs both numbers": [
        ("Walter has 9. Judy has 9+6=15.", [None, JUDY]),
        ("Walter has 9. Judy has 9+3=12.", [None, None]),
        ("Walter has 9. Judy has 6+6=12.", [None, None]),
        ("Walter has 9, and Walter has 9+9=18.", [None, None]),
    ],
    "a bare value": [
        ("Peggy has 8.", [None]),
        ("Peggy has 8. Peggy has 5.", [None, PEGGY]),
        ("Walter has 9. Walter has 10. Judy has 16.", [None, JUDY]),
        ("Judy has 5, and Zoe has 5+6=11.", [None, None]),
        ("Judy has 6 more than Walter.\nWalter has 2 more than Peggy.\nPeggy has 5.", [PEGGY]),
    ],
    "only what is written or applied": [
        ("Walter has 2 more than Peggy. So, Walter has 2+2=4.", [WALTER]),
        ("Walter has 2 more than Peggy. So, Walter has 5+2=7.", [PEGGY, WALTER]),
        ("Judy has 6 more than Zoe.\n" * 2, [None, None]),
        ("Judy has 6 more than Walter. So, Judy has 12.\n" * 2, [JUDY, JUDY]),
        ("Walter has 2 more apples, so Zoe has 2+2=4.", [None]),
    ],
}


@pytest.mark.parametrize(
    ("reply", "steps"), [pytest.param(*case, id=rule) for rule, cases in RULES.items() for case in cases]
)
def test_a_rule(reply, steps):
    assert [step.premise for step in read_solution(reply, "stop", PROBLEM).steps] == steps


@pytest.mark.parametrize(
    ("reply", "step"),
    [
        ("Judy has 6 more than Walter, and Zoe has 4 fewer than Peggy. So, Zoe has 5-4=1.", ("ok", ZOE)),
        (
            "Judy has 6 more than Walter, and Zoe has 4 fewer than Peggy. So, Zoe has 6-4=2.",
            ("unreadable", None),
        ),
        ("Judy has 6 more than Walter. So, Zoe has 5-4=1.", ("ok", ZOE)),
        ("Judy has 6 more than Walter. So, Zoe has 7+6=13.", ("ok", JUDY)),
        ("Judy has 7+3=10.", ("ok", None)),
        ("Judy has 6 more apples.", ("unreadable", None)),
        ("J = W + 6", ("ok", JUDY)),
        ("| Zoe | Peggy - 4 | 1 |", ("ok", ZOE)),
        ("+6 → 13", ("ok", JUDY)),
        ("The answer is 13.", ("unreadable", None)),
    ],
)
def test_the_next_step_follows_the_same_rules(reply, step):
    assert read_next(reply, "stop", PROBLEM, [PEGGY, WALTER], skip_repeats=True) == step


def test_a_value_from_further_on_picks_no_premise():
    assert read_next("Judy has 13.", "stop", PROBLEM, [PEGGY], skip_repeats=True) == ("ok", None)
