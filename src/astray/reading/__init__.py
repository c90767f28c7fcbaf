"""This package reads a model's text: its answer, its steps, its pick at a fork and the search in its thinking.

Start with `solutions`, `commitment` or `thinking`. docs/reader.md has the rules.
"""
