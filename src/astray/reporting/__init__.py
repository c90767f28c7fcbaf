"""Findings become `sections`, which `page`, `paper` and `terminal` show. `entries` gives them as JSON."""
