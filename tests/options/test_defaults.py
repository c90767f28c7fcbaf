"""The default model, and the advice for a slip in the first options that a user gives."""

import pytest

import astray
from astray.runs.planning import plan_run

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")


def test_a_sweep_defaults_to_the_reference_network():
    assert [variant.model for variant in plan_run("horizon", {}).variants] == [("ref:planner",)]


@pytest.mark.parametrize(
    ("experiment", "options"),
    [
        ("chain", {}),
        ("horizon", {"domain": "apples-de"}),
        ("horizon", {"protocol": "ask"}),
        ("horizon", {"max_distance": 20, "branches": 4}),
        ("horizon", {"base_url": "http://127.0.0.1:1"}),
    ],
)
def test_a_task_that_the_reference_network_cannot_do_asks_for_a_model(experiment, options):
    with pytest.raises(astray.UsageError, match=r"Give a model.*--model"):
        plan_run(experiment, options)


@pytest.mark.parametrize("precision", [0, 0.6, "much"])
def test_a_bad_precision_is_told_the_true_range(precision):
    with pytest.raises(astray.UsageError, match=r"from 0\.05 to 0\.5"):
        astray.measure("sim:horizon=2", precision=precision)


@pytest.mark.parametrize(
    ("name", "spec"),
    [("gpt-5", "openai:gpt-5"), ("claude-sonnet-4-5", "anthropic:claude"), ("Qwen/Qwen3-8B", "hf:Qwen")],
)
def test_a_bare_name_gets_its_likely_spec(name, spec):
    with pytest.raises(astray.UsageError, match=f"Try {spec}"):
        astray.run("horizon", model=name)


def test_grade_says_that_it_takes_a_file():
    with pytest.raises(astray.UsageError, match="path of a file"):
        astray.grade([{"output": "It is 4.", "answer": 4}])
