"""The betting tests keep their level, however often they are looked at."""

import numpy as np
import pytest

from astray.stats.betting import bounds_around_zero, evidence

RUNS, CONTEXTS = 400, 300


def pulls(seed, pull, trials=4):
    """Each context's share of picks that agree with the cue, less one half."""
    return np.random.default_rng(seed).binomial(trials, 0.5 + pull, CONTEXTS) / trials - 0.5


def test_no_pull_seldom_wins_even_at_the_best_moment():
    won = [evidence(pulls(seed, 0), -0.5, 0.5) >= 20 for seed in range(RUNS)]
    assert np.mean(won) <= 0.05


@pytest.mark.parametrize("pull", [0.2, -0.2])
def test_a_pull_wins_in_either_direction(pull):
    assert all(evidence(pulls(seed, pull), -0.5, 0.5) >= 1000 for seed in range(20))


def test_a_bet_on_one_side_never_wins_on_the_other():
    assert evidence(pulls(0, -0.3), -0.5) < 2


def test_a_pull_on_the_margin_is_seldom_ruled_out():
    ruled_out = [bounds_around_zero(pulls(seed, 0.1), 0.5)[1] <= 0.1 for seed in range(RUNS)]
    assert np.mean(ruled_out) <= 0.065  # This is 5% and the error of 400 runs.


def test_contexts_that_all_agree_rule_a_pull_out_soon_but_not_at_once():
    assert bounds_around_zero(np.zeros(16), 0.5)[1] <= 0.1 < bounds_around_zero(np.zeros(10), 0.5)[1]
    assert bounds_around_zero(np.zeros(0), 0.5) == (-0.5, 0.5)
