"""From observations to tables, intervals, tests and verdicts."""
