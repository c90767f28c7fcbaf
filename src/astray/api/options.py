"""The keywords of `astray.run`: the options of the command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from astray.api.arguments import Names, Numbers


class Options(TypedDict, total=False):
    """None stands for the default."""

    model: Names | None
    """Several are compared, as in a study."""
    n: int | None
    seed: int | None
    conditions: Names | None
    data: str | Path | None
    plugins: Sequence[str | Path] | None
    # Factors
    domain: Names | None
    remedy: Names | None
    history: Numbers | None
    branches: Numbers | None
    max_distance: Numbers | None
    shots: str | Path | None
    # Any model
    protocol: str | None
    max_tokens: int | None
    # A local model
    device: str | None
    dtype: str | None
    prompt_format: str | None
    # A remote model
    base_url: str | None
    reasoning_effort: Names | None
    concurrency: int | None
    per_minute: float | None
    retries: int | None
    timeout: float | None
    price: str | tuple[float, float] | None
    max_cost: float | None
    # Several processes or machines
    workers: int | None
    cluster: str | None
    shard: str | tuple[int, int] | None
    # Output
    out: str | Path | None
    progress: bool | None
