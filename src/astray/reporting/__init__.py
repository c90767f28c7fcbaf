"""A summary becomes `sections`, which `page`, `paper` and `terminal` show. `entries` gives it as JSON.

Nothing here draws a conclusion: `analysis` does, once.
"""
