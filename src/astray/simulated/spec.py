"""The text after `sim:`."""

import math

from astray.errors import UsageError, unknown
from astray.simulated.reasoner import Reasoner
from astray.simulated.strategies import KINDS, Strategy
from astray.simulated.thoughts import STYLES
from astray.task.heuristics import HEURISTICS

_EXAMPLE = "For example: sim:horizon=2,heuristic=overlap"
# The lowest and highest value, and whether it must be whole.
_RANGES = {
    "horizon": (0, 1000, True),
    "rational": (0, 1, False),
    "error": (0, 1, False),
    "bias": (-20, 20, False),
    "slope": (0.1, 50, False),
    "lapse": (0, 0.45, False),
    "leave": (0, 1, True),
    "disrupt": (1, 100, False),
    "think": (0, 1, True),
    "tempted": (0, 1, False),
    "seed": (0, 2**32, True),
    "wait": (0, 3600, False),
}
_HABITS = {
    "slope": ("horizon",),
    "lapse": ("horizon", "rational", "error"),
    "leave": ("horizon", "rational", "error"),
    "disrupt": ("horizon", "error"),
}
"""Each of these settings changes a strategy, and works only with the listed kinds."""


def open_sim(spec: str, *, fixed_tokens: bool = False) -> Reasoner:
    """Return the reasoner that the text after `sim:` describes."""
    given: dict[str, str] = {}
    for part in spec.split(","):
        key, _, value = (word.strip() for word in part.partition("="))
        if key not in (*_RANGES, "heuristic", "style"):
            raise unknown("sim: setting", key, [*_RANGES, "heuristic", "style"])
        if key in given:
            raise UsageError(f"sim:{spec} gives {key} twice. {_EXAMPLE}")
        given[key] = value
    heuristic = given.pop("heuristic", "none")
    if heuristic not in ("none", *HEURISTICS):
        raise unknown("sim: heuristic", heuristic, ["none", *HEURISTICS])
    style = given.pop("style", "prose" if "tempted" in given else None)
    if style not in (None, *STYLES):
        raise unknown("sim: style", str(style), STYLES)
    kind, *others = [key for key in given if key in KINDS] or ["horizon"]
    if others:
        raise UsageError(f"A sim: model takes only one of {', '.join(KINDS)}. {_EXAMPLE}")
    if idle := [key for key in given if kind not in _HABITS.get(key, KINDS)]:
        raise UsageError(f"In a sim: model, {idle[0]} needs {' or '.join(_HABITS[idle[0]])}, not {kind}.")
    if "disrupt" in given and heuristic in ("none", "position", "recency"):
        raise UsageError(
            "In a sim: model, disrupt needs a cue that shows in the text, such as heuristic=overlap."
        )
    numbers = {key: _number(key, value, soft="slope" in given) for key, value in given.items()}
    strategy = Strategy(
        kind, numbers.get(kind, 0), **{key: numbers[key] for key in _HABITS if key in numbers}
    )
    thinks = bool(numbers.get("think", style))
    if style and not thinks:
        raise UsageError("In a sim: model, tempted and style need thinking. Leave out think=0.")
    seed, wait, tempted = (numbers.get(key, 0) for key in ("seed", "wait", "tempted"))
    return Reasoner(strategy, heuristic, int(seed), thinks, wait, style, tempted, fixed_tokens)


def _number(key: str, words: str, *, soft: bool) -> float:
    low, high, whole = _RANGES[key]
    if soft and key == "horizon":
        whole = False  # With a slope, the horizon may lie between two distances.
    try:
        value = float(words)
    except ValueError:
        value = math.nan
    if not low <= value <= high or (whole and not value.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"In a sim: model, {key} must be {kind} from {low} to {high}, not {words!r}.")
    return value
