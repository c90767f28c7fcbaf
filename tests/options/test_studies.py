import re
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import pytest
from scripted import Scripted, run_scripted

import astray
from astray.task.domains import DOMAINS
from astray.task.domains.logic import LOGIC
from astray.task.heuristics import HEURISTICS

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_documented_study_crosses_models_and_factors():
    Path("study.toml").write_bytes(("\ufeff" + example("method.md", "toml")).replace("\n", "\r\n").encode())
    report = astray.run("study.toml", n=30, progress=False)
    found = [(one["model"][4:13], one["factors"]["domain"], one["horizon"]) for one in report.horizons]
    assert found == [(f"horizon={k}", domain, k) for k in (2, 4) for domain in ("apples", "natural")]
    across = [one for one in report.comparisons if one["model"] != one["against"]["model"]]
    assert [one["factors"] == one["against"]["factors"] for one in across] == [True, True]
    assert [one["by_condition"]["overlap"]["value"] for one in across] == pytest.approx(
        [-0.5, -0.5], abs=0.01
    )
    assert astray.report(report.html.parent).to_json() == report.to_json()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('modles = ["sim:horizon=1"]', "Did you mean 'models'"),
        ('models = "sim:horizon=1"\n[factors]\nremdy = "backward"', "Did you mean 'remedy'"),
        ('models = "sim:horizon=1"\ndomain = "natural"', r"belongs under \[factors\]"),
        ('models = "sim:horizon=1"\n[factors]\nn = 3', r"belongs above \[factors\]"),
        ('models = "sim:horizon=1"\nn = "3"', "n must be a whole number"),
        ('models = "sim:horizon=1"\n[factors]\nbranches = [2, 9]', "from 2 to 8"),
        ('models = "sim:horizon=1"\nexperiments = "stepwise"\n[factors]\nhistory = 2', "only to horizon"),
        ('models = ["sim:horizon=1", "sim:horizn=2"]', "Did you mean 'horizon'"),
        ("n = 3", "names no models"),
        ("models = sim", "line 1"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(content, message):
    Path("study.toml").write_text(content + "\n")
    with pytest.raises(astray.UsageError, match=message):
        astray.run("study.toml")
    assert not Path("runs").exists()


def test_runs_are_compared_on_shared_problems_only():
    run_scripted(Path("few"), n=6, conditions="overlap")
    run_scripted(Path("many"), Scripted(), n=12)
    run_scripted(Path("elsewhere"), n=6, seed=1, conditions="base")
    [same] = astray.report("few", "many", "elsewhere").comparisons
    assert (same["n"], same["difference"]["value"], list(same["by_condition"])) == (6, 0, ["base", "overlap"])
    assert re.search("Not paired.*seed 0.*seed 1", str(astray.report("few", "elsewhere")))


TOWERS = """
def built(what):
    return [(f"{{subject}} built {what}", f"{{subject}} didn't build {what}")]


tower = astray.Topic(
    name="tower",
    question="How tall a tower did {subject} build?",
    value=built("a tower of {amount} meters"),
    more=built("{amount} meters higher than {reference}"),
    fewer=built("{amount} meters lower than {reference}"),
    twice=built("twice as high as {reference}"),
)
astray.register_domain("towers", [tower])
"""


def test_a_plugin_adds_the_documented_heuristic_and_a_domain():
    Path("mine.py").write_text(example("domains.md", "python") + TOWERS)
    options = {"conditions": "shouted", "domain": "towers", "plugins": ["mine.py"]}
    base, shouted, *_ = astray.generate("horizon", n=1, **options)
    assert "meters" in base["problem"]
    assert base["problem"] != shouted["problem"]
    assert base["problem"].lower() == shouted["problem"].lower()
    report = astray.run("horizon", model="sim:horizon=3", n=40, out="run", progress=False, **options)
    assert (report.horizons[0]["horizon"], report.trends[0]["condition"]) == (3, "shouted")
    del HEURISTICS["shouted"], DOMAINS["towers"]
    assert astray.report("run").to_json() == report.to_json()


def test_a_cue_that_changes_the_problem_is_refused():
    astray.register_heuristic(
        "drop", lambda problem, forks, draw: problem._replace(premises=problem.premises[1:])
    )
    with pytest.raises(astray.UsageError, match="heuristic 'drop'"):
        list(astray.generate("stepwise", n=3, conditions="drop"))
    astray.register_heuristic(
        "dice", lambda problem, forks, draw: problem.renamed({problem.goal: uuid4().hex})
    )
    with pytest.raises(astray.UsageError, match="from draw"):
        list(astray.generate("stepwise", n=1, conditions="dice"))
    with pytest.raises(astray.UsageError, match="taken"):
        astray.register_heuristic("overlap", lambda problem, forks, draw: problem)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("{subject} is {amount} up", "{subject} is not {amount} up"), "must start with"),
        (
            ("{subject} is {amount} over {reference}", "{subject} isn't {amount} over {reference}"),
            "the verb 'is'",
        ),
    ],
)
def test_a_topic_that_would_spoil_scores_is_refused(more, message):
    value = [("{subject} is at {amount}", "{subject} is not at {amount}")]
    with pytest.raises(astray.UsageError, match=message):
        astray.register_domain("x", [astray.Topic("x", "Where is {subject}?", value, [more], [more])])


def test_a_broken_plugin_is_named_with_its_line():
    Path("mine.py").write_text("import astray\nastray.nothing\n")
    with pytest.raises(astray.UsageError, match=r"mine\.py.*line 2"):
        astray.generate("stepwise", plugins=["mine.py"])


def test_one_name_for_two_cues_is_not_compared():
    for name in ("Ann", "Bea"):
        astray.register_heuristic(
            "mine", lambda problem, forks, draw, name=name: problem.renamed({problem.goal: name})
        )
        run_scripted(Path(name), conditions="mine")
    assert list(astray.report("Ann", "Bea").comparisons[0]["by_condition"]) == ["base"]


def test_a_study_gains_models_and_problems_and_refuses_other_settings():
    Path("study.toml").write_text('models = "sim:horizon=1"\nn = 2\nconditions = "base"\n')
    astray.run("study.toml", out="out")
    with pytest.raises(astray.UsageError, match="other experiments"):
        astray.run("study.toml", out="out", model="sim:horizon=2", seed=3)
    assert len(astray.run("study.toml", out="out", model="sim:horizon=3").horizons) == 1
    assert [one["model"] for one in astray.report("out").horizons] == ["sim:horizon=1", "sim:horizon=3"]
    astray.run("study.toml", out="out", n=3)
    assert [one["n"] for one in astray.report("out").horizons] == [3, 2]


def test_several_models_are_a_study_and_override_its_file():
    models = ["sim:horizon=1", "sim:horizon=3"]
    Path("study.toml").write_text('models = ["sim:horizon=2"]\nexperiments = ["horizon"]')
    for experiment in ("horizon", "study.toml"):
        report = astray.run(experiment, model=models, n=1, conditions="base", progress=False)
        assert [one["model"] for one in report.horizons] == models


def test_a_plugin_cannot_take_a_built_in_name():
    with pytest.raises(astray.UsageError, match="taken"):
        astray.register_heuristic("negation", lambda problem, forks, draw: problem)
    for name in ("logic", "prosqa"):
        with pytest.raises(astray.UsageError, match="taken"):
            astray.register_domain(name, replace(LOGIC, question="Is Alex a {goal}?"))


def test_a_file_named_short_is_used_only_if_given_as_a_path():
    Path("short").write_text("My own example.")
    options = {"model": "sim:horizon=1", "n": 1, "dry_run": True}
    assert "My own example." not in astray.run("chain", shots="short", **options).prompt
    assert "My own example." in astray.run("chain", shots="./short", **options).prompt
