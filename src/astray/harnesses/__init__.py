"""Our experiments as Inspect tasks, and readers for the logs of Inspect and lm-eval."""
