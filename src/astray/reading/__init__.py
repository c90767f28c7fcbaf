"""This package reads a model's text: its answer, its steps, its pick at a fork and the search in its thinking.

Start with `solutions`, `commitment` or `thinking`. docs/reader.md has the main rules and the measured agreement.

Thinking has these limits. A walk through every branch with no value or comment is taken for a list, and initials
are not followed. Gemma 4's thinking has no end mark once its special tokens are stripped, so such a reply gives its
final answer, and no steps or pick.
"""
