"""Simulated reasoners with a known strategy, for calibration and tests. They see only the prompt."""
