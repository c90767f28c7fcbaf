"""All that knows Inspect or lm-eval: our experiments as Inspect tasks, and the logs of both."""
