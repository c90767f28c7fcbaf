"""What happens inside a local model at a fork. `saved` and `summary` need no torch."""
