"""The batch files of OpenAI, Anthropic and Gemini, and the ways in which a row logs a failed request."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from astray.errors import UsageError
from astray.reading.answers.failures import FAILURE
from astray.reading.files.chat import is_response
from astray.reading.files.labels import label_in
from astray.reading.files.row_files import read_rows
from astray.reading.files.rows import Row

REQUEST_KEY = "custom_id"
_KEYS = (REQUEST_KEY, "key", "metadata.key")
_NESTING = ("response", "result", "request", "body", "params", "choices", "error", "done", REQUEST_KEY)
_RESPONSES = ("response.body", "result.message", "response")
_PROMPTS = (
    "body.messages",
    "body.input",
    "body.prompt",
    "params.messages",
    "request.contents",
    "request.messages",
)
_ERRORS = ("error", "exception", "error_message", "api_error")
_NESTED_ERRORS = ("response.error", "response.body.error", "result.error", "output.error")
_NO_ERROR = re.compile(r"|none|null|nan|n/?a|false|no|ok|-|\{\}|\[\]|(?![45]\d\d$)-?[\d.]+", re.IGNORECASE)
_FAILED = ("error", "errored", "failed", "failure", "timeout", "canceled", "cancelled", "expired")

log = logging.getLogger(__name__)


def unbatched(row: Row) -> Row:
    """Return the row, with what a provider nests in it also under our own column names."""
    if row.fields.keys().isdisjoint(_NESTING):
        return row
    found: dict[str, Any] = {"messages": _first(row, _PROMPTS), REQUEST_KEY: _first(row, _KEYS)}
    response = next(filter(is_response, [*map(row.get, _RESPONSES), row.fields]), None)
    fields = dict(row.fields)
    if response and not row.has("output"):
        found["output"] = response
        found["model"] = _first(Row(0, response), ("model", "modelVersion", "model_version"))
    elif found[REQUEST_KEY] is not None and failure_in(row):
        fields.setdefault("output", None)
    if str(row.get("id")).startswith(("batch_req_", "chatcmpl-")):
        del fields["id"]  # The provider's name for one request, which no other row of the problem shares.
    return row._replace(fields={name: value for name, value in found.items() if value is not None} | fields)


def failure_in(row: Row, reply: object = None) -> str:
    """Return how the row says that its request failed. The result is empty if it does not.

    An error's own text is never quoted, because it may hold a key.
    """
    for name in ("status_code", "response.status_code"):
        if re.fullmatch(r"[45]\d\d", code := str(label_in(row, name))):
            return f"HTTP {code}"
    for name in (*_ERRORS, *_NESTED_ERRORS):
        error = row.get(name)
        # Beside a reply, a column called `error` may be someone's notes on what the model got wrong.
        is_note = name == "error" and reply and isinstance(error, str) and not FAILURE.search(error)
        if error and not is_note and not _NO_ERROR.fullmatch(str(error).strip()):
            return f"see its {name}"
    for name in ("result.type", "finish_reason", "response.body.status", "status"):
        said = str(row.get(name)).strip().lower()
        # Beside a reply, a status of "failed" may only mean that the answer is wrong.
        if said in _FAILED and not (name == "status" and said.startswith("fail") and reply):
            return f"its {name} is {said}"
    if isinstance(reply, dict) and reply.get("error"):
        return "its output is an error"
    # Vertex AI writes an error as the status, beside an empty response.
    return "see its status" if row.has("request") and row.get("status") and not reply else ""


def with_requests(rows: Iterable[Row], requests: Path) -> Iterator[Row]:
    """Yield each row with the fields of its request, since a batch's output lacks the prompts and is in any order."""
    asked = _requests(requests)
    unanswered = set(asked)
    for row in rows:
        key = _key(row)
        unanswered.discard(key)
        if row.fault:
            yield row
        elif key in asked:
            yield row._replace(
                fields=asked[key] | {k: v for k, v in row.fields.items() if v is not None or k == "output"}
            )
        else:
            yield row._replace(fault=f"{requests} has no request {key[:80]!r}")
    if unanswered:
        log.warning(
            "%d of the %d requests in %s have no row, such as %r. Look in the batch's error file.",
            len(unanswered),
            len(asked),
            requests,
            min(unanswered)[:80],
        )


def _requests(path: Path) -> dict[str, dict[str, Any]]:
    asked: dict[str, dict[str, Any]] = {}
    for row in map(unbatched, read_rows(path, (REQUEST_KEY, "key", "id"))):
        key = _key(row)
        fault = row.fault
        if not fault and not key:
            fault = "it has no custom_id, key or id"
        elif not fault and key in asked:
            fault = "its id is taken"
        if fault:
            raise UsageError(
                f"Line {row.line} of {path} cannot be used: {fault}. Give each request its own custom_id."
            )
        # Replies in a file of problems are gold ones, and must never stand in for the model's.
        asked[key] = {
            k: v for k, v in row.fields.items() if k not in ("output", "pred_output", "gold_outputs")
        }
    return asked


def _key(row: Row) -> str:
    keys = (label_in(row, name) for name in (*_KEYS, "id"))
    return next((str(key) for key in keys if key is not None), "")


def _first(row: Row, names: Iterable[str]) -> Any:
    return next((value for value in map(row.get, names) if value is not None), None)
