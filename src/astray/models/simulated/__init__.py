"""These simulated reasoners follow a known strategy, for calibration and tests. They see only the prompt."""
