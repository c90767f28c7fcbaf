"""Findings as words, tables, figures, a page and JSON."""
