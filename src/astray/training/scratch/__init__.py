"""Training a small network from scratch, with a tokenizer of its own."""
