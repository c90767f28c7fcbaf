"""The final answer of a reply."""
