"""The experiments as Inspect tasks. Inspect imports `tasks` at every start, so that module loads the rest on use."""
