"""The text in chat messages, and in the response objects of OpenAI, Anthropic and Gemini."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from astray.errors import UsageError
from astray.reading.files.endings import finish_reason_in
from astray.reading.files.rows import fault_in
from astray.reading.files.thoughts import SeparateThinking, separate_thinking_in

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
