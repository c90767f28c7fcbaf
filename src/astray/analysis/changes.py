"""What an estimated difference shows. Apply this after Holm's correction."""

from typing import Literal

from astray.stats import verdicts
from astray.stats.estimates import Estimate

Change = Literal["higher", "lower", "alike", "open"]
"""`alike` is shown to be inside the margin, and `open` is not shown to be anything."""


def change_in(difference: Estimate | None, least: float = 0) -> Change:
    """`least` is the smallest significant difference that counts as one."""
    if verdicts.above(difference, least):
        return "higher"
    if verdicts.below(difference, least):
        return "lower"
    return "alike" if verdicts.within(difference) else "open"
