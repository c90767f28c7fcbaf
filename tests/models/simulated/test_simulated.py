import math

import pytest

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim
from astray.task import text

pytestmark = pytest.mark.usefixtures("no_pages")


def run(folder, experiment, spec, **options):
    return astray.run(experiment, model=f"sim:{spec}", out=folder, progress=False, **options)


def column(report, condition, field):
    return [cell[field] for cell in report.cells if cell["condition"] == condition]


def test_a_policy_that_never_changes_draws_the_papers_curve(tmp_path):
    report = run(tmp_path, "stepwise", "rational=0.5,heuristic=overlap", n=1500, conditions="overlap")
    assert column(report, "overlap", "ratio") == pytest.approx([1 / 2, 1 / 3, 1 / 4], abs=0.04)
    assert report.trends[0]["ratio_growth"]["p_holm"] < 0.001
    # The paper's design has the cue on one side only, which cannot tell a shortcut from a disruption.
    assert report.trends[0]["verdict"] == "effect"
    assert "Simulated" in str(report)


def test_placebo_tells_overlap_from_a_taste_for_possessives(tmp_path):
    def verdicts(taste):
        options = {"n": 40, "distances": "2,4", "conditions": "overlap,placebo"}
        report = run(tmp_path / taste, "horizon", f"horizon=2,heuristic={taste}", **options)
        return [trend["verdict"] == "first-heuristic-then-rational" for trend in report.trends]

    assert verdicts("overlap") == [True, False]
    # Under overlap both branches start with a possessive name, so a taste for those has no pull.
    assert verdicts("placebo") == [False, True]


def test_a_constant_bias_is_measured_exactly_and_not_told_from_a_switch(tmp_path):
    report = run(tmp_path, "horizon", "bias=1,heuristic=overlap", n=30, conditions="overlap,position")
    # At distance 1 the right premise names the goal, so it has the overlap too.
    margins = [6 + 1, 3, 1.5, 0.75, 0.375]
    assert [one["value"] for one in report.horizons[0]["contrasts"]] == pytest.approx(margins)
    assert column(report, "overlap", "preference")[::-1] == pytest.approx(
        [1 / (1 + math.exp(m - 1)) for m in margins]
    )
    assert report.trends[0]["verdict"] == "first-heuristic-then-rational"
    assert report.trends[0]["log_odds_growth"]["value"] == pytest.approx(0, abs=1e-9)
    assert report.trends[0]["grows_with_distance"]
    assert (report.horizons[0]["horizon"], report.horizons[0]["at_least"]) == (5, True)
    assert "At least 5" in str(report)


def test_the_contrast_ignores_any_bias_at_any_number_of_branches(tmp_path):
    report = run(tmp_path, "horizon", "horizon=0,heuristic=position", n=5, branches=4, conditions="base")
    assert column(report, "base", "ratio") == [0.75] * 5
    assert [one["value"] for one in report.horizons[0]["contrasts"]] == pytest.approx([0] * 5, abs=1e-9)
    assert report.horizons[0]["horizon"] == 0


def test_a_far_horizon_is_recovered_in_the_natural_domain(tmp_path):
    options = {"n": 40, "distances": "2,7,8", "branches": 3, "history": "0,3", "domain": "natural"}
    report = run(tmp_path, "horizon", "horizon=7,heuristic=negation", conditions="negation", **options)
    assert [(one["horizon"], one["low"], one["high"], one["at_least"]) for one in report.horizons] == [
        (7, 7, 7, False)
    ] * 2
    assert [trend["verdict"] for trend in report.trends] == ["first-heuristic-then-rational"] * 2


def test_two_problems_do_not_pin_a_horizon(tmp_path):
    [horizon] = run(tmp_path, "horizon", "horizon=5", n=2, conditions="base").horizons
    assert (horizon["horizon"], horizon["low"]) == (5, 0)


def test_the_size_that_is_named_settles_the_question(tmp_path):
    [small] = run(tmp_path / "a", "horizon", "horizon=0", n=20, conditions="overlap").trends
    assert small["verdict"] == "not-enough-data"
    [large] = run(tmp_path / "b", "horizon", "horizon=0", n=small["n_needed"], conditions="overlap").trends
    assert (large["verdict"], large["n_needed"]) == ("no-shortcut", None)


@pytest.mark.parametrize(
    ("spec", "knows"),
    [
        ("horizon=3,slope=4,lapse=0.2", [0.8 / (1 + 0.6 * (d / 3) ** 4) for d in (5, 3, 2)]),
        ("error=0.25", [0.75**4, 0.75**2, 0.75]),
        ("error=0.25,leave=1,think=1", [0.75**4, 0.75**2, 0.75]),
    ],
)
def test_soft_reasoners_decline_as_specified(tmp_path, spec, knows):
    report = run(tmp_path, "horizon", spec, n=400, conditions="base", distances="2,3,5", protocol="ask")
    success = [one["value"] for one in column(report, "base", "success")]
    assert success == pytest.approx([(1 + share) / 2 for share in knows], abs=0.04)
    assert (sum(column(report, "base", "distractor")) == 0) == ("leave" in spec)
    assert (report.horizons[0]["measures"] == "written search") == ("think" in spec)


@pytest.mark.parametrize("spec", ["horizon=2,heuristic=overlap", "bias=2,heuristic=overlap"])
def test_it_writes_the_step_that_it_scores_highest(spec):
    sim = open_sim(spec)
    for trial in trials_of(Arm(experiment="horizon", n=1, conditions=("overlap",)), 0):
        request = trial.score_request()
        [scores] = sim.score([request])
        steps = request.prompt.prefill.rpartition("\n")[0] + "\n"
        [written] = sim.generate([GenerateRequest(request.prompt._replace(prefill=steps), 99, ("\n",))])
        assert f", and{request.candidates[scores.index(max(scores))]} " in written.text
        assert "\n" not in written.text


def test_it_writes_whole_solutions_and_obeys_the_token_limit():
    problem = trials_of(Arm(experiment="stepwise", n=1), 0)[0].twin.problem
    prompt = Prompt("", text.render(problem) + "\nAnswer:")
    whole, cut = open_sim("horizon=9").generate([GenerateRequest(prompt, 999), GenerateRequest(prompt, 5)])
    assert whole[:2] == (
        "\n".join(text.solution_lines(problem)),
        "stop",
    )
    assert (len(cut.text.split()), cut.finish_reason) == (5, "length")
    [lost] = open_sim("horizon=0,heuristic=position").generate([GenerateRequest(prompt, 999)])
    assert lost.text.endswith(f"The final answer is {problem.answer()}.")
    assert len(lost.text) > len(whole.text)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("horizn=2", "Did you mean 'horizon'"),
        ("horizon=2,heuristic=overlab", "Did you mean 'overlap'"),
        ("horizon=2,bias=1", "only one of"),
        ("horizon=1.5", "whole number"),
        ("rational=2", "from 0 to 1"),
        ("bias=nan", "a number"),
        ("horizon=1,horizon=2", "twice"),
        ("rational=0.5,slope=4", "slope needs horizon"),
        ("horizon=3,disrupt=2", "needs a cue"),
        ("style=sumary", "Did you mean 'summary'"),
        ("tempted=0.5,think=0", "need thinking"),
    ],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(astray.UsageError, match=message):
        open_sim(spec)
