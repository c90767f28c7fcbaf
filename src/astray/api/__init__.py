"""The public functions, and the checks that turn their arguments into settings."""
