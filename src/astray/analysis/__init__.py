"""The findings of whole runs: each arm, their comparisons, and checkpoints in order."""
