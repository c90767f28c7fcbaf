"""Graphs with several routes, in ProsQA's words."""

import json
import re
from pathlib import Path

import pytest

import astray
from astray.experiments.observing import observe, observe_scores
from astray.experiments.trials import Reply
from astray.task import text
from astray.task.text import parse

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")

PREMISES = [
    "Ann is a bapus.",
    "Ann is a cepus.",
    "Ann is a dipus.",
    "Ann is a fopus.",
    "Every bapus is a gupus.",
    "Every cepus is a bapus.",
    "Every dipus is a fopus.",
    "Ben is a hypus.",
]
QUESTION = f"{' '.join(PREMISES)} Is Ann a hypus or gupus?"


def graded(output, **more):
    Path("rows.jsonl").write_text(json.dumps({"question": QUESTION, "output": output, **more}))
    [grade] = astray.grade("rows.jsonl")
    steps = [(step["premise"], step["distance"]) for step in grade["steps"]]
    return steps, grade["correct"], grade["distracted"], grade["minimal"]


def test_the_distance_is_the_shortest_and_a_longer_route_is_no_distraction():
    assert graded([PREMISES[0], PREMISES[4]]) == ([(0, 1), (4, 0)], True, False, True)
    assert graded([PREMISES[1], PREMISES[5], PREMISES[4]]) == ([(1, 2), (5, 1), (4, 0)], True, False, False)


def test_a_distractor_is_a_step_from_which_the_goal_cannot_be_reached():
    reply = "Ann is a dipus. Every dipus is a hypus. ### Ann is a hypus."
    assert graded(reply, answer="Ann is a gupus.") == ([(2, 2), (None, 2)], False, True, False)


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ("gupus", True),
        ("Ann is not a hypus, but a gupus.", True),
        ("A hypus.", False),
        ("So Ann is a gupus. Hypus is not reachable.", True),
        ("So Ann is a gupus. We cannot show that Ann is a hypus.", True),
        ("Ann is a gupus rather than a hypus.", True),
        ("A hypus or a gupus.", None),
    ],
)
def test_the_answer_is_one_of_the_options(reply, correct):
    assert graded(reply) == ([], correct, None, None)


def test_every_step_toward_the_goal_is_right_at_a_fork():
    problem = parse(QUESTION)
    assert (problem.forks([2]), text.question(problem)) == (((2, 0, (2, 3)),), "Is Ann a hypus or gupus?")
    reply = Reply(
        id="", condition="", distance=2, right=0, distractors=[2, 3], also_right=problem.right_beside(0)
    )
    assert (
        observe(0, reply.model_copy(update={"text": PREMISES[1]}), "ask", lambda: problem).outcome == "right"
    )
    scored = observe_scores(
        0, reply.model_copy(update={"verbs": [""], "logprobs": [-9, -1, -9, -1.0001] + [-20] * 5})
    )
    assert (scored.outcome, scored.log_odds) == ("right", pytest.approx(0, abs=0.001))


def test_a_models_column_is_never_passed_over_for_the_gold_steps():
    Path("rows.json").write_text(
        json.dumps([{"question": QUESTION, "steps": PREMISES[:1], "reply": "hypus"}])
    )
    with pytest.raises(astray.UsageError, match="--output-column"):
        list(astray.grade("rows.json"))


def test_the_gold_steps_are_right_and_undistracted_from_the_text_alone(outside_data):
    rows = json.loads(outside_data("prosqa-test.json").read_text())
    Path("rows.json").write_text(
        json.dumps([{"problem": one["question"], "output": one["steps"]} for one in rows])
    )
    for row, grade in zip(rows, astray.grade("rows.json"), strict=True):
        assert (grade["answer"], grade["distracted"]) == (row["idx_to_symbol"][row["target"]], False)
        assert [step["distance"] for step in grade["steps"]] == list(range(len(row["steps"])))[::-1]


@pytest.mark.parametrize("protocol", ["score", "continue", "ask"])
def test_forks_are_asked_where_a_guess_is_right_half_of_the_time(protocol):
    rows = [QUESTION, QUESTION.replace("Ann is a fopus. ", "")]
    Path("rows.json").write_text(json.dumps([{"question": one, "answer": "Ann is a gupus."} for one in rows]))
    report = astray.run("stepwise", data="rows.json", model="sim:horizon=9", protocol=protocol)
    assert report.observations[["id", "distance", "outcome"]].to_numpy().tolist() == [["row-1", 2, "right"]]
    assert re.search(r"\b1 of.*not be used", report.methods)


def test_the_file_runs_as_whole_solutions(outside_data):
    found = astray.run(data=outside_data("prosqa-test.json"), model="sim:horizon=9", n=20).observations
    assert (set(found["experiment"]), set(found["outcome"]), set(found["accuracy"])) == (
        {"chain"},
        {"right"},
        {1},
    )
