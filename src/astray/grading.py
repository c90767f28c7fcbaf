"""Grading outputs that were made elsewhere: a file of rows, or a harness's log."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.errors import UsageError
from astray.harnesses.inspect_logs import (
    is_inspect_log,
    read_log,
    samples_lacking,
    samples_unreached,
    solution_rows,
)
from astray.harnesses.lm_eval_logs import lm_eval_rows
from astray.observations import Solved
from astray.reading.outputs import Output, is_correct, outputs_of, read_outputs
from astray.reading.rows import Row
from astray.runs.naming import default_folder
from astray.task.problem import Problem
from astray.trials.solutions import observe_solution

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog

    from astray.harnesses.inspect_runs import InspectRun
    from astray.reporting.report import Report

MOST_CONDITIONS = 20

log = logging.getLogger(__name__)


class Grades:
    """Iterating reads the file, and gives each row's grade as `astray grade --json` prints it."""

    def __init__(self, path: Path, columns: dict[str, str]) -> None:
        self._path, self._columns = path, columns
        self.bad_lines: list[int] = []
        """The rows that the latest reading had to leave out. Each is logged with its cause."""
        self._log = read_log(path) if is_inspect_log(path) else None
        if self._log and columns:
            raise UsageError(f"{path} is an Inspect log, which has no columns. Leave the column options out.")
        self._run = _own_run(path, self._log) if self._log else None
        self.missing = samples_lacking(self._log) if self._log else 0
        """How many samples of an Inspect log failed, or were never reached."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(_grade, self._outputs())

    def report(self, out: str | Path | None = None) -> "Report":
        """Rates over the whole file. Rows with the same `id`, or the same context, are one problem."""
        from astray.analysis.study import analyse
        from astray.analysis.units import Units
        from astray.reporting.caveats import TWINS_NEED_AN_ID
        from astray.reporting.page.sample import Reservoir
        from astray.reporting.report import Report
        from astray.runs.saved import outside_run

        if self._run:
            return self._report_run(self._run, out)
        units = Units()
        conditions: dict[str, None] = {}
        seen: list[Solved] = []
        reservoir = Reservoir(self._columns)
        for output in self._outputs():
            row, problem, answer, reading = output
            index = units.index_of(row.get("id"), problem)
            conditions[condition := str(row.get("condition") or "all")] = None
            if len(conditions) > MOST_CONDITIONS:
                raise UsageError(f"{self._path} has over {MOST_CONDITIONS} conditions. Rename that column.")
            seen.append(observe_solution(index, None, condition, problem, answer, reading))
            reservoir.offer(output, seen[-1])
        if not seen:
            raise UsageError(f"No row of {self._path} could be graded. Mend the lines named above.")
        folder = Path(out or default_folder(f"grade-{self._path.stem}", str(self._path.resolve())))
        runs = [outside_run(self._path, list(conditions), units.joined(seen))]
        if left_out := len(self.bad_lines) + (samples_unreached(self._log) if self._log else 0):
            runs[0].manifest.details["rows_left_out"] = f"{left_out:,}"
        analysis = analyse(runs)
        if analysis.findings[0].unpaired:
            log.warning("Most problems of %s have only one condition. %s", self._path, TWINS_NEED_AN_ID)
        return Report(analysis, folder, runs, reservoir.sample())

    def _report_run(self, run: "InspectRun", out: str | Path | None) -> "Report":
        from astray.reporting.report import report_on

        run.save(folder := Path(out or default_folder(f"grade-{self._path.stem}", run.key)))
        return report_on([folder], None)

    def _read(self) -> Iterator[Output | Row]:
        if self._run:
            return self._run.outputs()
        rows = solution_rows(self._log) if self._log else lm_eval_rows(self._path, self._columns)
        return read_outputs(self._path, self._columns) if rows is None else outputs_of(rows)

    def _outputs(self) -> Iterator[Output]:
        self.bad_lines = []
        unit = "Sample" if self._log else "Line"
        for one in self._read():
            if isinstance(one, Output):
                yield one
            else:
                self.bad_lines.append(one.line)
                log.warning("%s %d of %s is left out: %s.", unit, one.line, self._path, one.fault)


def _own_run(path: Path, logged: "EvalLog") -> "InspectRun | None":
    from astray.harnesses.inspect_runs import InspectRun, is_ours

    return InspectRun(path, logged) if is_ours(logged) else None


def _grade(output: Output) -> dict[str, Any]:
    row, problem, answer, reading = output
    turn = None
    if reading.wrong_turn is not None and isinstance(problem, Problem):
        # A wrong turn brings the goal no nearer, so the distance after it is the distance at it.
        turn = {"step": reading.wrong_turn, "distance": reading.steps[reading.wrong_turn].distance}
    return {
        "line": row.line,
        **{name: row.get(name) for name in ("id", "condition") if isinstance(row.get(name), str | int)},
        **dict(row.labels),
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
