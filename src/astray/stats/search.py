"""The search of `astray measure`: where to ask next, and when the horizon is settled."""

import math
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from astray.observations import OUTCOMES
from astray.stats.horizons import AFTER_STOPPING, Horizon
from astray.stats.levels import ASKED_BRANCHES, RIGHT_TO_PASS, TRIALS_A_DISTANCE
from astray.stats.panel import Panel
from astray.task.draw import Draw
from astray.task.heuristics import BASE

FEWEST_TRIALS, MOST_TRIALS = 64, 1500
"""The limit on trials is for a precision of 0.2. Half that precision may take four times as many."""
NO_LOOKAHEAD = 1.5
"""Below this a horizon needs no precision: distance 1 takes no lookahead, and nothing nearer can be asked."""
_MAYBE_FLAT, _ENOUGH_FOR_FLAT = 0.1, 400
_SHARES = np.array([0.3, 0.53, 0.76])
"""Trials go where this much of the curve's fall is still to come: with two branches, from 65% to 88% success."""

Ending = Literal["precise", "one step", "no lookahead", "out of reach", "flat", "most trials"]


def trials_in(panel: Panel, distance: int | None = None) -> int:
    """Count the questions of a search, without their repeats, at one distance or at all."""
    asked = np.sum([panel.sums[name][0] for name in OUTCOMES], axis=0)
    if distance:
        asked = asked[panel.distances.index(distance)]
    return ASKED_BRANCHES * int(np.count_nonzero(asked))


def ending(horizon: Horizon, precision: float, cap: int) -> Ending | None:
    """Return why the search for the horizon may stop, or None. `cap` is the farthest distance that can be asked."""
    horizon = horizon.cautious
    value, low, high = horizon.fitted
    flat, trials = horizon.curve.flat, trials_in(horizon.panel)
    if trials < FEWEST_TRIALS:
        return None
    if flat > (0.99 if trials < _ENOUGH_FOR_FLAT else 0.5):
        return "flat"
    if flat < _MAYBE_FLAT and not _doubt_at_one(horizon.panel):
        if value and low and high and low >= value * (1 - precision) and high <= value * (1 + precision):
            return "precise"
        if low and high and math.ceil(high) - math.floor(low) <= 1:
            return "one step"
        if low is None and high and high <= NO_LOOKAHEAD:
            return "no lookahead"
        if low and high is None and horizon.farthest >= cap and low >= cap * (1 - precision):
            return "out of reach"
    return "most trials" if trials >= MOST_TRIALS * max(1, 0.2 / precision) ** 2 else None


def next_contexts(horizon: Horizon, cap: int, draw: Draw, repeats: int = 1) -> Counter[tuple[int, ...]]:
    """Return how many contexts to ask at each set of distances.

    The distance doubles until the model fails. After that, trials go where the posterior expects the fall.
    """
    horizon = horizon.cautious
    panel, curve, farthest = horizon.panel, horizon.curve, horizon.farthest
    trials, reach = trials_in(panel), min(cap, 2 * farthest if curve.flat < 0.8 else farthest)
    doubling = trials == TRIALS_A_DISTANCE * len(panel.distances) and farthest < cap
    if doubling and panel.column("right", BASE, farthest).sum() >= RIGHT_TO_PASS * repeats:
        return Counter({(min(cap, 2 * farthest),): TRIALS_A_DISTANCE // ASKED_BRANCHES})
    count = max(4, trials // 10 // ASKED_BRANCHES // len(_SHARES))
    fractions = (np.arange(count) + draw.fraction()) / count
    asked: Counter[tuple[int, ...]] = Counter()
    for wanted in curve.distances_at(_SHARES[:, None], fractions).T:
        asked[tuple(sorted({min(reach, max(1, int(one + draw.fraction()))) for one in wanted}))] += 1
    if curve.flat >= _MAYBE_FLAT:  # Only distances far apart tell a plateau from a decline.
        far = min(cap, max(16, farthest), max(6, round(2.5 * curve.horizon(0.5))))
        asked.update([(1, min(cap, 3)), (far,), (far,)] * (count // 4))
    elif horizon.fitted.high is None and farthest < cap:  # No bound is reported past the farthest distance.
        asked[(min(reach, math.ceil(curve.interval(AFTER_STOPPING)[1])),)] += 1
    if _doubt_at_one(panel):
        asked[(1,)] += TRIALS_A_DISTANCE // ASKED_BRANCHES
    return asked


def _doubt_at_one(panel: Panel) -> bool:
    """Say whether the model seems to fail at distance 1, on too few trials to be sure."""
    if panel.distances[0] != 1:
        return True
    return (
        not panel.term("success", BASE, 1).value >= panel.halfway
        and trials_in(panel, 1) < 4 * TRIALS_A_DISTANCE
    )


def depth_for(horizon: Horizon, cap: int) -> int:
    """Return how deep the contexts of the controls and the cues should be: twice the horizon, if there is one.

    Past a bound that lost replies set there would be few picks to test, so the depth is that bound.
    """
    if horizon.limited_by:
        cap = min(cap, max(4, round(horizon.fitted.low or 0)))
    if horizon.fitted.value:
        value = horizon.fitted.value
    elif horizon.fitted.low:
        value = cap
    else:
        value = 4 if horizon.flat else 2
    return min(cap, max(4, round(2 * value)))


class Places(NamedTuple):
    """These are the distances that stand for half the horizon, the horizon and twice it. Some may be equal."""

    near: int
    middle: int
    far: int


def places_in(depth: int) -> Places:
    return Places(max(2, (depth + 1) // 4), max(2, depth // 2), depth)
