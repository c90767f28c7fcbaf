"""The planning horizon: how far away the goal can be before a model's choice in `base` fails."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from astray.analysis.estimates import ALPHA, Estimate, estimate, proportion
from astray.analysis.panel import Panel
from astray.analysis.trends import on_task
from astray.task.heuristics import BASE

RESAMPLES = 2000
_AT_ONCE = 50


@dataclass(frozen=True)
class Horizon:
    value: int | None
    """None if no pick at distance 1 was at the fork."""
    low: int
    high: int
    at_least: bool
    """Whether the sweep, or the picks at the fork, ended before the model failed."""
    threshold: float
    """The ratio halfway between chance and always right."""
    on_task: float | None
    contrasts: dict[int, Estimate | None]
    """How far the question alone moves the choice toward the right branch, in log-odds."""


def horizon_of(panel: Panel, chance: float) -> Horizon:
    threshold = chance / 2
    parts = [panel.parts("ratio", BASE, distance) for distance in panel.distances]
    # Problems with the same counts are interchangeable, so the bootstrap draws how many there are of each kind.
    kinds, sizes = np.unique(np.array(parts), axis=2, return_counts=True)
    wrong, picks = kinds[:, 0], kinds[:, 1]

    def reach(weights: NDArray[np.int_]) -> NDArray[np.int_]:
        """For each weighting of the kinds: the horizon if distances without picks fail, and if they pass."""
        seen = weights @ picks.T
        passes = weights @ wrong.T <= threshold * seen + 1e-9
        return np.asarray(np.stack([passes & (seen > 0), passes], axis=1).cumprod(axis=2).sum(axis=2))

    count, rng = len(panel.problems), np.random.default_rng(0)
    value, beyond = reach(sizes[None])[0].tolist()
    chances = sizes / count
    resampled = np.concatenate(
        [reach(rng.multinomial(count, chances, _AT_ONCE)) for _ in range(RESAMPLES // _AT_ONCE)]
    )
    low = int(np.quantile(resampled[:, 0], ALPHA / 2, method="lower"))
    high = int(np.quantile(resampled[:, 1], 1 - ALPHA / 2, method="higher"))
    # A bootstrap of a few like problems has no spread, so the ratios' own intervals may widen it.
    ratios = [proportion(*part) for part in parts]
    surely = _leading(np.array([one is not None and one.high <= threshold for one in ratios]))
    perhaps = _leading(np.array([one is None or one.low <= threshold for one in ratios]))
    return Horizon(
        value if ratios[0] else None,
        min(low, surely),
        max(high, perhaps),
        at_least=beyond > value or value == len(parts),
        threshold=threshold,
        on_task=on_task(panel, [BASE], panel.distances[: value + 1]),
        contrasts={distance: estimate(panel.term("margin", BASE, distance)) for distance in panel.distances},
    )


def _leading(passes: NDArray[np.bool_]) -> int:
    return int(passes.cumprod().sum())
