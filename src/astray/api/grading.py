"""`astray.grade`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.api.folders import default_folder
from astray.errors import UsageError
from astray.experiments.solved import Solved, observe_solution
from astray.reading.outputs import Output, is_correct, read_outputs
from astray.task.problem import Problem

if TYPE_CHECKING:
    from astray.api.reports import Report

MOST_CONDITIONS = 20

log = logging.getLogger(__name__)


class Grades:
    """Iterating reads the file, and gives each row's grade as `astray grade --json` prints it."""

    def __init__(self, path: Path, columns: dict[str, str]) -> None:
        self._path, self._columns = path, columns
        self.bad_lines: list[int] = []
        """The rows that the latest reading had to leave out. Each is logged with its cause."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(_grade, self._outputs())

    def report(self, out: str | Path | None = None) -> "Report":
        """Rates over the whole file. Rows with the same `id`, or else the same text, are one problem."""
        from astray.analysis.study import analyse
        from astray.api.reports import Report
        from astray.runs.saved import outside_run

        problems: dict[int, int] = {}
        conditions: dict[str, None] = {}
        seen: list[Solved] = []
        for row, problem, answer, reading in self._outputs():
            name = row.get("id")
            index = problems.setdefault(hash(problem if name in (None, "") else str(name)), len(problems))
            conditions[condition := str(row.get("condition") or "all")] = None
            if len(conditions) > MOST_CONDITIONS:
                raise UsageError(f"{self._path} has over {MOST_CONDITIONS} conditions. Rename that column.")
            seen.append(observe_solution(index, condition, problem, answer, reading))
        if not seen:
            raise UsageError(f"No row of {self._path} could be graded. Mend the lines named above.")
        folder = Path(out or default_folder(f"grade-{self._path.stem}", str(self._path.resolve())))
        return Report(analyse([outside_run(self._path, list(conditions), seen)]), folder)

    def _outputs(self) -> Iterator[Output]:
        self.bad_lines = []
        for one in read_outputs(self._path, self._columns):
            if isinstance(one, Output):
                yield one
            else:
                self.bad_lines.append(one.line)
                log.warning("Line %d of %s is left out: %s.", one.line, self._path, one.fault)


def grade(
    file: str | Path,
    *,
    problem_column: str | None = None,
    output_column: str | None = None,
    answer_column: str | None = None,
    finish_reason_column: str | None = None,
) -> Grades:
    """Read outputs that were made elsewhere, with no model, from JSON Lines, JSON or CSV."""
    named = {key.removesuffix("_column"): name for key, name in locals().items() if key != "file" and name}
    return Grades(Path(file), named)


def _grade(output: Output) -> dict[str, Any]:
    row, problem, answer, reading = output
    turn = None
    if reading.wrong_turn is not None and isinstance(problem, Problem):
        # A wrong turn brings the goal no nearer, so the distance after it is the distance at it.
        turn = {"step": reading.wrong_turn, "distance": reading.steps[reading.wrong_turn].distance}
    return {
        "line": row.line,
        **{name: row.get(name) for name in ("id", "condition") if isinstance(row.get(name), str | int)},
        "answer": reading.answer,
        "correct": is_correct(reading, answer),
        "status": reading.status,
        "distracted": reading.distracted,
        "mentioned": reading.mentioned,
        "steps": [step._asdict() for step in reading.steps],
        "minimal": reading.minimal,
        "wrong_turn": turn,
        "came_back": reading.came_back,
    }
