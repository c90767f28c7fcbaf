"""The table of experiments."""

from collections.abc import Callable
from dataclasses import dataclass

from astray.experiments import horizon, stepwise
from astray.experiments.design import Arm, Twin


@dataclass(frozen=True)
class Experiment:
    twins: Callable[[Arm, int], list[Twin]]
    """All twins of the problem with this index."""
    full_size: int


EXPERIMENTS = {
    "stepwise": Experiment(stepwise.twins, full_size=300),
    "horizon": Experiment(horizon.twins, full_size=100),
}


def twins_of(arm: Arm, index: int) -> list[Twin]:
    return EXPERIMENTS[arm.experiment].twins(arm, index)
