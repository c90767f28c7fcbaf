"""From one arm's observations to estimates, curves and verdicts. Adaptive runs and reports both use these."""
