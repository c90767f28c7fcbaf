"""Measure when a language model stops planning and follows a shortcut."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from astray.errors import AstrayError, UsageError

if TYPE_CHECKING:
    from astray.api.dry import DryRun
    from astray.api.explaining import explain
    from astray.api.exporting import export
    from astray.api.extending import register_domain, register_heuristic
    from astray.api.generating import generate
    from astray.api.grading import Grades, grade
    from astray.api.merging import merge
    from astray.api.reports import Report, report
    from astray.api.running import run
    from astray.api.training import train
    from astray.task.draw import Draw
    from astray.task.problem import Fork, Premise, Problem
    from astray.task.topic import Topic

__all__ = [
    "AstrayError",
    "Draw",
    "DryRun",
    "Fork",
    "Grades",
    "Premise",
    "Problem",
    "Report",
    "Topic",
    "UsageError",
    "explain",
    "export",
    "generate",
    "grade",
    "merge",
    "register_domain",
    "register_heuristic",
    "report",
    "run",
    "train",
]

# Names load on first use, so that `astray --help` and `generate` do not wait for pandas and matplotlib.
_HOMES = {
    "generate": "api.generating",
    "register_domain": "api.extending",
    "register_heuristic": "api.extending",
    "Draw": "task.draw",
    "Fork": "task.problem",
    "Premise": "task.problem",
    "Problem": "task.problem",
    "Topic": "task.topic",
    "DryRun": "api.dry",
    "Grades": "api.grading",
    "grade": "api.grading",
    "explain": "api.explaining",
    "export": "api.exporting",
    "merge": "api.merging",
    "Report": "api.reports",
    "report": "api.reports",
    "run": "api.running",
    "train": "api.training",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'astray' has no attribute {name!r}")
        return getattr(import_module(f"astray.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
