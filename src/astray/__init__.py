"""Measure when a language model stops planning and follows a shortcut."""
