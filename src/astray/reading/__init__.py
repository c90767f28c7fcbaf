"""From a model's text to its steps, its answer and a status, and from files to rows."""
