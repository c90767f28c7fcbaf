"""From a user's arguments to checked experiment settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from astray.errors import UsageError, unknown
from astray.experiments.catalog import EXPERIMENTS
from astray.experiments.design import Arm
from astray.files import read_text
from astray.task.heuristics import BASE, HEURISTICS

MOST_PROBLEMS = 1_000_000
MOST_SHOTS_BYTES = 1_000_000


def arm_of(
    experiment: str,
    *,
    n: int | None,
    seed: int,
    conditions: str | Sequence[str] | None,
    shots: str | Path | None = None,
) -> Arm:
    if experiment not in EXPERIMENTS:
        raise unknown("experiment", experiment, EXPERIMENTS)
    size = EXPERIMENTS[experiment].full_size if n is None else whole("-n", n, 1, MOST_PROBLEMS)
    fields: dict[str, Any] = {
        "experiment": experiment,
        "n": size,
        "seed": whole("--seed", seed, 0, 2**63 - 1),
    }
    if conditions is not None:
        fields["conditions"] = _conditions(conditions)
    return Arm.model_validate(fields | _shots(shots))


def whole(option: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise UsageError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return value


def _conditions(given: str | Sequence[str]) -> tuple[str, ...]:
    """In a fixed order, and always with `base`, against which every cue is measured."""
    known = [BASE, *HEURISTICS]
    names = [name.strip() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
    if not names:
        raise UsageError(f"--conditions is empty. Choose from: {', '.join(known)}.")
    for name in names:
        if name not in known:
            raise unknown("condition", name, known)
    return tuple(name for name in known if name == BASE or name in names)


def _shots(given: str | Path | None) -> dict[str, str]:
    if given is None or given in ("generated", "none"):
        return {"shots": str(given or "generated")}
    examples = read_text(Path(given), "file of worked examples", MOST_SHOTS_BYTES).strip()
    if not examples or "\0" in examples:
        raise UsageError(f"{given} holds no UTF-8 text. Put worked examples in it, or use --shots none.")
    return {"shots": "file", "shots_text": examples}
