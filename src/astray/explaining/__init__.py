"""This package measures what happens inside a local model at a fork. Reading saved measures needs no torch."""
