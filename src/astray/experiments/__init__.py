"""Experiments build problems and requests, and turn replies into observations."""
