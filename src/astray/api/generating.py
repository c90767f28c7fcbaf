"""`astray.generate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from astray.api.arms import Names, arms_of
from astray.api.extending import load_plugins
from astray.errors import UsageError
from astray.experiments.catalog import twins_of
from astray.experiments.records import ProblemRecord, record_of


def generate(
    experiment: str,
    *,
    n: int | None = None,
    seed: int | None = None,
    conditions: Names | None = None,
    domain: str | None = None,
    history: int | str | None = None,
    branches: int | str | None = None,
    max_distance: int | str | None = None,
    plugins: Sequence[str | Path] | None = None,
) -> Iterator[ProblemRecord]:
    """The problems that `run` would ask: one record for each twin of each of `n` problems."""
    given = {name: value for name, value in locals().items() if value is not None}
    load_plugins(plugins or ())
    arm, *others = arms_of({experiment: None}, given)
    if others:
        raise UsageError("generate takes one value of each factor. Run it once for each.")
    return (record_of(twin) for index in range(arm.n) for twin in twins_of(arm, index))
