"""Measure when a language model stops planning and follows a shortcut."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from astray.errors import AstrayError, UsageError

if TYPE_CHECKING:
    from astray.api.generating import generate
    from astray.api.reports import Report, report
    from astray.api.running import run

__all__ = ["AstrayError", "Report", "UsageError", "generate", "report", "run"]

# Names load on first use, so that `astray --help` and `generate` do not wait for pandas and matplotlib.
_HOMES = {
    "generate": "api.generating",
    "Report": "api.reports",
    "report": "api.reports",
    "run": "api.running",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'astray' has no attribute {name!r}")
        return getattr(import_module(f"astray.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
