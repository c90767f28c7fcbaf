"""The sections as LaTeX, and the observations as data files."""
