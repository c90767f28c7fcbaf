"""Finding the start that two prompts share, as text or as tokens."""

from collections.abc import Sequence

MARK = "ASTRAYTEXTGOESHERE"
"""This is a placeholder for a text in a chat template, used to find what the template writes before that text."""


def common_length(a: Sequence[int], b: Sequence[int]) -> int:
    """Return the length of the longest common prefix."""
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
