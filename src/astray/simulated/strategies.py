"""Ways to choose the next premise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

NEAREST_MARGIN = 6.0
"""At distance 1, `bias` prefers the right premise by these log-odds. They halve with each further step."""
KINDS = ("horizon", "rational", "error", "bias")


class Decision(NamedTuple):
    """This is all that a strategy may go by when it picks the next premise."""

    usable: Sequence[int]
    favoured: Sequence[int]
    """The reasoner's heuristic prefers these among the usable premises."""
    way: Sequence[int]
    """These steps are left of the solution. The first is the right premise."""
    elsewhere: int | None
    """This premise lies away from the fork."""
    luck: tuple[float, float]
    """These are two independent numbers in [0, 1), from a hash of the seed and the prompt."""


@dataclass(frozen=True)
class Strategy:
    """A strategy is a way to pick the next premise. docs/calibration.md says what each setting does."""

    kind: str
    amount: float
    slope: float = 0
    lapse: float = 0
    leave: float = 0
    disrupt: float = 0

    def probabilities(self, decision: Decision) -> dict[int, float]:
        right, distance = decision.way[0], len(decision.way)
        if self.kind == "bias":
            margin = NEAREST_MARGIN * 0.5 ** (distance - 1)
            odds = {
                i: math.exp(margin * (i == right) + self.amount * (i in decision.favoured))
                for i in decision.usable
            }
            return {index: value / sum(odds.values()) for index, value in odds.items()}
        cued = distance > 1 and 0 < len(decision.favoured) < len(decision.usable)
        felt_distance = distance * self.disrupt if self.disrupt and cued else distance
        if decision.luck[1] < self._finds_the_way(felt_distance):
            return {right: 1.0}
        if self.leave and decision.elsewhere is not None:
            return {decision.elsewhere: 1.0}
        options = decision.usable if self.disrupt else decision.favoured or decision.usable
        return {options[int(decision.luck[0] * len(options))]: 1.0}

    def _finds_the_way(self, distance: float) -> float:
        alert = 1 - self.lapse
        if self.kind == "rational":
            return alert * self.amount
        if self.kind == "error":
            return alert * math.pow(1 - self.amount, distance - 1)
        if not (self.slope and self.amount):
            return alert if distance <= self.amount else 0.0
        # Scaled so that the chance is one half at the horizon, whatever the lapses.
        return alert / (1 + (2 * alert - 1) * math.pow(distance / self.amount, self.slope))
