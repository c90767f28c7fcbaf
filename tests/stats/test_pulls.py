"""Cues on either side."""

import pytest

import astray

pytestmark = pytest.mark.usefixtures("no_pages", "own_folder_and_tables")


def run(spec, **options):
    usual = {
        "n": 60,
        "conditions": "overlap",
        "cue_on": "wrong,right",
        "distances": "2,4,8",
        "progress": False,
    }
    return astray.run("horizon", model=f"sim:{spec}", **usual | options)


@pytest.mark.parametrize("cue", ["overlap", "position", "recency", "placebo", "negation"])
@pytest.mark.parametrize(("protocol", "branches"), [("score", 3), ("ask", 2)])
def test_a_planted_pull_is_read_back(cue, protocol, branches):
    report = run(f"horizon=3,heuristic={cue}", conditions=cue, protocol=protocol, branches=branches, n=20)
    [trend] = report.trends
    assert (trend["verdict"], trend["controlled"]) == ("first-heuristic-then-rational", True)
    assert [trend[name]["value"] for name in ("pull_near", "pull_far")] == [0, 0.5]


def test_a_cue_that_only_disrupts_is_told_from_one_that_pulls():
    spec = "horizon=5,heuristic=overlap,disrupt=2"
    alone = run(spec, cue_on="wrong")
    assert (alone.trends[0]["controlled"], alone.trends[0]["pull_far"]) == (False, None)
    assert (alone.trends[0]["verdict"], alone.trends[0]["limits"]) == ("effect", ["one-sided"])
    assert "--cue-on wrong,right" in alone.answer
    # About one seed in fifty shows a pull by chance, as seed 0 does. docs/calibration.md has the rate.
    [trend] = run(spec, seed=1).trends
    assert trend["verdict"] == "disruption"
    assert trend["disruption"]["low"] < 0.5 / 3 < trend["disruption"]["high"]


def test_a_constant_mixture_pulls_alike_near_and_far():
    [trend] = run("rational=0.6,heuristic=overlap", n=300).trends
    assert trend["verdict"] == "constant-shortcut"
    assert trend["pull"]["value"] == pytest.approx(0.2, abs=0.02)


def test_a_distance_that_is_off_task_voids_no_other():
    report = run("horizon=4,leave=1", cue_on=None, n=100)
    assert [(cell["distance"], cell["off_task"]) for cell in report.cells[:3]] == [
        (8, True),
        (4, False),
        (2, False),
    ]
    assert (report.trends[0]["verdict"], report.trends[0]["off_task_at"]) == ("no-shortcut", [8])
    assert (report.horizons[0]["horizon"], report.horizons[0]["off_task"]) == (4, False)


def test_a_denial_stays_on_distractors(caplog):
    report = run("horizon=3,heuristic=negative", conditions="negative", n=20)
    assert not report.trends[0]["controlled"]
    assert report.trends[0]["verdict"] == "valid-avoidance"
    assert "has no pull" in caplog.text


def test_twins_differ_only_in_which_premise_has_the_cue():
    records = astray.generate("horizon", n=1, conditions="negation", cue_on="wrong,right", distances="1,3")
    marked = [
        (one["distance"], one["condition"], [p["role"] for p in one["premises"] if "doesn't" in p["text"]])
        for one in records
        if one["id"].endswith("b1")
    ]
    assert marked == [
        (1, "base", []),
        (1, "negation", ["distractor"]),
        (3, "base", []),
        (3, "negation", ["distractor"]),
        (3, "negation:right", ["solution"]),
    ]


@pytest.mark.parametrize("change", [str.upper, lambda name: f"{name}-Smith", lambda name: f"Mc{name}"])
def test_a_simulated_reasoner_follows_a_plugins_cue(change):
    def cue(problem, forks, draw):
        names = [problem.premises[index].subject for fork in forks for index in fork.distractors]
        return problem.renamed({name: change(name) for name in names})

    astray.register_heuristic("mine", cue)
    overlap, mine = run("horizon=3,heuristic=mine", conditions="mine,overlap", n=20).trends
    assert (mine["verdict"], mine["pull_far"]["value"]) == ("first-heuristic-then-rational", 0.5)
    assert overlap["pull"]["low"] < 0 < overlap["pull"]["high"]


def test_a_sweep_gains_distances_and_sides():
    run("horizon=3", n=5, distances="2,8", cue_on=None, out="run")
    assert run("horizon=3", n=5, out="run").cells == run("horizon=3", n=5, out="fresh").cells
    with pytest.raises(astray.UsageError, match=r"distances.*'2,4,8'.*'2,8'"):
        run("horizon=3", n=5, distances="2,8", out="run")
