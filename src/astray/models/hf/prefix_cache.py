"""The prefix cache: the model's state after an opening, the instruction and examples that prompts share."""

from functools import lru_cache

# A run visits its example sets one after another, and one state of a large model takes gigabytes.
CACHED_PREFIXES = 2

prefix_cached = lru_cache(CACHED_PREFIXES)
"""This wraps a function from an opening to the model's state after it, so that the latest states are remembered.

An opening is always run by itself and its state never written to, so a hit equals a miss bit for bit.
"""
