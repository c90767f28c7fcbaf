"""This module knows how providers and servers save a response.

It finds the thinking, the finish reason and the text in chat messages, in response objects and in batch files.
"""

import ast
import json
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from astray.errors import UsageError
from astray.grading.rows import Row, fault_in, label_in, read_rows
from astray.reading.final_answer import FAILURE

_FIELDS = ("reasoning_content", "reasoning", "thinking")
_NESTED = ("message", "content", "parts", "output")
_COUNTS = (
    "reasoning_tokens",
    "thinking_tokens",
    "usage.reasoning_tokens",
    "usage.completion_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.thinking_tokens",
    "usageMetadata.thoughtsTokenCount",
    "usage_metadata.thoughts_token_count",
)


class SeparateThinking(NamedTuple):
    """This is the thinking that a saved output holds apart from its text, in a column or in a provider's response."""

    reasoning: str = ""
    summarised: bool = False
    """This says whether the provider gives at most a summary. With no text, that still shows that the model thought."""
    tokens: int | None = None


def separate_thinking_in(part: object) -> SeparateThinking:
    """Return the thinking in a message, a choice or a list of content blocks."""
    found = _pieces(part)
    return SeparateThinking(
        "\n\n".join(filter(None, (text for text, _ in found))), any(mark for _, mark in found)
    )


def tokens_in(*holders: object) -> int | None:
    """Return the count of thinking tokens in the first of these rows or responses that has one."""
    for row in (Row(0, holder) for holder in holders if isinstance(holder, dict)):
        for name in _COUNTS:
            if found := re.fullmatch(r"(\d{1,12})(\.0*)?", str(row.get(name)).strip()):
                return int(found[1])
    return None


def _pieces(part: Any) -> list[tuple[str, bool]]:
    if isinstance(part, list):
        return [piece for one in part for piece in _pieces(one)]
    if not isinstance(part, dict):
        return []
    if part.get("thought") or re.search("thinking|reasoning", str(part.get("type"))):
        # OpenAI's item has the thinking itself in `content`. Every other provider's block is a summary.
        if whole := _texts(part.get("content")):
            return [(whole, False)]
        return [(_texts([part.get(name) for name in ("summary", *_FIELDS, "text")]), True)]
    own = next((text for name in _FIELDS if isinstance(text := part.get(name), str) and text), None)
    return [(own, False)] if own else _pieces([part.get(name) for name in _NESTED])


def _texts(part: Any) -> str:
    if isinstance(part, list):
        return "\n\n".join(filter(None, map(_texts, part)))
    if isinstance(part, dict):
        return _texts(part.get("text"))
    return part if isinstance(part, str) else ""


_REASONS = ("finishreason", "stopreason", "donereason", "completionreason", "stoptype", "nativefinishreason")
"""These are the fields that hold a reason, without case or underscores. The first that has text counts."""
_CUT_OFF_FLAGS = ("truncated", "istruncated", "stoppedlimit")
_METADATA = ("details", "meta", "metadata", "metainfo", "responsemetadata", "generationinfo", "info")
"""These are the fields in which a response describes itself. Other nested objects may be other replies."""
_FILTERED = re.compile(
    r"content.?filter|refus|safety|recitation|prohibited|blocklist|guardrail", re.IGNORECASE
)


def finish_reason_in(part: object) -> str | None:
    """Return why a reply ended, if this row or this part of a response says so."""
    if not isinstance(part, dict):
        return None
    row = Row(0, part)
    if row.get("message.refusal"):
        return "refusal"
    if incomplete := row.get("incomplete_details.reason"):
        return str(incomplete)
    fields = _by_plain_name(part)
    if any(_says(fields.get(flag), "true") for flag in _CUT_OFF_FLAGS) or _says(fields.get("done"), "false"):
        return "length"
    if reason := next(filter(None, (reason_of(fields.get(name)) for name in _REASONS)), None):
        return reason
    if fields.get("status") == "incomplete" or fields.get("object") == "response":
        return reason_of(fields.get("status"))
    return next(filter(None, (finish_reason_in(fields.get(name)) for name in _METADATA)), None)


def reason_of(value: object) -> str | None:
    """Return the reason in a field. SGLang writes it as an object with a `type`."""
    if isinstance(value, dict):
        value = value.get("type")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value.strip() or None if isinstance(value, str) else None


def reasons_listed(row: Row) -> list[object]:
    """Return the reasons of a row that lists one for each of its replies."""
    fields = _by_plain_name(row.fields)
    return next((fields[name] for name in _REASONS if isinstance(fields.get(name), list)), [])


def is_filtered(finish_reason: str | None) -> bool:
    """Return whether a content filter or a refusal ended the reply."""
    return _FILTERED.search(finish_reason or "") is not None


def _by_plain_name(part: dict[Any, Any]) -> dict[str, Any]:
    """Return the fields that hold something. `details.finish_reason`, as pandas flattens it, goes by its last part."""
    fields: dict[str, Any] = {}
    for name, value in part.items():
        *outer, last = str(name).lower().replace("_", "").split(".")
        if value not in (None, "") and all(holder in _METADATA for holder in outer):
            fields.setdefault(last, value)
    return fields


def _says(flag: object, truth: str) -> bool:
    """Return whether a flag has this value, as JSON or a table's cell holds it."""
    return isinstance(flag, bool | str) and str(flag).strip().lower() == truth


_MODEL_ROLES = ("assistant", "model", "gpt", "ai", "bot")
_CONTENT = ("message", "response", "content", "parts", "text", "value", "generated_text", "generation")
_SERIALIZED = re.compile(
    r"""\s*(\[\s*["']|\[?\s*\{.*["'](role|from|choices|candidates|done_reason)["']\s*:|\[\s*\{\s*["']type["'])""",
    re.DOTALL,
)
_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from)["']\s*:""")
_FOLLOW_UP = 60


class FileReply(NamedTuple):
    """This is one reply that a row holds."""

    text: str
    finish_reason: str | None = None
    thinking: SeparateThinking = SeparateThinking()


def decoded(cell: object) -> Any:
    """Return the list or messages that a table's cell holds as JSON or as Python prints them, or else the cell."""
    if not isinstance(cell, str) or not _SERIALIZED.match(cell):
        return cell
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            value = parse(cell.strip())
            if fault := fault_in(value):
                raise UsageError(fault)
            # A model may itself answer in JSON, and an error that was logged as text is for the reader to judge.
            known = isinstance(value, list) or _role(value) in _MODEL_ROLES or is_response(value)
            return value if known else cell
    if _MESSAGES.match(cell):
        raise UsageError(
            "a cell starts as a list of messages, but is cut short or is neither JSON nor Python"
        )
    return cell


def is_chat(value: object) -> bool:
    """Return whether it is a list of messages or of content blocks."""
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def is_response(value: object) -> bool:
    """Return whether it is a provider's whole response to one request."""
    if not isinstance(value, dict):
        return False
    choices: Any = value.get("choices") or value.get("candidates")
    return bool(
        (is_chat(choices) and _is_choice(choices[0]))
        or value.keys() & {"promptFeedback", "prompt_feedback"}
        or value.keys() >= {"stop_reason", "content"}
        or value.get("object") == "response"
        or ("done" in value and value.keys() & {"response", "message"})  # Ollama
    )


def prompt_in(messages: list[Any]) -> str:
    """Return the last user turn, since worked examples stand in earlier ones.

    A short turn with under two numbers ("Are you sure?") is no whole problem, so it is joined to those before it.
    """
    if not any(map(_role, messages)) and not any("parts" in one for one in messages):
        return _text(messages)
    turns: list[str] = []
    for message in reversed(messages):
        if _role(message) not in (*_MODEL_ROLES, "tool", "function"):
            turns.insert(0, _text(message))
            if len(re.findall(r"\d+", turns[0])) >= (2 if len(turns[0]) < _FOLLOW_UP else 1):
                break
    return "\n".join(turns)


def replies_in(value: Any) -> list[FileReply]:
    """Return the replies in a response object, a message or a conversation, each with its thinking apart."""
    if isinstance(value, list):
        if _is_choice(value[0]):
            return [_reply(choice) for choice in value]
        if not any(map(_role, value)):
            if all("type" in block for block in value) or any("thought" in block for block in value):
                return [FileReply(_text(value), None, separate_thinking_in(value))]
            return [_reply(one) for one in value]
        if _role(value[-1]) not in _MODEL_ROLES:
            raise UsageError("its last message is not the assistant's; name the reply with --output-column")
        if all(_role(one) in _MODEL_ROLES for one in value):
            return [_reply(message) for message in value]
        return [_reply(value[-1])]
    if is_chat(choices := value.get("choices") or value.get("candidates")):
        return [_reply(choice) for choice in choices]
    if value.get("promptFeedback") or value.get("prompt_feedback"):
        return [FileReply("", "content_filter")]
    if value.get("object") == "response":
        return [
            FileReply(
                _text(value.get("output") or []),
                finish_reason_in(value),
                separate_thinking_in(value.get("output")),
            )
        ]
    return [_reply(value)]


def _is_choice(part: dict[str, Any]) -> bool:
    return bool(part.keys() & {"message", "finish_reason", "finishReason"}) or isinstance(
        part.get("content"), dict
    )


def _reply(part: dict[str, Any]) -> FileReply:
    # Gemini leaves the content out if a filter or the token limit came first.
    if not part.keys() & {*_CONTENT, "finishReason"}:
        raise UsageError(
            "its output is not text, a message or a response; name the text with --output-column a.b"
        )
    return FileReply(_text(part), finish_reason_in(part), separate_thinking_in(part))


def _role(message: object) -> str:
    return str(message.get("role") or message.get("from") or "").lower() if isinstance(message, dict) else ""


def _text(part: object) -> str:
    if isinstance(part, list):
        return "\n".join(filter(None, map(_text, part)))
    if not isinstance(part, dict):
        return str(part) if isinstance(part, str | int | float) else ""
    if part.get("thought") or re.search("thinking|reasoning|tool", str(part.get("type"))):
        return ""
    inner = (part.get(name) for name in _CONTENT)
    return _text(next((one for one in inner if one is not None), ""))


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
