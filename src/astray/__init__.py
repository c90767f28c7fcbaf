"""Measure when a language model stops planning and follows a shortcut."""

import lazy_loader

# The public names are listed in __init__.pyi, where type checkers and editors see them too. Each loads on first
# use, so that `astray --help` and `astray generate` do not wait for pandas and matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
