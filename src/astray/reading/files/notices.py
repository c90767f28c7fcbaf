"""Warnings about rows that were graded only in part. Each is given once, when the file has been read."""

import logging
from collections import Counter
from pathlib import Path

from astray.reading.answers.languages import has_doubtful_number
from astray.reading.files.outputs import GradedReply
from astray.reading.files.row_parsing import lacks_its_graph

log = logging.getLogger(__name__)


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
