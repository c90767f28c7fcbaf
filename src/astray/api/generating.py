"""`astray.generate`."""

from collections.abc import Iterator, Sequence

from astray.api.arms import arm_of
from astray.experiments.catalog import twins_of
from astray.experiments.records import ProblemRecord, record_of


def generate(
    experiment: str,
    *,
    n: int | None = None,
    seed: int = 0,
    conditions: str | Sequence[str] | None = None,
) -> Iterator[ProblemRecord]:
    """The problems that `run` would ask: one record for each twin of each of `n` problems."""
    arm = arm_of(experiment, n=n, seed=seed, conditions=conditions)
    return (record_of(twin) for index in range(arm.n) for twin in twins_of(arm, index))
