"""From a model spec, such as `hf:ID`, to a backend."""
