"""`astray.generate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from astray.api.arguments import Names
from astray.api.arms import arms_of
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
    data: str | Path | None = None,
    plugins: Sequence[str | Path] | None = None,
) -> Iterator[ProblemRecord]:
    """The problems that `run` would ask: one record for each twin of each of `n` problems."""
    given = {name: value for name, value in locals().items() if value is not None}
    load_plugins(plugins or ())
    # Worked examples are no part of a problem, so the arms of `shots` that differ only in them add nothing.
    arms = [arm for arm in arms_of({experiment: None}, given) if arm.rewards == "none"]
    if len({arm.experiment for arm in arms}) < len(arms):
        raise UsageError("generate takes one value of each factor. Run it once for each.")
    if len(arms) > 1:
        arms = [arm for arm in arms if arm.experiment != "shots"]
    return (record_of(twin) for arm in arms for index in range(arm.n) for twin in twins_of(arm, index))
