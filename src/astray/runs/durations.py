"""How long a service takes for some trials, at a speed that is assumed or that a pilot has measured."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from astray.backends.base import Result
from astray.backends.registry import kind_of
from astray.options.run import RunOptions
from astray.runs.trial_sizes import Size


class Speed(NamedTuple):
    """These are the seconds for each request, each token read and each token written."""

    request: float
    read: float
    written: float
    spread: float
    """The service may be faster or slower by this factor."""


ASSUMED_SPEED = Speed(1, 1 / 10_000, 1 / 50, spread=2.5)
_MEASURED_SPREAD = 1.3
_TRIALS_A_ROUND = 36


def measured_speed(results: Iterable[Result]) -> Speed:
    timed = [
        (one.spent, one.seconds) for one in results if one.spent and one.seconds and one.spent.input_tokens
    ]
    if not timed:
        return ASSUMED_SPEED
    from scipy.optimize import nnls

    counts = [(spent.requests, spent.input_tokens, spent.output_tokens) for spent, _ in timed]
    request, read, written = map(float, nnls(counts, [seconds for _, seconds in timed])[0])
    return Speed(request, read, written, _MEASURED_SPREAD)


def minutes_for(
    variant: RunOptions,
    sizes: Sequence[Size],
    tokens: Sequence[tuple[float, float]],
    speed: Speed,
    *,
    in_rounds: bool,
) -> float:
    """Each round of a search ends by waiting for its slowest reply, which costs about the time of one trial."""
    requests = sum(size.requests for size in sizes)
    work = requests * speed.request + sum(read * speed.read + wrote * speed.written for read, wrote in tokens)
    seconds = work / (variant.concurrency or kind_of(variant.model[0]).concurrency)
    if in_rounds:
        seconds += work / _TRIALS_A_ROUND
    return max(float(seconds) / 60, requests / variant.per_minute if variant.per_minute else 0)
