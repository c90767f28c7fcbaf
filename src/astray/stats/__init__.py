"""This package turns one arm's observations into estimates, curves and verdicts. Searches and reports both use it."""
