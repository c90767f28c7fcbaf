"""Trials: from twins to requests, and from replies to observations."""
