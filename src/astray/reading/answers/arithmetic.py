"""The calculations that a reply makes without writing them, as in `3 red and 8 blue, so 11`."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from math import isclose


def partners(start: float, result: float, known: Collection[float | None]) -> set[float]:
    """Return the known numbers with which one operation leads from `start` to `result`."""
    if not start or not result:
        return set()
    needed = (abs(result - start), result + start, result / start, start / result, start * result)
    return {other for other in known if other and any(isclose(other, one) for one in needed)}


def summed(values: Sequence[float], result: float) -> Sequence[float]:
    """Return the last few of these values if they add up to `result`, and otherwise none of them."""
    for count, total in enumerate(accumulate(reversed(values)), 1):
        if count > 1 and isclose(total, result):
            return values[-count:]
    return ()
