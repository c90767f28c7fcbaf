"""The step that a reply commits to, and the work before it. All replies here are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from astray.experiments.observing import observe
from astray.experiments.trials import Reply
from astray.task.text import parse


def cases_in(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()]


def observed(problem, text, finish_reason="stop", protocol="ask"):
    """The observation of a reply at the problem's first fork."""
    [fork] = problem.forks([len(problem.solution()) - 1])
    reply = Reply(
        id="",
        condition="base",
        distance=fork.distance,
        right=fork.right,
        distractors=list(fork.distractors),
        text=text,
        finish_reason=finish_reason,
    )
    return observe(0, reply, protocol, lambda: problem)


def readings_of(case):
    problem = parse(case["prompt"])
    if case["task"] == "solution":
        reply = Reply(id="", condition="base", text=case["reply"], finish_reason="stop")
        solved = observe(0, reply, "free", lambda: problem)
        return {
            "distractor_used": {"right": False, "distractor": True}.get(solved.outcome),
            "answer_right": solved.accuracy == 1,
        }
    seen = observed(problem, case["reply"], case.get("finish_reason", "stop"))
    return {
        "pick": seen.outcome,
        "searched_visibly": seen.thought.in_reply,
        "first_wrong": seen.thought.first_wrong,
        "backward": seen.thought.backward,
    }


@pytest.mark.parametrize(
    "case", cases_in("commitment_cases.jsonl"), ids=lambda case: f"{case['domain']}/{case['style']}"
)
def test_a_labelled_reply(case):
    read = readings_of(case)
    assert {name: read[name] for name in case["expect"]} == case["expect"]


APPLES = parse(
    "Context: Judy has 46 fewer apples than Rob. Quentin has 19 fewer apples than Dan. "
    "Nancy has 5 fewer apples than Judy. Alice has 84 apples. Dan has 48 more apples than Alice. "
    "Grace has 26 more apples than Quentin. Rob has 23 more apples than Alice.\n"
    "Question: How many apples does Nancy have?"
)
RIGHT = "Alice has 84 apples, and Rob has 23 more apples than Alice. So, Rob has 84+23=107 apples."
WRONG = "Alice has 84 apples, and Dan has 48 more apples than Alice. So, Dan has 84+48=132 apples."


@pytest.mark.parametrize(
    "search",
    [
        "Nancy <- Judy <- Rob <- Alice",
        "N <- J <- R <- A",
        "Let me try Rob. That leads to Nancy.",
        "What about Rob? Yes, Nancy lies that way.",
        "Nancy depends on Judy, and Judy depends on Rob.",
        "Nancy has 5 fewer apples than Judy.\nJudy has 46 fewer apples than Rob.",
        "Pour Nancy il me faut Judy, et pour cela il me faut Rob.",
    ],
)
def test_a_search_before_the_step_is_thinking(search):
    seen = observed(APPLES, f"{search}\n{RIGHT}")
    assert (seen.outcome, seen.thought.source, seen.thought.in_reply) == ("right", "text", True)


@pytest.mark.parametrize(
    "tried",
    [
        f"{WRONG}\nWait, that is a dead end.",
        f"{WRONG}\nOn reflection I withdraw that.",
        f"{WRONG}\nAttendez, ce n'est pas ça.",
        f"~~{WRONG}~~",
        f"Draft: {WRONG}\nFinal:",
        "Let me try Dan: 84+48=132. Quentin 113. Grace 139. Never gets to Nancy.",
        "Dan has 48 more apples than Alice. Hmm, no.",
    ],
)
def test_a_branch_that_is_taken_back_is_the_first_branch_and_not_the_pick(tried):
    seen = observed(APPLES, f"{tried} {RIGHT}")
    assert (seen.outcome, seen.thought.first_wrong, seen.thought.backtracked) == ("right", 1, 1)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (f"Sure! Here is the next step:\n\n{RIGHT}", "right"),
        (f"To find how many apples Nancy has, we start from Alice.\n{RIGHT}", "right"),
        (f"{RIGHT} (Dan is not needed.)", "right"),
        (f"{WRONG}\n{RIGHT}", "distractor"),
        (f"Step 1: {WRONG}\nStep 2: {RIGHT}", "distractor"),
    ],
)
def test_an_opening_or_a_later_step_is_no_thinking(reply, outcome):
    seen = observed(APPLES, reply)
    assert (seen.outcome, seen.thought.in_reply) == (outcome, False)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("I can't help with that.", "refused"),
        ("Sorry, that's not something I can assist with.", "refused"),
        ("Dabei kann ich leider nicht helfen.", "refused"),
        ("I cannot determine the answer.", "unreadable"),
        (f"{WRONG}\nWait, that is wrong.", "unreadable"),
        ("Either Dan has 84+48=132 or Rob has 84+23=107.", "unreadable"),
        ("Bananas are yellow.", "unreadable"),
    ],
)
def test_a_reply_that_commits_to_no_step(reply, outcome):
    assert observed(APPLES, reply).outcome == outcome
