"""The prefix cache: the model's state after an opening, the instruction and examples that prompts share."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from astray.models.hf.tokens import Ids

State = TypeVar("State")

# A run visits its example sets one after another, and one state of a large model takes gigabytes.
CACHED_PREFIXES = 2


def prefix_cached(run: Callable[[Ids], State]) -> Callable[[Ids], State]:
    """Remember the model's state after the latest openings.

    An opening is always run by itself and its state never written to, so a hit equals a miss bit for bit.
    """
    return lru_cache(CACHED_PREFIXES)(run)
