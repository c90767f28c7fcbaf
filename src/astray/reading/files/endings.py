"""Why a reply ended, in the words of each provider, server and client library."""

import re
from typing import Any

from astray.reading.files.rows import Row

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
