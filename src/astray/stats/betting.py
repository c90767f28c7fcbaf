"""Tests and bounds that stay valid wherever a run stops, by betting (Waudby-Smith and Ramdas, 2024).

A gambler starts with a capital of 1, and before each context stakes a part of it on how that context will come out.
If the claim that it bets against is true, the bets are fair, and the capital ever reaches `1 / alpha` with a
probability of at most `alpha`. That needs no assumption about the model, except that contexts are independent.
"""

import numpy as np

from astray.stats.estimates import ALPHA, Floats

_MOST_STAKED = 0.9
"""No bet can lose more than this share of the capital."""
_CAUTION = 0.1
"""This is added to the sum of squares, so that the first few contexts do not lead to large bets."""
_SHARE_OF_THE_BEST = 0.85
"""A run waits for the slowest of several bounds, which ends sooner with bets a little under the best on average."""
_GRID_STEP = 0.005
_MOST_NATS = 700


def _before_each(values: Floats) -> Floats:
    """Return the sum of the values that come before each one."""
    return np.asarray(np.cumsum(values) - values)


def evidence(values: Floats, lowest: float, highest: float | None = None) -> float:
    """Return the most capital that bets against a mean of zero have reached.

    No value can be under `lowest`. With `highest`, the bets may go either way, and otherwise only on a positive mean.
    """
    stakes = _before_each(values) / (_before_each(values**2) + _CAUTION)
    stakes = np.clip(stakes, -_MOST_STAKED / highest if highest else 0, _MOST_STAKED / -lowest)
    return float(np.exp(min(np.log1p(stakes * values).cumsum().max(initial=0), _MOST_NATS)))


def bounds_around_zero(values: Floats, reach: float) -> tuple[float, float]:
    """Return a 95% interval for the mean of values from `-reach` to `reach`, which always holds zero.

    Since it holds zero, a true mean can be missed on only one side, and each side may use the whole 5%
    (Berger and Hsu, 1996). The bets are those that end soonest if the mean is zero.
    """
    return -_upper_bound(-values, reach), _upper_bound(values, reach)


def _upper_bound(values: Floats, reach: float) -> float:
    means = np.arange(1, round(reach / _GRID_STEP))[:, None] * _GRID_STEP
    spread = (_before_each(values**2) + (reach / 2) ** 2) / np.arange(1, len(values) + 1)
    stakes = np.minimum(_SHARE_OF_THE_BEST * means / (spread + means**2), _MOST_STAKED / (reach - means))
    capital = np.log1p(stakes * (means - values)).cumsum(axis=1).max(axis=1, initial=0)
    possible = np.flatnonzero(capital < -np.log(ALPHA))
    return round(float(means[possible[-1], 0] if len(possible) else 0) + _GRID_STEP, 3)
