"""This package has one narrow interface over text, and a backend for each kind of model. It knows no problems."""
