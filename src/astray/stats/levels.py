"""The sizes of a search's first rounds. They stand apart from its rules, which are slow to import."""

ASKED_BRANCHES = 2
"""The search asks each distance of a context on this many branches. A local model then reads the context once."""
A_LEVEL, PASSING = 8, 7
"""While the distance doubles: the trials at each, and how many must be right."""
