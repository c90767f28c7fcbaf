"""The backends that put trials to a model, and the registry that opens one from a model's spec."""
