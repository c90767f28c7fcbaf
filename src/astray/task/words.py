"""A word problem in free text, whose graph is unknown."""

from typing import NamedTuple


class WordProblem(NamedTuple):
    sentences: tuple[str, ...]
    question: str
    answer: float | None
    distractor: int | None = None
    """The added sentence's index, if it is known."""
    numbers: tuple[str, ...] = ()
    """The numbers that stand in the distractor and nowhere else. A reply that has one took it from there."""
