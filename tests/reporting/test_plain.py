"""The answer in plain words says no more than the data shows."""

import json
from pathlib import Path

import pytest

import astray
from astray.reporting.opening import opening_of

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")


def answer(experiment, model, **options):
    return astray.run(experiment, model=model, progress=False, **{"conditions": "overlap"} | options).answer


def test_a_change_in_probability_is_not_called_a_frequency():
    words = answer("stepwise", "sim:bias=1,heuristic=overlap", n=30)
    assert ("points more probability" in words, "more often" in words) == (True, False)


def test_accuracy_comes_with_the_replies_that_it_leaves_out():
    row = {"output": "The final answer is 4.", "answer": 4}
    rows = [
        row | {"problem": f"Question {place}?", "finish_reason": "length" if place < 12 else "stop"}
        for place in range(20)
    ]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    words = astray.grade("rows.jsonl").report("graded").answer
    assert "It gets the answer right in 100% (68% to 100%) of 8 problems. That leaves out 12 of 20" in words


def test_what_may_be_disruption_is_not_called_a_shortcut():
    model = "sim:horizon=8,heuristic=overlap,disrupt=3"
    options = {"cue_on": "wrong", "distances": "4,6", "n": 30}
    assert "swayed" not in answer("horizon", [model, f"{model},seed=1"], **options)
    assert "\nCue: At 6 steps" in answer("horizon", model, **options)


def test_horizons_that_are_hardly_known_are_not_called_alike():
    words = answer("horizon", ["sim:horizon=2", "sim:horizon=15"], conditions="base", distances="2,16", n=30)
    assert ("Both look" in words, "cannot tell which" in words) == (False, True)


def test_a_pull_that_is_left_near_the_goal_is_mentioned():
    words = answer("horizon", "sim:horizon=3,slope=3,heuristic=overlap", distances="2,10", n=150)
    assert "less than half as much" in words


def test_one_experiment_does_not_speak_for_another():
    models = ["A=sim:horizon=1,heuristic=overlap", "B=sim:horizon=1,heuristic=overlap,seed=1"]
    astray.measure(models, conditions="position", out="search", progress=False)
    assert "No cue that was tested" in astray.report("search").answer
    answer("stepwise", models, n=30, out="steps")
    assert "No cue that was tested" not in astray.report("search", "steps").answer


def test_a_model_that_is_off_task_gets_no_curves():
    report = astray.run(
        "horizon", model="sim:rational=0,leave=1,heuristic=position", n=5, conditions="overlap"
    )
    assert report.horizons[0]["off_task"]
    assert opening_of(report._summary).picture is None
