"""This package trains on generated problems: a small network from scratch, or a local model by fine-tuning."""
