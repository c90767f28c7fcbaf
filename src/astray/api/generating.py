"""`astray.generate`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from astray.api.arguments import Names
from astray.api.arms import arms_of
from astray.api.extending import load_plugins
from astray.errors import UsageError
from astray.experiments.catalog import twins_of
from astray.experiments.design import Arm
from astray.experiments.printing import json_lines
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
    arms = _arms(locals())
    return (record_of(twin) for arm in arms for index in range(arm.n) for twin in twins_of(arm, index))


def generate_lines(arguments: Mapping[str, Any]) -> Iterator[bytes]:
    """The same records as blocks of JSON Lines, for the command line."""
    return json_lines(_arms(arguments))


def _arms(arguments: Mapping[str, Any]) -> list[Arm]:
    given = {name: value for name, value in arguments.items() if value is not None}
    load_plugins(given.get("plugins", ()))
    # Worked examples are no part of a problem, so `shots` adds nothing to its neutral arm, nor to `chain`.
    arms = [arm for arm in arms_of({given["experiment"]: None}, given) if arm.rewards == "none"]
    if len({arm.experiment for arm in arms}) < len(arms):
        raise UsageError("generate takes one value of each factor. Run it once for each.")
    return [arm for arm in arms if arm.experiment != "shots"] or arms
