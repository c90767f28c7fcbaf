"""Finding the start that two prompts share, as text or as tokens."""

from collections.abc import Sequence

MARK = "ASTRAYTEXTGOESHERE"
"""Put through a chat template in place of a text, it shows what comes before that text."""


def common_length(a: Sequence[int], b: Sequence[int]) -> int:
    """The length of the longest common prefix."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
