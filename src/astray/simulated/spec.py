"""The text after `sim:`."""

import math

from astray.errors import UsageError, unknown
from astray.simulated.reasoner import Reasoner
from astray.simulated.situation import TASTES
from astray.simulated.strategies import STRATEGIES

_EXAMPLE = "For example: sim:horizon=2,heuristic=overlap"
# The lowest and highest value, and whether it must be whole.
_RANGES = {
    "horizon": (0, 1000, True),
    "rational": (0, 1, False),
    "bias": (-20, 20, False),
    "seed": (0, 2**32, True),
    "wait": (0, 3600, False),
}


def open_sim(spec: str) -> Reasoner:
    given: dict[str, str] = {}
    for part in spec.split(","):
        key, _, value = (word.strip() for word in part.partition("="))
        if key not in (*_RANGES, "heuristic"):
            raise unknown("sim: setting", key, [*_RANGES, "heuristic"])
        if key in given:
            raise UsageError(f"sim:{spec} gives {key} twice. {_EXAMPLE}")
        given[key] = value
    heuristic = given.get("heuristic", "none")
    if heuristic not in TASTES:
        raise unknown("sim: heuristic", heuristic, TASTES)
    strategy, *others = [key for key in given if key in STRATEGIES] or ["horizon"]
    if others:
        raise UsageError(f"A sim: model takes only one of {', '.join(STRATEGIES)}. {_EXAMPLE}")
    return Reasoner(
        strategy, _number(strategy, given), heuristic, int(_number("seed", given)), _number("wait", given)
    )


def _number(key: str, given: dict[str, str]) -> float:
    low, high, whole = _RANGES[key]
    try:
        value = float(given.get(key, 0))
    except ValueError:
        value = math.nan
    if not low <= value <= high or (whole and not value.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"In a sim: model, {key} must be {kind} from {low} to {high}, not {given[key]!r}.")
    return value
