"""The fitted horizon, on counts that are drawn here."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from astray.observations import ForkObservation
from astray.stats.horizons import horizon_of
from astray.stats.panel import panel_of

DISTANCES = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48])


class TwoChoices(sm.families.links.Logit):
    """The logit of how far success is from chance to 1."""

    def __call__(self, p):
        return logit(np.clip(2 * p - 1, 1e-9, 1 - 1e-9))

    def inverse(self, z):
        return 0.5 + expit(z) / 2

    def deriv(self, p):
        return 2 / np.clip((2 * p - 1) * (2 - 2 * p), 1e-12, None)

    def inverse_deriv(self, z):
        return expit(z) * expit(-z) / 2


def horizon(rights, distances=DISTANCES, lost="distractor", copies=1):
    """From a row of right and wrong trials for each context."""
    seen = [
        ForkObservation(context, "base", int(distance), "right" if right else lost)
        for context, row in enumerate(rights)
        for distance, right in zip(distances, row, strict=True)
    ]
    return horizon_of(panel_of(seen * copies, ["base"]))


def drawn(success, seed=0, n=200):
    return np.random.default_rng(seed).random((n, len(success))) < success


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(20))
def test_the_fit_agrees_with_statsmodels(seed):
    truth, slope = np.random.default_rng(seed).uniform((5, 3), (20, 6))
    rights = drawn(0.5 + expit(-slope * np.log(DISTANCES / truth)) / 2, seed)
    counts = np.stack([rights.sum(0), (~rights).sum(0)], axis=1)
    family = sm.families.Binomial(TwoChoices(), check_link=False)
    glm = sm.GLM(counts, sm.add_constant(np.log(DISTANCES)), family).fit([9, -4], method="lbfgs")
    theirs = np.exp(-glm.params[0] / glm.params[1])
    value, low, high = horizon(rights).fitted
    print(f"{value / theirs - 1:+.4f}")
    assert value == pytest.approx(theirs, rel=0.02)
    assert low < theirs < high


def test_questions_that_agree_within_a_context_add_no_precision():
    rights = drawn(0.5 + expit(-4 * np.log(DISTANCES / 10)) / 2, n=60)
    once, repeated = (horizon(rights, copies=copies).fitted for copies in (1, 6))
    assert repeated.high - repeated.low == pytest.approx(once.high - once.low, rel=0.2)


def test_a_reply_off_the_fork_counts_as_a_guess():
    found = horizon(drawn(0.75 ** np.arange(7)), np.arange(1, 8), lost="other")
    assert (found.value, found.at_least) == (3, False)
    assert found.fitted.low < 1 + np.log(0.5) / np.log(0.75) < found.fitted.high * 1.1


@pytest.mark.parametrize("rights", [[0] * 5, [0, 1, 0, 0, 0]], ids=["anywhere else", "the goal's parent"])
def test_a_model_that_ignores_the_fork_has_no_horizon(rights):
    found = horizon([rights] * 50, np.arange(1, 6), lost="other")
    assert (found.value, found.high, found.fitted, found.off_task) == (0, 0, (None, None, 1), True)


def test_nothing_is_extrapolated():
    assert horizon([[1] * 10] * 50).fitted == (None, 48, None)
    assert horizon(drawn(np.full(10, 0.5))).fitted == (None, None, 2)


@pytest.mark.parametrize("first", [0.75, 1])
def test_a_plateau_has_no_clear_horizon(first):
    found = horizon(drawn(np.array([first, *[0.75] * 9])))
    assert (found.clear, found.fitted) == (False, (None, None, None))


def test_a_sparse_sweep_leaves_the_gap_open():
    found = horizon([[1, 1, 0, 0]] * 50, [2, 4, 8, 16], lost="other")
    assert (found.value, found.low, found.high) == (4, 4, 7)
    assert found.fitted == pytest.approx((32**0.5, 4, 8))


def test_a_cliff_inside_a_gap_is_covered():
    fits = [horizon(drawn(np.array([1, 1, 0.5]), seed), [2, 8, 32]).fitted for seed in range(40)]
    assert sum(low <= 9.5 <= (high or 99) for _, low, high in fits) >= 38


def test_the_token_limit_is_named():
    found = horizon([[1, 1, 0, 0]] * 50, [2, 4, 8, 16], lost="truncated")
    assert (found.limited_by, found.at_least) == ("token-limit", True)
    assert (found.fitted.value, found.fitted.high, found.clear) == (None, None, False)
