"""A file of outputs that were made elsewhere, read row by row."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.reading.records import Reading
from astray.reading.row_parsing import answer_in, problem_in, text_of
from astray.reading.rows import NoHeaderError, Row, read_rows
from astray.reading.solutions import read_solution
from astray.task.problem import Problem
from astray.task.words import WordProblem

# The names that each column may have, best first. In the authors' logs `output` holds the gold
# steps and `pred_output` the model's; their data files have only `gold_outputs`.
COLUMNS = {
    "problem": ("problem", "input", "question"),
    "output": ("pred_output", "output", "gold_outputs"),
    "answer": ("answer",),
    "finish_reason": ("finish_reason",),
}
_OWN_NAMES = {role: role for role in COLUMNS}
_FIRST_ROWS = 100

log = logging.getLogger(__name__)


class Output(NamedTuple):
    row: Row
    problem: Problem | WordProblem
    right_answer: float | None
    reading: Reading


def is_correct(reading: Reading, right_answer: float | None) -> bool | None:
    """None, not False, for a reply without an answer."""
    if reading.answer is None or right_answer is None:
        return None
    return math.isclose(reading.answer, right_answer, rel_tol=1e-12, abs_tol=1e-6)


def read_outputs(path: Path, named: Mapping[str, str]) -> Iterator[Output | Row]:
    """Each row's reading, or the row with its fault. `named` gives other names for columns."""
    return outputs_of(read_rows(path, header_names(named)), _columns(path, first_rows(path, named), named))


def header_names(named: Mapping[str, str]) -> list[str]:
    """The names by which a table's header is recognised."""
    return [named.get(role, name) for role in ("problem", "output") for name in COLUMNS[role]]


def outputs_of(rows: Iterable[Row], columns: Mapping[str, str] = _OWN_NAMES) -> Iterator[Output | Row]:
    for row in rows:
        try:
            yield row if row.fault else _read(row, columns)
        except UsageError as error:
            yield row._replace(fault=str(error))


def first_rows(path: Path, named: Mapping[str, str]) -> list[Row]:
    rows = islice(read_rows(path, header_names(named)), _FIRST_ROWS)
    try:
        return [row._replace(fields=_names_only(row.fields)) for row in rows]
    except NoHeaderError as error:
        raise UsageError(f"{error} Name its columns with --problem-column and --output-column.") from None


def _columns(path: Path, first: Sequence[Row], named: Mapping[str, str]) -> dict[str, str]:
    """Chosen once for the file, so that a row which lacks the model's output is never graded on the gold one."""
    if all(row.fault for row in first):
        fault = f" Line {first[0].line}: {first[0].fault}." if first else ""
        raise UsageError(f"{path} has no rows that can be read.{fault}")
    columns = {"answer": "answer", "finish_reason": "finish_reason"}
    for role, names in COLUMNS.items():
        found = [
            name
            for name in ([named[role]] if role in named else names)
            if any(row.get(name) for row in first)
        ]
        if found:
            columns[role] = found[0]
        elif role in named or role not in columns:
            present = ", ".join(dict.fromkeys(name for row in first for name in row.fields))
            flag = f"--{role.replace('_', '-')}-column"
            raise UsageError(
                f"{path} has no column {named.get(role, role)!r}; it has {present}. Name one with {flag}."
            )
    if columns["output"] == "gold_outputs" and "output" not in named:
        log.warning("%s has no model outputs, so its gold_outputs are graded.", path)
    return columns


def _names_only(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: _names_only(value) if isinstance(value, dict) else True for name, value in fields.items()}


def _read(row: Row, columns: Mapping[str, str]) -> Output:
    posed = text_of(row.get(columns["problem"]), columns["problem"])
    if len(posed.split()) < 2:
        raise UsageError(f"its {columns['problem']} {posed[:40]!r} is not a problem")
    output = row.get(columns["output"])
    if output is None and not row._replace(fields=_names_only(row.fields)).get(columns["output"]):
        raise UsageError(f"it has no {columns['output']}")
    answer = answer_in(row, row.get(columns["answer"]))
    if answer is None and columns["output"] == "pred_output":
        answer = answer_in(row, row.get("output"))
    problem = problem_in(row, posed, answer)
    if answer is None and isinstance(problem, Problem):
        answer = problem.answer()
    reply = "" if output is None else text_of(output, columns["output"])
    finish_reason = str(row.get(columns["finish_reason"]) or "").strip() or None
    return Output(row, problem, answer, read_solution(reply, finish_reason, problem))
