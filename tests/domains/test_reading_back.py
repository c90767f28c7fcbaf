"""What is planted in a simulated reasoner is read back in every domain."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tiny_models import save_tiny_model

import astray

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")

NEW = ["logic", "routes", "code", "apples-de", "apples-ja"]
BOTH_SIDES = {"cue_on": "wrong,right", "shots": "none", "progress": False}


def pulls(report):
    return {one["condition"]: (one["pull_near"]["value"], one["pull_far"]["value"]) for one in report.trends}


@pytest.mark.parametrize("domain", NEW)
def test_measure_finds_the_horizon_and_the_pull(domain):
    report = astray.measure("sim:horizon=6,slope=8,heuristic=overlap", domain=domain, conditions="overlap")
    [horizon], [trend] = report.horizons, report.trends
    assert horizon["fitted"]["low"] <= 6 <= horizon["fitted"]["high"]
    assert trend["verdict"] == "first-heuristic-then-rational"
    assert trend["pull_far"]["value"] == pytest.approx(0.5, abs=0.05)
    assert ("translation" in report.answer) == domain.startswith("apples")


@pytest.mark.parametrize("domain", NEW)
@pytest.mark.parametrize(
    ("protocol", "cue"),
    [("score", "negation"), ("continue", "position"), ("ask", "placebo"), ("ask", "recency")],
)
def test_each_protocol_and_cue(domain, protocol, cue):
    options = {"domain": domain, "protocol": protocol, "conditions": cue, "distances": "2,4", "n": 5}
    report = astray.run("horizon", model=f"sim:horizon=2,heuristic={cue}", **options, **BOTH_SIDES)
    assert pulls(report) == {cue: (pytest.approx(0, abs=0.01), pytest.approx(0.5, abs=0.01))}
    assert set(report.observations["outcome"]) == {"right", "distractor"}


@pytest.mark.parametrize("domain", NEW)
def test_written_picks_are_those_that_were_meant(domain):
    def picks(protocol, **more):
        options = {"domain": domain, "protocol": protocol, "n": 4, "remedy": "backward", "shots": "short"}
        report = astray.run("stepwise", model="sim:horizon=2,heuristic=position", **options, **more)
        return report.observations["pick"].tolist()

    assert picks("ask") == picks("continue") == picks("score")


@pytest.mark.parametrize("domain", NEW)
def test_whole_solutions(domain):
    def seen(horizon):
        model = f"sim:horizon={horizon},heuristic=overlap"
        found = astray.run("chain", model=model, domain=domain, conditions="overlap", n=12).observations
        return found[found["condition"] == "overlap"]

    planner, tempted = seen(9), seen(0)
    assert (set(planner["outcome"]), set(planner["minimal"]), set(planner["accuracy"])) == (
        {"right"},
        {1},
        {1},
    )
    assert set(tempted["outcome"][:8]) == {"distractor"}
    assert set(tempted["came_back"][:8]) == set(tempted["accuracy"]) == {1}


@pytest.mark.parametrize("domain", NEW)
@pytest.mark.parametrize("style", ["prose", "arrows"])
def test_the_wrong_turn_in_the_thinking(domain, style):
    model = f"sim:horizon=99,heuristic=overlap,tempted=1,style={style}"
    options = {"domain": domain, "protocol": "ask", "conditions": "overlap", "distances": "3", "n": 3}
    found = astray.run("horizon", model=model, **options, **BOTH_SIDES).observations
    assert found.groupby("condition")["first_wrong"].agg(list).to_dict() == {
        "base": [0] * 6,
        "overlap": [1] * 6,
        "overlap:right": [0] * 6,
    }


def test_domains_share_one_figure_of_horizons():
    report = astray.measure("sim:horizon=3", domain="apples,logic,code", conditions="base")
    [picture] = [one for section in report._sections for one in section.pictures if one.name == "horizons"]
    labels = [one.get_text() for axes in picture.draw().axes for one in axes.get_yticklabels()]
    assert [one for one in labels if "domain" in one] == [
        f"sim:horizon=3, domain {name}" for name in ("apples", "logic", "code")
    ]


@pytest.mark.parametrize("domain", ["routes", "code", "apples-ja"])
def test_explain(domain, tmp_path_factory):
    model = f"hf:{save_tiny_model(tmp_path_factory.mktemp('tiny'))}"
    options = {"domain": domain, "conditions": "overlap", "distances": "2", "history": 0, "shots": "none"}
    astray.run("horizon", model=model, n=1, out="run", **options)
    measures = {one["measure"] for one in astray.explain("run").mechanisms}
    assert measures == {"lens", "attention", "head", "patching", "knockout", "ancestors"}


@pytest.mark.parametrize("domain", NEW)
def test_generated_problems_can_be_graded_and_run(domain):
    records = list(astray.generate("stepwise", n=2, domain=domain, conditions="overlap"))
    Path("problems.jsonl").write_text("\n".join(map(json.dumps, records)))
    from_file = astray.run(data="problems.jsonl", model="sim:horizon=2,heuristic=position", protocol="ask")
    made = astray.run(
        "stepwise",
        n=2,
        domain=domain,
        conditions="overlap",
        model="sim:horizon=2,heuristic=position",
        protocol="ask",
    )
    assert from_file.observations["pick"].tolist() == made.observations["pick"].tolist()
    assert set(from_file.observations["domain"]) == {domain}

    Path("outputs.jsonl").write_text(
        "\n".join(json.dumps(one | {"output": str(one["answer"])}) for one in records)
    )
    assert [one["correct"] for one in astray.grade("outputs.jsonl")] == [True] * 4


def test_the_manuals_domain_is_sound_and_its_run_opens_without_it():
    manual = (Path(__file__).parents[2] / "docs" / "domains.md").read_text()
    [code] = [one for one in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "astray.Domain" in one]
    Path("rumours.py").write_text(code)
    assert astray.check("rumours", plugins=["rumours.py"]).sound
    options = {"domain": "rumours", "protocol": "ask", "conditions": "overlap", "distances": "2,4", "n": 5}
    report = astray.run(
        "horizon", model="sim:horizon=2,heuristic=overlap", out="run", **options, **BOTH_SIDES
    )
    assert pulls(report) == {"overlap": (0, 0.5)}
    reopened = subprocess.run(
        [sys.executable, "-m", "astray", "report", "run", "--json"], capture_output=True, check=True
    )
    assert json.loads(reopened.stdout)["cells"] == report.cells
