"""This module makes random choices that are the same on every Python version."""

import random
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

T = TypeVar("T")


class Draw:
    """This is the random stream of one problem, for one purpose.

    Python promises a stable sequence only for `random()`, not for `shuffle`, `sample` or
    `randrange`, so every method here is built on that one.
    """

    def __init__(self, seed: int, index: int, purpose: str) -> None:
        self._key = f"{seed}/{index}/{purpose}"
        self._index = index

    @cached_property
    def _stream(self) -> random.Random:
        return random.Random(self._key)

    def fraction(self) -> float:
        """Draw a number in [0, 1)."""
        return self._stream.random()

    def integer(self, low: int, high: int) -> int:
        """Draw a whole number from `low` to `high`, both included."""
        return low + int(self._stream.random() * (high - low + 1))

    def choice(self, items: Sequence[T]) -> T:
        return items[int(self._stream.random() * len(items))]

    def sample(self, items: Sequence[T], count: int) -> list[T]:
        pool, fraction = list(items), self._stream.random
        return [pool.pop(int(fraction() * len(pool))) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def rotated(self, items: Sequence[T]) -> list[T]:
        """Turn the items by the problem's index, so that over a run each takes each place equally often."""
        turn = self._index % len(items)
        return [*items[turn:], *items[:turn]]
