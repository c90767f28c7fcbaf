"""`ref:planner` and `ref:control`, whose horizon, cue and mechanism are known from their training."""

import json
import subprocess
import sys

import numpy as np
import pytest

import astray
from astray.experiments.trials import known_requests, trials_of
from astray.models.base import Prompt, ScoreRequest
from astray.models.hf import open_hf
from astray.models.hf.checkpoints import FROM_SCRATCH, SHIPPED, shipped
from astray.models.network import ReferenceNetwork
from astray.runs.planning import plan_run
from astray.training.folder import NetworkRecipe
from astray.training.scratch import new_tokenizer

PROBLEM = "Context: Bob has 5 apples. Zoe has {} Bob.\nQuestion: How many apples does Zoe have?\nAnswer:"


@pytest.mark.parametrize(("name", "reliability"), [("planner", 0.9), ("control", 0.5)])
def test_they_are_small_and_made_by_todays_recipe(name, reliability):
    folder = shipped(name)
    assert sum(file.stat().st_size for file in folder.iterdir()) < 1_000_000
    config, tokenizer = (
        json.loads((folder / file).read_text()) for file in ("config.json", "tokenizer.json")
    )
    assert config[FROM_SCRATCH] == NetworkRecipe(reliability=reliability).in_words()
    today = json.loads(new_tokenizer().backend_tokenizer.to_str())
    assert all(tokenizer[part] == today[part] for part in ("normalizer", "pre_tokenizer", "model"))


def test_measure_finds_the_planners_horizon_and_shortcut_by_default(tmp_path):
    report = astray.measure(conditions="overlap", out=tmp_path, progress=False)
    [horizon], [trend] = report.horizons, report.trends
    assert horizon["model"] == "ref:planner"
    assert horizon["fitted"]["low"] >= 3
    assert trend["verdict"] == "first-heuristic-then-rational"
    assert "astray measure --model hf:" in report.answer


def test_explain_finds_the_hop_that_each_layer_was_taught(tmp_path):
    options = {"conditions": "base", "distances": "4", "history": 0, "progress": False}
    astray.run("horizon", model="ref:planner", n=12, out=tmp_path, **options)
    found = [one for one in astray.explain(tmp_path, progress=False).mechanisms if one["distance"] == 4]

    def strongest(measure, layer):
        own = [one for one in found if (one["measure"], one["layer"]) == (measure, layer)]
        return max(own, key=lambda one: one["value"])

    for layer in (1, 2, 3, 4):
        assert strongest("ancestors", layer)["place"] == f"ancestor {layer - 1}"
        assert strongest("ancestors", layer)["value"] > 0.6
    assert [strongest("attention", layer)["place"] for layer in (1, 2, 3)] == ["goal", "link 3", "link 2"]


@pytest.mark.parametrize(
    ("experiment", "options", "words"),
    [
        ("horizon", {"domain": "natural"}, "cannot read --domain natural"),
        ("horizon", {"remedy": "ignore-irrelevant"}, "cannot read --remedy ignore-irrelevant"),
        ("horizon", {"protocol": "ask"}, "cannot write"),
        ("horizon", {"temperature": 0.7}, "cannot write"),
        ("chain", {}, "cannot write"),
        ("horizon", {"distances": "12"}, r"28 premises.*26"),
    ],
)
def test_a_run_that_it_cannot_read_is_refused(experiment, options, words, tmp_path):
    with pytest.raises(astray.UsageError, match=words):
        astray.run(experiment, model="ref:planner", n=1, out=tmp_path, progress=False, **options)
    assert not (tmp_path / "results.jsonl").exists()


@pytest.mark.parametrize(
    ("relation", "candidates", "words"),
    [
        ("twice as many apples as", (" Zoe has",), "no token for 'twice'"),
        ("2 more apples than", (" Aaron has",), "no token for 'Aaron'"),
        (
            "2 more apples than",
            (" Zoe has 2 more apples than Bob", " Zoe has 3 more apples than Bob"),
            "apart",
        ),
    ],
)
@pytest.mark.parametrize("opener", [ReferenceNetwork, lambda folder: open_hf(str(folder))])
def test_text_that_it_cannot_read_is_refused(relation, candidates, words, opener):
    request = ScoreRequest(Prompt("", PROBLEM.format(relation), "Bob has 5 apples, and"), candidates)
    with pytest.raises(astray.UsageError, match=words):
        opener(shipped("planner")).score([request])


@pytest.mark.parametrize("name", SHIPPED)
def test_numpy_gives_the_probabilities_of_transformers(name):
    arms = plan_run("horizon", {"n": 2, "distances": "1,4,9,11"}).arms + plan_run("stepwise", {"n": 2}).arms
    trials = [trial for arm in arms for index in range(arm.n) for trial in trials_of(arm, index)]
    requests = [request for trial in trials for request in known_requests(trial, "score")]
    requests = [request._replace(prunable=()) for request in requests]
    ours, theirs = ReferenceNetwork(shipped(name)), open_hf(str(shipped(name)), device="cpu")
    assert ours.identity == theirs.identity
    assert len(requests) > 50
    for found, wanted in zip(ours.score(requests), theirs.score(requests), strict=True):
        assert found == pytest.approx(wanted, abs=1e-3)
        assert np.exp(found) == pytest.approx(np.exp(wanted), abs=5e-5)


def test_they_are_measured_without_any_extra(tmp_path):
    program = (
        "import sys, astray; astray.measure(conditions='base', progress=False); "
        "print(*{'torch', 'transformers', 'statsmodels', 'astray.models.network'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "astray.models.network\n"), done.stderr
