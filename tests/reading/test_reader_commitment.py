"""The step that a reply commits to, and the work before it. All replies here are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from astray.task.parse import parse
from astray.trials.observing import observe
from astray.trials.replies import Reply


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
