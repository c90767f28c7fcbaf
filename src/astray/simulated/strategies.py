"""Ways to choose the next premise. Each gives probabilities over the usable ones."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Choice(NamedTuple):
    usable: Sequence[int]
    favoured: Sequence[int]
    """Those of the usable premises that have the reasoner's cue."""
    right: int
    distance: int
    luck: tuple[float, float]
    """Two independent numbers in [0, 1), from a hash of the seed and the prompt."""


Strategy = Callable[[float, Choice], dict[int, float]]

NEAREST_MARGIN = 6.0
"""The log-odds by which `bias` prefers the right premise at distance 1. It halves with each further step."""


def _blind(choice: Choice) -> int:
    options = choice.favoured or choice.usable
    return options[int(choice.luck[0] * len(options))]


def horizon(reach: float, choice: Choice) -> dict[int, float]:
    """Right up to a distance; beyond it, blind to the goal's path."""
    return {choice.right if choice.distance <= reach else _blind(choice): 1.0}


def rational(share: float, choice: Choice) -> dict[int, float]:
    """Right by reasoning a fixed share of the time, at any distance."""
    return {choice.right if choice.luck[1] < share else _blind(choice): 1.0}


def bias(pull: float, choice: Choice) -> dict[int, float]:
    """A fading margin for the right premise, and a constant pull of the cue, in log-odds."""
    margin = NEAREST_MARGIN / 2 ** (choice.distance - 1)
    odds = {i: math.exp(margin * (i == choice.right) + pull * (i in choice.favoured)) for i in choice.usable}
    total = sum(odds.values())
    return {index: value / total for index, value in odds.items()}


STRATEGIES: dict[str, Strategy] = {"horizon": horizon, "rational": rational, "bias": bias}
