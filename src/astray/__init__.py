"""Measure when a language model stops planning and follows a shortcut."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from astray.errors import AstrayError, UsageError

if TYPE_CHECKING:
    from astray.api import check, explain, export, generate, grade, measure, merge, report, run, train
    from astray.grading import Grades
    from astray.reporting.report import Report
    from astray.runs.dry_run import DryRun
    from astray.task.domain import Domain
    from astray.task.draw import Draw
    from astray.task.plugins import register_domain, register_heuristic
    from astray.task.problem import Fork, Premise, Problem
    from astray.task.topic import Topic

__all__ = [
    "AstrayError",
    "Domain",
    "Draw",
    "DryRun",
    "Fork",
    "Grades",
    "Premise",
    "Problem",
    "Report",
    "Topic",
    "UsageError",
    "check",
    "explain",
    "export",
    "generate",
    "grade",
    "measure",
    "merge",
    "register_domain",
    "register_heuristic",
    "report",
    "run",
    "train",
]

# Names load on first use, so that `astray --help` and `generate` do not wait for pandas and matplotlib.
_HOMES = {
    **dict.fromkeys(
        ["check", "explain", "export", "generate", "grade", "measure", "merge", "report", "run", "train"],
        "api",
    ),
    **dict.fromkeys(["register_domain", "register_heuristic"], "task.plugins"),
    **dict.fromkeys(["Fork", "Premise", "Problem"], "task.problem"),
    "Domain": "task.domain",
    "Draw": "task.draw",
    "Topic": "task.topic",
    "DryRun": "runs.dry_run",
    "Grades": "grading",
    "Report": "reporting.report",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'astray' has no attribute {name!r}")
        return getattr(import_module(f"astray.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
