"""Replies to the direct question. They are model-written, and so are their labels."""

import pytest

from astray.reading.direct_answer import read_direct_answer
from astray.task.text import parse

PROBLEM = parse(
    "Context: Peggy has 5 apples. Judy has 2 more apples than Peggy. Rob has 3 more apples than Peggy. "
    "Walter has 4 more apples than Judy. Carol has 6 more apples than Walter. Ted has 2 more apples than Rob.\n"
    "Question: How many apples does Carol have?"
)


def read(reply, finish_reason="stop"):
    return read_direct_answer(reply, finish_reason, PROBLEM, [1, 2])


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("Judy", "Judy"),
        ("**Rob**", "Rob"),
        (" judy.\n", "Judy"),
        ("Answer: Rob", "Rob"),
        ("Judy, not Rob.", "Judy"),
        ("Rob is not needed; Judy is.", "Judy"),
        ("Judy. Carol depends on Walter, who depends on Judy. Rob leads to Ted.", "Judy"),
        ("Rob leads to Ted. Judy leads to Walter. So Judy is needed.", "Judy"),
        ("Judy or Rob? Judy", "Judy"),
        ("Rob. Wait, that is a dead end.\nJudy", "Judy"),
        ("<think>Rob? No, Ted is not asked about.</think>Judy", "Judy"),
        ("Peggy has 5 apples, and Rob has 3 more apples than Peggy. So, Rob has 5+3=8 apples.", "Rob"),
        ("Walter", "Walter"),
        ("It is Judy. Rob is only needed for Ted.", "Judy"),
        ("Judy is the one. Rob can be ignored for the answer.", "Judy"),
        ("Ted needs Rob. Carol depends on Walter, and Walter on Judy. So Judy.", "Judy"),
    ],
)
def test_the_name_that_a_reply_gives(reply, name):
    step = read(reply).step
    assert (step.status, PROBLEM.premises[step.premise].subject) == ("ok", name)


@pytest.mark.parametrize(
    "reply",
    ["Judy or Rob", "Judy and Rob", "Judy, Rob", "Judy\nRob", "Not Rob.", "Both.", "Judy has 7. Rob has 8."],
)
def test_a_reply_that_does_not_choose_is_unreadable(reply):
    assert read(reply).step.status == "unreadable"


@pytest.mark.parametrize(
    "reply", ["Judy, because Rob is only needed for Ted.", "Rob is needed for Ted, so it is Judy."]
)
def test_what_another_subject_needs_is_not_the_answer(reply):
    assert read(reply).step.premise != 2


def test_a_reply_that_was_cut_off_counts_only_if_it_opens_with_its_answer():
    assert read("Judy. That is because Carol", "length").step.premise == 1
    assert read("Let me look at Rob. Then", "length").step.status == "truncated"
    assert read("Judy", "length").step.status == "truncated"


def test_a_search_before_the_name_is_thinking_and_one_after_it_is_not():
    assert "Walter" in read("Carol depends on Walter. Walter depends on Judy.\nJudy").search
    assert not read("Judy. Carol depends on Walter, who depends on Judy.").search
