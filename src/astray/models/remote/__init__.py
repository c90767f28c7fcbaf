"""Models behind a network API: a small client for each service, and one backend around them all."""
