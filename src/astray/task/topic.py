"""A quantity that problems can be about, and the sentences that speak of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from astray.task.problem import Arithmetic

Wording = tuple[str, str]
"""A statement and its denial, each without the full stop."""


@dataclass(frozen=True, eq=False)
class Topic:
    """Sentence templates with the fields `{subject}`, `{amount}` and `{reference}`.

    Every statement starts with `{subject}` and then its verb. The first `value` wording also
    states the results of steps.
    """

    name: str
    question: str
    value: Sequence[Wording]
    more: Sequence[Wording]
    fewer: Sequence[Wording]
    twice: Sequence[Wording] = ()
    half: Sequence[Wording] = ()
    start: tuple[int, int] = (60, 99)
    """The range of stated values."""
    largest_step: int = 49
    """The largest amount in a `more` or `fewer` premise."""
    ceiling: int = 9999
    """No subject's value goes above this."""

    def wordings(self, relation: Arithmetic) -> Sequence[Wording]:
        wordings: Sequence[Wording] = getattr(self, relation)
        return wordings
