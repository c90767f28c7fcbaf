"""`--require-horizon`, on simulated models."""

import json

import pytest
from command import astray as command

import astray

OPTIONS = {"conditions": "base", "progress": False}


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_the_lower_end_decides_and_the_report_is_written_first(tmp_path):
    with pytest.raises(astray.AstrayError, match=r"--require-horizon 40.*sim:horizon=8"):
        astray.measure("sim:horizon=8,slope=5", require_horizon=40, out="run", **OPTIONS)
    assert (tmp_path / "run/report.html").exists()
    fitted = astray.measure("sim:horizon=8,slope=5", require_horizon=3, out="run", **OPTIONS).horizons[0][
        "fitted"
    ]
    assert astray.report("run", require_horizon=fitted["low"]).complete
    done = command("report", "run", "--json", "--require-horizon", fitted["value"])
    assert (done.returncode, json.loads(done.stdout)["horizons"][0]["fitted"]) == (1, fitted)
    assert "is not met" in done.stderr.splitlines()[-1]


def test_every_model_must_reach_it_and_one_that_never_fails_does():
    models = ["--model", "good=sim:horizon=50", "--model", "bad=sim:horizon=2"]
    done = command("run", "horizon", "-n", 20, "--conditions", "base", *models, "--require-horizon", 5)
    assert (done.returncode, "Report: " in done.stderr, "horizon" in done.stdout) == (1, True, True)
    assert "bad:" in done.stderr.splitlines()[-1]
    assert "good:" not in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("experiment", "options", "why"),
    [
        ("stepwise", {"model": "sim:horizon=9"}, "has no horizon"),
        ("horizon", {"model": "sim:horizon=9", "shard": "1/2"}, "incomplete"),
        ("horizon", {"model": "sim:horizon=0"}, "below the nearest|no clear"),
    ],
)
def test_what_shows_no_horizon_never_passes(experiment, options, why):
    astray.run(experiment, n=10, out="run", **options | OPTIONS)
    with pytest.raises(astray.AstrayError, match=why):
        astray.report("run", require_horizon=1)


@pytest.mark.parametrize(
    ("experiment", "options", "fix"),
    [
        ("chain", {}, "needs a horizon"),
        ("horizon", {"distances": "2,4"}, "farthest distance asked is 4"),
        ("horizon", {"shard": "1/2"}, "Leave --shard out"),
        ("horizon", {"require_horizon": "nan"}, "must be a number"),
    ],
)
def test_what_could_never_pass_is_refused_before_any_call(experiment, options, fix, tmp_path):
    with pytest.raises(astray.UsageError, match=fix):
        astray.run(experiment, **{"model": "sim:horizon=9", "require_horizon": 5} | options)
    with pytest.raises(astray.UsageError, match="--max-distance"):
        astray.measure("sim:horizon=9", max_distance=4, require_horizon=5)
    assert not list(tmp_path.iterdir())
