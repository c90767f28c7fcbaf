"""This package asks models over a network. It has a small client for each service, and one backend around all."""
