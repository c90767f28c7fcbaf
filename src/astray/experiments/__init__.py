"""An experiment decides which problems a model is asked. `base.py` says what one defines.

Importing a file of this package registers the experiments in it, so a new experiment needs no entry here.
"""

from importlib import import_module
from pkgutil import iter_modules

# These define no experiment. They import the readers, which would slow every start of the command line.
_LOADED_ON_USE = ("data", "observing", "soundness")

for _module in iter_modules(__path__):
    if _module.name not in _LOADED_ON_USE:
        import_module(f"{__name__}.{_module.name}")
