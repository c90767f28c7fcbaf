"""Premises, problems, cues and prompts, as text and back. Pure Python."""
