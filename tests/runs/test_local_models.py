"""Whole runs of functions, loaded models, and local models with a switch for thinking."""

from pathlib import Path

import pytest
import torch
import transformers
from loopback import Loopback, clear_services
from simulated_service import Service
from tiny_models import CHAT_TEMPLATE, save_tiny_model

import astray
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim
from astray.reporting.advice import command_for

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")
SMALL = {"n": 2, "conditions": "base", "shots": "none", "progress": False}
SWITCH = "{% if add_generation_prompt and not enable_thinking %}<think></think>{% endif %}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("thinker"))
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE + SWITCH)
    return folder


@pytest.fixture
def loaded(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).train()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def figures(report):
    entries = report.cells + report.horizons + report.trends
    return [
        {key: value for key, value in one.items() if key not in ("model", "spec", "measures")}
        for one in entries
    ]


def reasoner(state):
    def reply(prompt):
        shared, mark, own = prompt.removesuffix("\n").rpartition("Context:")
        return open_sim(state["spec"]).generate([GenerateRequest(Prompt(shared, mark + own), 999)])[0].text

    return reply


def test_a_function_gives_the_figures_of_its_model_and_is_never_resumed():
    options = {"conditions": "base", "max_distance": 6, "progress": False}
    function = reasoner(state := {"spec": "horizon=2"})
    first = astray.measure(function, **options)
    assert figures(first) == figures(astray.measure("sim:horizon=2", protocol="ask", **options))
    assert "function:reply was called as a Python function" in first.methods
    assert "astray.measure(model=function, " in str(first.answer)
    assert "--model" not in str(first)
    state["spec"] = "horizon=4"
    assert [one.horizons[0]["horizon"] for one in (first, astray.measure(function, **options))] == [2, 4]
    with pytest.raises(astray.UsageError, match="its own out"):
        astray.measure(function, out=first.html.parent, **options)


def test_functions_of_one_name_stand_beside_specs_call_after_call():
    near, far = reasoner(state := {"spec": "horizon=1"}), reasoner({"spec": "horizon=9"})
    models = [near, {"model": far, "label": "far"}, "sim:horizon=2"]
    first = astray.run("stepwise", model=models, out="study", **SMALL | {"n": 8})
    assert list({one["spec"]: 0 for one in first.cells}) == [
        "function:reply",
        "function:reply-2",
        "sim:horizon=2",
    ]
    state["spec"] = "horizon=9"
    second = astray.run("stepwise", model=models, out="study", **SMALL | {"n": 8})
    assert first.cells[0]["right"] < second.cells[0]["right"] == 8


def test_a_loaded_model_gives_the_figures_of_its_folder_until_it_changes(folder, loaded):
    model, tokenizer = loaded
    named = astray.run("stepwise", model=f"hf:{folder}", **SMALL)
    before = astray.run("stepwise", model={"model": loaded, "label": "mine/step-100"}, **SMALL)
    assert figures(before)[0] == figures(named)[0] | {"training": "mine", "step": 100}
    same = astray.run("stepwise", model=model, tokenizer=tokenizer, **SMALL)
    assert (figures(same), same.html) == (figures(named), before.html)
    assert model.training
    with torch.no_grad():
        model.lm_head.weight.mul_(0.5)
    after = astray.run("stepwise", model=loaded, **SMALL)
    assert after.cells[0]["preference"] != named.cells[0]["preference"]
    assert len(list(Path("runs").iterdir())) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokenizer": None}, "needs its tokenizer"),
        ({"tokenizer": "gpt2"}, "must be a transformers tokenizer"),
        ({"model": "sim:horizon=2"}, "is for a loaded"),
        ({"workers": 2}, "another process"),
        ({"shard": "1/2"}, "another process"),
        ({"dtype": "float16"}, "used as it is"),
        ({"device": "cpu"}, "used as it is"),
    ],
)
def test_what_a_loaded_model_refuses(loaded, change, message):
    with pytest.raises(astray.UsageError, match=message):
        astray.run("stepwise", **{"model": loaded[0], "tokenizer": loaded[1]} | SMALL | change)


def test_efforts_cross_over_a_local_model(thinker):
    report = astray.run("stepwise", model=f"hf:{thinker}", reasoning_effort="none,on", max_tokens=4, **SMALL)
    assert {(one["factors"]["reasoning_effort"], one["protocol"]) for one in report.cells} == {
        ("none", "ask"),
        ("on", "ask"),
    }
    assert "--reasoning-effort on" in command_for(report._summary.findings[1])
    [off], [on] = (report.html.parent.glob(f"*-{effort}-*") for effort in ("none", "on"))
    assert astray.explain(off, n=1, progress=False).mechanisms
    with pytest.raises(astray.UsageError, match="thought before each reply"):
        astray.explain(on)


def test_workers_get_the_effort_and_the_limit(thinker):
    options = SMALL | {"model": f"hf:{thinker}", "reasoning_effort": "on", "max_tokens": 4}
    here, there = (
        astray.run("stepwise", out="a", **options),
        astray.run("stepwise", out="b", workers=1, **options),
    )
    assert here.cells == there.cells
    assert there.cells[0]["factors"]["reasoning_effort"] == "on"


def test_a_template_without_a_switch_runs_once_beside_a_remote_model(folder, monkeypatch, caplog):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789abcdef")
    options = SMALL | {"reasoning_effort": "low,high"}
    with pytest.raises(astray.UsageError, match="no switch"):
        astray.run("stepwise", model=f"hf:{folder}", **options)
    with Loopback(Service()) as server:
        report = astray.run("stepwise", model=[f"hf:{folder}", "openai:mock"], base_url=server.url, **options)
    efforts = [one["factors"].get("reasoning_effort") for one in report.cells if one["distance"] == 2]
    assert efforts == [None, "low", "high"]
    assert report.cells[0]["protocol"] == "score"
    assert "runs once without an effort" in caplog.text


def test_a_begun_run_keeps_its_protocol_when_efforts_are_compared(monkeypatch, tmp_path, caplog):
    clear_services(monkeypatch)
    with Loopback(Service()) as server:
        options = SMALL | {
            "model": ["openai:a", "sim:horizon=2"],
            "base_url": server.url,
            "out": tmp_path / "study",
        }
        astray.run("stepwise", reasoning_effort="none", **options)
        report = astray.run("stepwise", reasoning_effort="none,low", **options)
    protocols = {one["factors"].get("reasoning_effort"): one["protocol"] for one in report.cells}
    assert protocols == {"none": "continue", "low": "ask", None: "score"}
    assert "began with the protocol continue" in caplog.text
