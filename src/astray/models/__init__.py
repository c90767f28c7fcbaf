"""One narrow interface over text, and a backend for each kind of model. Knows no problems."""
