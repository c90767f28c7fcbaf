"""Names that stand for several experiments."""

GROUPS = {"paper": ("stepwise", "chain", "gsm8k", "shots", "crowded")}
"""Each of these names stands for several experiments."""
QUICK_STUDY = {"stepwise": 12, "horizon": 5}
"""A run that names no experiment asks these, at these sizes."""
