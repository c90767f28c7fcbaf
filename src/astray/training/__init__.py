"""Fine-tuning a local model on generated problems."""
