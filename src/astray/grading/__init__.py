"""This package reads a user's files and the logs of other harnesses, and grades the replies in them.

Start with `grades`. Nothing is imported here, because Inspect imports `inspect_tasks` at every start.
"""
