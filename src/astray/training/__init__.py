"""Training on generated problems: a small network from scratch, or fine-tuning a local model."""
