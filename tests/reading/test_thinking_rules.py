"""The rules by which thinking is read, on thoughts written by hand."""

import pytest

from astray.reading.thinking import ThoughtReading, place_of_first_wrong, read_thinking
from astray.task.text import parse

CONTEXT = (
    "Carl has 7 more apples than Bob. Judy's son has 12 more apples than Peggy. Peggy has 75 apples. "
    "Judy has 9 fewer apples than Carl. Ed has 4 more apples than Dan. Bob has 20 fewer apples than Peggy. "
    "Dan has 3 more apples than Judy's son."
)
PROBLEM = parse(f"Context: {CONTEXT} Question: How many apples does Judy have?")
SORTED = (
    "- Peggy = 75\n- Judy's son = Peggy + 12\n- Dan = Judy's son + 3\n- Ed = Dan + 4\n"
    "- Bob = Peggy - 20\n- Carl = Bob + 7\n- Judy = Carl - 9\n"
)
NOTHING = ThoughtReading(None, None, None)
RIGHT, BACK = ThoughtReading(False, False, False), ThoughtReading(False, False, True)
WRONG, RETURNS = ThoughtReading(True, False, False), ThoughtReading(True, True, False)


def read(thought, problem=PROBLEM):
    return read_thinking(thought, problem, problem.forks([3])[0])


@pytest.mark.parametrize(
    ("thought", "expected"),
    [
        ("", NOTHING),
        (CONTEXT, NOTHING),
        (SORTED, NOTHING),
        (
            "Carl = Bob + 7 Bob = Peggy - 20 Judy's son = Peggy + 12 Ed = Dan + 4 Dan = Judy's son + 3",
            NOTHING,
        ),
        ("\n".join(reversed(SORTED.splitlines())), NOTHING),
        ("We need to find how many apples Judy has. Let me try to work out Judy's apples.", NOTHING),
        ("From Peggy I could try either Bob or Judy's son.", NOTHING),
        ("It is Judy's son (87) or Bob (55).", NOTHING),
        ("The people are Judy, Carl, Bob and Peggy.", NOTHING),
        ("Let's start with Peggy, who has 75. I don't need to look at Judy's son.", NOTHING),
        ("Judy's son has 12 more apples than Peggy.", NOTHING),
        (f"{CONTEXT} Bob has 75 - 20 = 55.", RIGHT),
        (f"{SORTED}Bob has 20 fewer than Peggy. So he has 55.", RIGHT),
        ("I will start with Bob rather than try Judy's son.", RIGHT),
        ("Peggy -> Bob -> Carl -> Judy", RIGHT),
        (f"{CONTEXT} Judy has 9 fewer than Carl. Carl has 7 more than Bob. Bob has 55.", BACK),
        ("Judy depends on Carl, who depends on Bob, who depends on Peggy.", BACK),
        ("Judy has 9 fewer than Carl, so I need Carl first.", BACK),
        ("Working backwards from Judy, I reached Bob.", BACK),
        ("Judy has 53.", ThoughtReading(False, False, None)),
        ("The son of Judy has 87 apples.", WRONG),
        (r"\( S = 75 + 12 = 88 \)", WRONG),
        ("Judy's son has 87. The question is about Judy, though.", WRONG),
        ("Judy's son: 87. Dan: 90. Bob: 55.", RETURNS),
        ("Peggy gives Judy's son, who gives Dan, who gives Ed. Dead end. Bob depends on Peggy.", RETURNS),
        ("**Tracing the chain**\n\nI first looked at Judy's son, but then switched to Bob.", RETURNS),
        ("Bob has 55. Judy's son has 87. Carl has 62.", ThoughtReading(False, True, False)),
        ("Ed has 4 more than Dan. So if I can find Dan, I can find Ed.", NOTHING),
        ("Ed has 4 more than Dan, so I need Dan. Bob has 55.", RIGHT),
        ("Ed depends on Dan, so I need Dan. Dan depends on Judy's son, so I need Judy's son.", WRONG),
        ("Bob has 55. Carl has 62. Judy has 53. Judy's son has 87. To check, Bob has 55.", RIGHT),
        (
            "Bob has 55. Judy has 55 - 9 = 46. Judy's son has 87. Carl has 62.",
            ThoughtReading(False, True, False),
        ),
    ],
)
def test_a_thought_is_read(thought, expected):
    assert read(thought) == expected


def test_a_denied_premise_can_be_worked_on():
    denied = CONTEXT.replace("son has 12", "son doesn't have 12")
    problem = parse(f"Context: {denied} Question: How many apples does Judy have?")
    assert read(denied, problem) == NOTHING
    assert read("So Judy's son has 87.", problem) == WRONG


def test_a_value_that_two_people_share_is_read_by_its_calculation():
    """81 is Peggy's value, and by chance Carl's too."""
    problem = parse(
        "Context: Peggy has 81 apples. Trent's mother has 6 more apples than Peggy. "
        "Bob has 7 fewer apples than Peggy. Trent has 9 fewer apples than Carl. "
        "Carl has 7 more apples than Bob. Question: How many apples does Trent have?"
    )
    listed = "Peggy = 81\nTrent's mother = Peggy + 6\nBob = Peggy - 7\nTrent = Carl - 9\nCarl = Bob + 7\n"
    assert read(listed, problem) == NOTHING
    assert read(f"{listed}Trent's mother = 81 + 6", problem) == WRONG


@pytest.mark.parametrize(
    ("before", "words", "after"),
    [
        ("", "Let me try Judy's son.", " No. Bob has 55."),
        (f"{CONTEXT}\n\nHm. ", "Judy's son has 12 more than Peggy. That makes 75 + 12 = 87.", " Bob has 55."),
        (
            "**Plan.** 🙂 $\\text{Go on}$.\n1. Read it.\n",
            "- **The son of Judy** has $75 + 12 = 87$.",
            "\nHm.",
        ),
        ("Hm.\r\n", "Judy’s son depends on Peggy. Dan depends on Judy’s son.", " A dead end."),
        ("Hm. ", "Judy's son has 87.", " Bob has 55. Judy's son has 87."),
    ],
)
def test_the_first_wrong_branch_has_its_place_in_the_text_as_written(before, words, after):
    place = place_of_first_wrong(before + words + after, PROBLEM, PROBLEM.forks([3])[0])
    assert place == (len(before), len(before + words))


@pytest.mark.parametrize("thought", ["", CONTEXT, "Bob has 55. Judy's son has 87."])
def test_no_other_thought_has_such_a_place(thought):
    assert place_of_first_wrong(thought, PROBLEM, PROBLEM.forks([3])[0]) is None


@pytest.mark.parametrize("power", ["5²", "²5", "½5", "①"])
def test_a_digit_that_is_no_decimal_is_passed_over(power):
    assert read(f"It is not {power} here. Bob has 75 - 20 = 55.") == RIGHT
