"""A word problem in free text, whose graph is unknown."""

from typing import NamedTuple


class WordProblem(NamedTuple):
    """A word problem is written in free text, so its graph is unknown."""

    sentences: tuple[str, ...]
    question: str
    answer: float | None
    distractor: int | None = None
    """This is the index of the added sentence, if it is known."""
    numbers: tuple[str, ...] = ()
    """These numbers stand in the distractor and nowhere else, so a reply that has one took it from there."""
