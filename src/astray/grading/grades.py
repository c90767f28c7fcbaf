"""This module grades outputs that were made elsewhere, from a file of rows or from a harness's log."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.errors import UsageError
from astray.experiments.observing import observe_solution, observe_thought
from astray.experiments.trials import Reply
from astray.files import default_folder
from astray.grading.harness_logs import (
    inspect_rows,
    is_lm_eval_log,
    lm_eval_rows,
    read_inspect_log,
    samples_lacking,
    samples_unreached,
)
from astray.grading.outputs import COLUMNS, FileLayout, GradedReply, columns_of, open_rows, outputs_of
from astray.grading.problems import REUSED_IDS, PosedProblem, lacks_its_graph
from astray.grading.rows import INSPECT_FORMATS, Row, format_of
from astray.observations import THOUGHT, SolutionObservation, Thought
from astray.reading.languages import has_doubtful_number
from astray.reading.records import is_correct
from astray.task.problem import Problem

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog

    from astray.grading.inspect_runs import InspectRun
    from astray.grading.units import Units
    from astray.reporting.report import Report
    from astray.runs.run import SavedRun

MOST_CONDITIONS = 20
MOST_MODELS = 50
UNNAMED = "unnamed"

log = logging.getLogger(__name__)


class Grades:
    """These are the grades of one file. Iterating reads it, and gives each grade as `astray grade --json` prints it."""

    def __init__(self, path: Path, given: dict[str, Any]) -> None:
        """Prepare to grade a file.

        `given` has the options that the user gave, with each column's name under its role.
        """
        named = {role: name for role, name in given.items() if role in COLUMNS}
        self._path = path
        self._layout = FileLayout(named, given.get("lists"), given.get("requests"), given.get("language"))
        self._left_out: Counter[str] = Counter()
        self.bad_lines: list[int] = []
        """These are the rows that the latest reading had to leave out. Each is logged with its cause."""
        self._log = read_inspect_log(path) if format_of(path) in INSPECT_FORMATS else None
        if self._log and given.keys() - {"language"}:
            raise UsageError(f"{path} is an Inspect log, which has no columns. Leave those options out.")
        self._run = _own_run(path, self._log) if self._log else None
        self.missing = samples_lacking(self._log) if self._log else 0
        """This is how many samples of an Inspect log failed, or were never reached."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(_grade, self._outputs())

    def report(self, out: str | Path | None = None) -> "Report":
        """Report the rates of each model in the file.

        Twins with one `id`, and rows with one context, are one problem.
        """
        from astray.analysis.summary import analyse
        from astray.grading.units import Units
        from astray.reporting.advice import TWINS_NEED_AN_ID
        from astray.reporting.explorer import Reservoir
        from astray.reporting.report import Report

        if self._run:
            return self._report_run(self._run, out)
        units = Units()
        conditions: set[str] = set()
        models: dict[str, list[SolutionObservation]] = {}
        reservoir = Reservoir()
        for output in self._outputs():
            seen, model = _observed(output, units), _model_of(output.row)
            conditions.add(seen.condition)
            models.setdefault(model, []).append(seen)
            if len(conditions) > MOST_CONDITIONS:
                raise UsageError(f"{self._path} has over {MOST_CONDITIONS} conditions. Rename that column.")
            if len(models) > MOST_MODELS:
                raise UsageError(
                    f"{self._path} has over {MOST_MODELS} models. Split it, or rename that column."
                )
            # The explorer shows twins side by side, and for now all rows of an id are taken for twins.
            first = units.first_of(output.row.get("id"), seen.problem)
            reservoir.offer(output, seen._replace(problem=first), model)
        if not models:
            raise UsageError(f"No row of {self._path} could be graded. Mend the lines named above.")
        folder = Path(out or default_folder(f"grade-{self._path.stem}", str(self._path.resolve())))
        runs, grouping = [], units.grouping()
        if grouping.reused_ids:
            log.warning(REUSED_IDS, self._path, grouping.reused_ids[0][:80], len(grouping.reused_ids))
            reservoir = Reservoir()
            for one in self._read():
                if isinstance(one, GradedReply):
                    [seen] = grouping.applied([_observed(one, units)])
                    reservoir.offer(one, seen, _model_of(one.row))
        for model, solved in models.items():
            run = _as_run(self._path, grouping.applied(solved), model if len(models) > 1 else None)
            # A row of no known model may have been any model's.
            left_out = sum(n for name, n in self._left_out.items() if name == model or name not in models)
            if left_out := left_out + (samples_unreached(self._log) if self._log else 0):
                run.manifest.details["rows_left_out"] = f"{left_out:,}"
            runs.append(run)
        analysis = analyse(runs)
        if any(finding.unpaired for finding in analysis.findings):
            log.warning("Most problems of %s have only one condition. %s", self._path, TWINS_NEED_AN_ID)
        report = Report(analysis, folder, reservoir.sample(list(models)))
        report.write()
        return report

    def _report_run(self, run: "InspectRun", out: str | Path | None) -> "Report":
        from astray.reporting.report import report_on

        run.save(folder := Path(out or default_folder(f"grade-{self._path.stem}", run.key)))
        report = report_on([folder], None)
        report.write()
        return report

    def _read(self) -> Iterator[GradedReply | Row]:
        if self._run:
            return self._run.outputs()
        if self._log:
            return outputs_of(inspect_rows(self._log), self._layout)
        first, rows = open_rows(self._path, self._layout)
        if is_lm_eval_log(self._path, first, self._layout.named):
            return outputs_of(lm_eval_rows(self._path, rows), self._layout)
        return outputs_of(rows, self._layout, columns_of(self._path, first, self._layout.named))

    def _outputs(self) -> Iterator[GradedReply]:
        self.bad_lines, self._left_out = [], Counter()
        unit = "Sample" if self._log else "Line"
        notices = Notices(self._path, unit, self._layout.language)
        for one in self._read():
            if isinstance(one, GradedReply):
                notices.note(one)
                yield one
            else:
                self.bad_lines.append(one.line)
                self._left_out[_model_of(one)] += 1
                log.warning("%s %d of %s is left out: %s.", unit, one.line, self._path, one.fault)
        notices.warn()


def _model_of(row: Row) -> str:
    return str(dict(row.labels).get("model", UNNAMED))


def _own_run(path: Path, logged: "EvalLog") -> "InspectRun | None":
    from astray.grading.inspect_runs import InspectRun, is_ours

    return InspectRun(path, logged) if is_ours(logged) else None


def _observed(output: GradedReply, units: "Units") -> SolutionObservation:
    row, problem, reading = output.row, output.problem, output.reading
    condition = str(row.get("condition") or "all")
    index = units.index_of(row.get("id"), PosedProblem(condition, problem, output.right_answer))
    seen = observe_solution(index, None, condition, problem, output.right_answer, reading)
    if reading.status == "empty":
        seen = seen._replace(outcome="refused" if output.filtered else "empty")
    return seen._replace(thought=_thought(output))


def _thought(output: GradedReply) -> Thought:
    if output.thought:
        return output.thought
    reasoning, summarised, tokens = output.thinking
    reply = Reply.model_construct(
        id="",
        condition="",
        text=output.reply,
        finish_reason="length" if output.reading.status == "truncated" else "stop",
        reasoning=reasoning,
        summarised=summarised,
        thinking_tokens=tokens,
    )
    return observe_thought(reply, output.problem)


def _thinking(thought: Thought) -> dict[str, Any]:
    if thought.source not in THOUGHT:
        return {}
    source, distance, tokens, *measures = thought
    found = {
        name: None if math.isnan(one) else bool(one)
        for name, one in zip(Thought._fields[3:], measures, strict=True)
    }
    counted = None if math.isnan(tokens) else int(tokens)
    return {"thinking": {"source": source, "distance": distance or None, "tokens": counted, **found}}


def _grade(output: GradedReply) -> dict[str, Any]:
    row, problem, reading = output.row, output.problem, output.reading
    turn = None
    if reading.wrong_turn is not None and isinstance(problem, Problem):
        # A wrong turn brings the goal no nearer, so the distance after it is the distance at it.
        turn = {"step": reading.wrong_turn, "distance": reading.steps[reading.wrong_turn].distance}
    return {
        "line": row.line,
        **{name: row.get(name) for name in ("id", "condition") if isinstance(row.get(name), str | int)},
        **dict(row.labels),
        "answer": reading.answer,
        "correct": is_correct(reading, output.right_answer),
        "status": reading.status,
        "distracted": reading.distracted,
        "mentioned": reading.mentioned,
        "steps": [step._asdict() for step in reading.steps],
        "minimal": reading.minimal,
        "wrong_turn": turn,
        "came_back": reading.came_back,
        **_thinking(_thought(output)),
    }


def _as_run(file: Path, seen: Sequence[SolutionObservation], model: str | None = None) -> "SavedRun":
    """Give graded outputs the shape of a run. It is named for the file, or for one of its models."""
    from astray.experiments.base import Arm, Graded
    from astray.experiments.trials import FREE
    from astray.runs.manifest import Manifest, Plan, Settings
    from astray.runs.run import SavedRun
    from astray.task.heuristics import BASE, repelling

    conditions = list(dict.fromkeys(one.condition for one in seen))
    ordered = tuple(sorted(conditions, key=lambda condition: condition != BASE))
    arm = Arm(experiment=Graded.name, n=len({one.problem for one in seen}), conditions=ordered)
    settings = Settings(model=model or file.name, identity={}, protocol=FREE, arms=[arm])
    plan = Plan(preambles=[""], repelling=repelling(conditions), trials=len(seen))
    return SavedRun(file, Manifest.new(settings, plans=[plan]), [seen])


class Notices:
    """This collects warnings about rows that were graded only in part, and gives each once at the end."""

    def __init__(self, path: Path, unit: str, language: str | None) -> None:
        """Start with no warnings. `unit` is what the file's rows are called, such as "Line"."""
        self._path, self._unit, self._language = path, unit, language
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._answers_known: set[bool] = set()

    def note(self, output: GradedReply) -> None:
        self._answers_known.add(output.right_answer is not None)
        if lacks_its_graph(output.problem):
            self._add(
                "graph",
                output,
                "has the paper's sentences but gives no graph, so only its answer counts. "
                "Write its problem as `Context: ... Question: ...?`, with nothing else between the premises.",
            )
        if output.answer_fault:
            self._add("answer", output, f"is graded without its right answer: {output.answer_fault}.")
        if output.reading.status == "unreadable" and has_doubtful_number(
            output.reply, output.posed, self._language
        ):
            self._add(
                "number",
                output,
                "is unreadable, and has a number that may be a decimal or have a thousands mark. "
                "Name the language of the replies with --language, such as de or en.",
            )

    def _add(self, kind: str, output: GradedReply, message: str) -> None:
        self._first.setdefault(kind, f"{self._unit} {output.row.line} of {self._path} {message}")
        self._counts[kind] += 1

    def warn(self) -> None:
        for kind, message in self._first.items():
            log.warning("%s Rows like it: %d.", message, self._counts[kind])
        if self._answers_known == {False}:
            log.warning(
                "%s gives no right answers, so no reply is right or wrong. Add an `answer` column, "
                "or name one with --answer-column.",
                self._path,
            )
