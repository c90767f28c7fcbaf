"""The fixed sizes of the statistics. They stand apart from the rules, which are slow to import."""

MARGIN = 0.05
"""This is the smallest difference in probability that counts."""
ASKED_BRANCHES = 2
"""The search asks each distance of a context on this many branches. A local model then reads the context once."""
TRIALS_A_DISTANCE, RIGHT_TO_PASS = 8, 7
"""While the search doubles the distance, it asks so many trials at each, and goes on if so many are right."""
