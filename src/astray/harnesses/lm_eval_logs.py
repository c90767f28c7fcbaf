"""The `samples_*.jsonl` that lm-eval writes under `--log_samples`."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from astray.errors import UsageError
from astray.reading.files.outputs import COLUMNS
from astray.reading.files.row_parsing import posed_in, problem_and_answer
from astray.reading.files.rows import Row
from astray.task.problem import Problem

_LM_EVAL_FIELDS = {"doc_id", "doc", "arguments", "resps", "filtered_resps"}
_PROMPT, _SETTINGS = "arguments.gen_args_0.arg_0", "arguments.gen_args_0.arg_1"

log = logging.getLogger(__name__)


def is_lm_eval_log(path: Path, first: Sequence[Row], named: Mapping[str, str]) -> bool:
    """Return whether a file with these first rows is read as such a log. It is not if the user named its columns."""
    logged = any(row.fields.keys() >= _LM_EVAL_FIELDS for row in first)
    if logged and named:
        log.warning("%s has a line for each lm-eval filter. To count each reply once, name no columns.", path)
    return logged and not named


def lm_eval_rows(path: Path, lines: Iterable[Row]) -> Iterator[Row]:
    """Yield each raw reply once, though every filter has a line for it."""
    seen: set[int] = set()
    for line in lines:
        if line.fault:
            yield line
        elif not (replies := _replies(path, line)):
            yield Row(line.line, {}, "it is not a sample with a prompt and a reply, as lm-eval 0.4 logs them")
        elif (key := hash(repr((line.get("doc_id"), line.get(_PROMPT), replies)))) not in seen:
            if not seen:
                log.warning(
                    "lm-eval does not log why a reply ended. One that max_gen_toks cut off is read as if it were whole."
                )
            seen.add(key)
            try:
                fields = _fields(line)
            except UsageError as error:
                yield Row(line.line, {}, str(error))
                continue
            for epoch, reply in enumerate(replies, 1):
                labels = ("sample", line.get("doc_id")), ("epoch", epoch)
                yield Row(line.line, fields | {"output": reply}, labels=labels)


def _replies(path: Path, line: Row) -> list[object]:
    """Return a line's replies, one for each of the task's `repeats`."""
    requests = line.get("resps")
    if line.get(_PROMPT) is None or not isinstance(requests, list):
        return []
    if not isinstance(line.get(_SETTINGS), dict):
        raise UsageError(
            f"{path} is from an lm-eval task that scores log-likelihoods, so it holds no written replies. "
            "Grade the log of a task whose output_type is generate_until."
        )
    return requests[0] if len(requests) == 1 and isinstance(requests[0], list) else []


def _fields(line: Row) -> dict[str, object]:
    name = line.get("doc.id")
    return {
        "id": line.get("doc_id") if name is None else name,
        "problem": _problem_of_line(line),
        "answer": line.get("target"),
        **{name: line.get(f"doc.{name}") for name in ("condition", "distractor_numbers")},
    }


def _problem_of_line(line: Row) -> str | None:
    """Return the document's problem, which has no worked examples, unless only the prompt has its context."""
    found = [line.get(f"doc.{name}") for name in COLUMNS["problem"]] + [line.get(_PROMPT)]
    texts = [posed_in(text, "problem") for text in found if isinstance(text, str) and text]
    graphs = (text for text in texts if isinstance(problem_and_answer(line, text)[0], Problem))
    return next(graphs, texts[0] if texts else None)
