"""The table of experiments."""

from collections.abc import Callable
from dataclasses import dataclass

from astray.experiments import chain, horizon, stepwise
from astray.experiments.design import Arm, Twin, Twins

PAPER_CUES = ("overlap", "position", "negative")


@dataclass(frozen=True)
class Experiment:
    twins: Callable[[Arm, int], list[Twin]] | None
    """All twins of the problem with this index. None if the problems come from a file."""
    full_size: int | None
    cues: tuple[str, ...] | None = None
    """The only heuristics that it can take, if not all."""


EXPERIMENTS = {
    "stepwise": Experiment(stepwise.twins, full_size=300),
    "horizon": Experiment(horizon.twins, full_size=100),
    "chain": Experiment(chain.twins, full_size=300),
    "gsm8k": Experiment(None, full_size=None, cues=PAPER_CUES),
    "shots": Experiment(chain.twins, full_size=300, cues=PAPER_CUES),
    "crowded": Experiment(stepwise.twins, full_size=100),
}
GROUPS = {"paper": ("stepwise", "chain", "gsm8k", "shots", "crowded")}


def twins_of(arm: Arm, index: int) -> Twins:
    if arm.data:
        return arm.data.twins(index)
    generate = EXPERIMENTS[arm.experiment].twins
    assert generate is not None
    return generate(arm, index)


def full_size(arm: Arm) -> int:
    if arm.data:
        return arm.data.size
    return (arm.experiment in EXPERIMENTS and EXPERIMENTS[arm.experiment].full_size) or arm.n
