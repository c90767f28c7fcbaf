"""An existing `--out` folder supplies what a command leaves out."""

import json
from pathlib import Path

import pytest
from loopback import Loopback, clear_services
from released.reading import cut, trials_in
from simulated_service import Service

import astray
from astray.task.heuristics import HEURISTICS

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")

SIM = "sim:horizon=2"
OWN = {"n": 2, "seed": 7, "conditions": "position", "history": "0,2", "max_distance": 2, "progress": False}
DENYING = """
import astray

def denied(problem, forks, draw):
    marked = {index for fork in forks for index in fork.distractors}
    premises = [one._replace(negated=index in marked) for index, one in enumerate(problem.premises)]
    return problem._replace(premises=tuple(premises))

astray.register_heuristic("denied", denied, repels=True)
"""


def test_a_folder_alone_finishes_its_run():
    whole = astray.run("horizon", model=f"mine={SIM}", protocol="ask", out="run", **OWN)
    cut(Path("run/results.jsonl"))
    assert astray.run(out="run", progress=False).to_json() == whole.to_json()


def test_one_setting_grows_a_study_and_the_rest_stay():
    models = [SIM, "sim:horizon=1"]
    astray.run("horizon", model=models, out="grown", **OWN)
    grown = astray.run(out="grown", n=3, progress=False)
    assert grown.cells == astray.run("horizon", model=models, out="fresh", **OWN | {"n": 3}).cells


def test_a_setting_that_differs_is_still_refused():
    astray.run("horizon", model=SIM, out="run", **OWN)
    with pytest.raises(astray.UsageError, match="seed"):
        astray.run(out="run", seed=0)


def test_a_folder_does_not_choose_the_key_that_is_sent(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("MY_KEY", "key-for-loopback")
    with Loopback(Service()) as server:
        remote = {"model": "openai:mock", "base_url": server.url, "protocol": "ask"}
        astray.run("horizon", **remote, key_variable="MY_KEY", out="run", **OWN)
        whole = trials_in(results := Path("run/results.jsonl"))
        cut(results)
        with pytest.raises(astray.UsageError, match="--key-variable MY_KEY"):
            astray.run(out="run")
        astray.run(out="run", key_variable="MY_KEY", progress=False)
    assert trials_in(results) == whole


def test_a_plugins_denial_is_validly_avoided_in_a_report_without_the_plugin():
    Path("mine.py").write_text(DENYING)
    sweep = {"n": 30, "distances": "2,3", "cue_on": "wrong", "out": "run", "progress": False}
    model = "sim:horizon=0,heuristic=negative"
    astray.run("horizon", model=model, conditions="denied,position", plugins=["mine.py"], **sweep)
    del HEURISTICS["denied"]
    verdicts = {one["condition"]: one["verdict"] for one in astray.report("run").trends}
    assert verdicts["denied"] == "valid-avoidance"
    assert verdicts["position"] != "valid-avoidance"
    with pytest.raises(astray.UsageError, match="--plugin"):
        astray.run(out="run")


@pytest.mark.parametrize("fault", ["no blocks", "distance 0", "size 0"])
def test_a_search_with_impossible_blocks_is_called_damaged(fault):
    search = {"conditions": "base", "max_distance": 3, "precision": 0.5, "out": "run", "progress": False}
    astray.measure(SIM, **search)
    manifest = json.loads(Path("run/run.json").read_text())
    [arm] = manifest["settings"]["arms"]
    size, distances, conditions = arm["blocks"][0]
    if fault == "no blocks":
        arm["blocks"] = []
    elif fault == "distance 0":
        arm["blocks"][0] = [size, [0], conditions]
    else:
        arm["blocks"][0] = [0, distances, conditions]
    Path("run/run.json").write_text(json.dumps(manifest))
    with pytest.raises(astray.UsageError, match=r"run\.json is damaged"):
        astray.measure(SIM, **search)
