"""Names that stand for several experiments."""

GROUPS = {"paper": ("stepwise", "chain", "gsm8k", "shots", "crowded")}
QUICK_STUDY = {"stepwise": 12, "horizon": 5}
"""The experiments, and their sizes, of a run that names none."""
