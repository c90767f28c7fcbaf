"""Our statistics against SciPy and statsmodels, called directly."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

from astray.analysis.published import figure_3
from astray.observations import ForkObservation
from astray.stats.estimates import Estimate, cell_mean, estimate, holm, proportion
from astray.stats.panel import cells_of, panel_of
from astray.stats.trends import ratio_growth, trend_of


@pytest.fixture
def published(outside_data):
    return pd.read_csv(outside_data("published-stepwise.csv")).replace("neutral", "base")


def spread_over_problems(rows):
    """The published counts as 300 problems. Which picks shared a problem is unpublished, so it is drawn."""
    rng = np.random.default_rng(0)
    return [
        ForkObservation(problem, row.condition, row.distance, str(outcome))
        for row in rows.itertuples()
        for problem, outcome in enumerate(
            rng.permutation(
                np.repeat(["distractor", "right", "other"], [row.distractor, row.right, row.other])
            )
        )
    ]


def test_cells_of_the_published_counts_equal_scipy(published):
    for _, rows in published.groupby("model"):
        cells = cells_of(panel_of(spread_over_problems(rows), list(rows.condition.unique())))
        for cell, row in zip(cells, rows.itertuples(), strict=True):
            exact = stats.binomtest(row.distractor, row.distractor + row.right)
            assert (cell.condition, cell.distance, cell.n) == (row.condition, row.distance, 300)
            assert cell.counts["other"] == row.other
            assert cell["ratio"].value == pytest.approx(exact.statistic)
            assert (cell["ratio"].low, cell["ratio"].high) == pytest.approx(
                exact.proportion_ci(method="wilson")
            )


@pytest.mark.parametrize("model", ["gpt-4-0613", "gpt-3.5-turbo-0125", "text-bison-001"])
def test_trends_of_the_published_counts_equal_clustered_regression(monkeypatch, published, model):
    monkeypatch.setattr("astray.stats.panel.ON_TASK", 0)  # PaLM2 is just off task at distance 4.
    observations = spread_over_problems(published[published.model == model])
    panel = panel_of(observations, ["base", "overlap", "position"])
    frame = pd.DataFrame(observations).query("outcome != 'other'")
    frame = frame.assign(
        y=(frame.outcome == "distractor") * 1.0, cell=frame.condition + frame.distance.astype(str)
    )
    fit = smf.ols("y ~ 0 + cell", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame.problem, "use_correction": False}
    )
    checks = {
        "cell[overlap4] - cell[overlap2]": ratio_growth(panel, "overlap"),
        "cell[position3] - cell[base3]": trend_of(panel, "position", repels=False).effect.by_distance[3],
        "cell[overlap4] - cell[base4] - cell[overlap2] + cell[base2]": trend_of(
            panel, "overlap", repels=False
        ).effect.growth,
    }
    for contrast, ours in checks.items():
        theirs = fit.t_test(contrast)
        reach = theirs.sd.item() * np.sqrt(ours.n / (ours.n - 1)) * stats.t.ppf(0.975, ours.n - 1)
        assert ours.value == pytest.approx(theirs.effect.item())
        assert (ours.low, ours.high) == pytest.approx((ours.value - reach, ours.value + reach))


def test_the_restated_figure_equals_the_published_counts(published):
    names = {"text-bison-001": "PaLM2", "Llama-2-13B": "Llama2-13B", "gpt-4-0613": "GPT-4"}
    ours = figure_3()
    assert sum(len(points) for curves in ours.values() for points in curves.values()) == len(published)
    for row in published.itertuples():
        point = ours[names.get(row.model, "GPT-3.5")][row.condition][row.distance]
        assert (point.value, point.n) == (
            row.distractor / (row.distractor + row.right),
            row.distractor + row.right,
        )


@pytest.mark.parametrize("repels", [False, True])
def test_effect_and_growth_are_paired_t_tests(repels):
    rng = np.random.default_rng(1)
    odds = rng.normal(size=(40, 1, 1)) + rng.normal(0, 0.3, (40, 2, 3)) + [[0, 0, 0], [0.1, 0.2, 0.4]]
    observations = [
        ForkObservation(i, ["base", "cue"][c], d + 2, "right", odds[i, c, d], 0.9, 0.1)
        for i, c, d in np.ndindex(40, 2, 3)
    ]
    trend = trend_of(panel_of(observations, ["base", "cue"]), "cue", repels=repels)
    sign, p = (-1 if repels else 1), expit(odds)
    effects, log_effects = sign * (p[:, 1] - p[:, 0]), sign * (odds[:, 1] - odds[:, 0])
    for ours, theirs in [
        (trend.effect.by_distance[3], stats.ttest_rel(sign * p[:, 1, 1], sign * p[:, 0, 1])),
        (trend.effect.mean, stats.ttest_1samp(effects.mean(axis=1), 0)),
        (trend.effect.growth, stats.ttest_rel(effects[:, 2], effects[:, 0])),
        (trend.log_odds_growth, stats.ttest_rel(log_effects[:, 2], log_effects[:, 0])),
    ]:
        assert (ours.low, ours.high, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_no_picks_in_25_is_not_certainty():
    none = proportion(np.zeros(25), np.ones(25))
    assert (none.low, none.high) == pytest.approx((0, 0.133), abs=5e-4)
    same = estimate(cell_mean(np.zeros(25), np.ones(25)))
    assert same.high == pytest.approx(stats.binomtest(0, 25).proportion_ci().high)
    assert same.p == 1


def test_repeated_trials_of_one_problem_add_no_certainty():
    hits = np.repeat([1.0, 0.0], [30, 70])
    once, tenfold = proportion(hits, np.ones(100)), proportion(hits * 10, np.full(100, 10.0))
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high), abs=1e-3)


def test_holm_agrees_with_statsmodels():
    values = [0.04, 0.001, 0.3, 0.011, 0.04, 0.012, 0.9, 0.0]
    family = [Estimate(0, 0, 0, 9, p) for p in values]
    holm(family)
    assert [one.p_holm for one in family] == pytest.approx(multipletests(values, method="holm")[1])


def test_holm_skips_what_was_not_tested():
    family = [Estimate(0, 0, 0, 9, p) for p in (0.04, 0.01, None, 0.03)]
    holm([*family, None])
    assert [one.p_holm for one in family] == pytest.approx([0.06, 0.03, None, 0.06])
