"""The fixed sizes of the statistics. They stand apart from the rules, which are slow to import."""

MARGIN = 0.05
"""The smallest difference in probability that counts."""
ASKED_BRANCHES = 2
"""The search asks each distance of a context on this many branches. A local model then reads the context once."""
A_LEVEL, PASSING = 8, 7
"""While the distance doubles: the trials at each, and how many must be right."""
