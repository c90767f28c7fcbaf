"""This module checks the fields that a user adds to requests, and keeps keys out of them and out of study files."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from astray.errors import UsageError

_LIMITS = ("maxtokens", "maxcompletiontokens", "maxoutputtokens", "npredict", "numpredict")
_OWN_FIELDS = {
    "model": "--model",
    "servicetier": "--service-tier",
    "temperature": "--temperature",
    **dict.fromkeys(("reasoningeffort", "thinkingconfig"), "--reasoning-effort"),
    **dict.fromkeys(_LIMITS, "--max-tokens"),
    **dict.fromkeys(("n", "bestof", "candidatecount"), "--repeats"),
    **dict.fromkeys(("messages", "input", "contents", "prompt", "stream", "streamoptions"), ""),
}
"""The cap and the report rely on these fields of a request. Each has the option that sets it, if there is one."""
_SETTINGS = ("options", "generationconfig")
"""Ollama and Gemini keep such fields in these tables."""
_KEY = re.compile(r"([\w-]+[_-])?((api)?(key|token)|secret|password|authorization)", re.IGNORECASE)
_LONGEST = 10_000


def refuse_keys(names: Iterable[object]) -> None:
    """Refuse any name in a table that looks as if it held an API key."""
    for name in names:
        if _KEY.fullmatch(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name))):
            raise UsageError(
                f"{name} would hold a key, which must not be written here. "
                "Put the key in an environment variable, and give that variable's name as key_variable."
            )


def checked_body(flag: str, given: object) -> str | None:
    """Accept a JSON object, as text or as a table. It is kept as text in one form, so that equal ones compare equal."""
    try:
        words = json.dumps(
            json.loads(given) if isinstance(given, str) else given, sort_keys=True, allow_nan=False
        )
        body = json.loads(words)
    except (ValueError, TypeError, RecursionError):
        body = None
    if not isinstance(body, dict) or len(words) > _LONGEST:
        raise UsageError(
            f"{flag} takes a JSON object of up to {_LONGEST:,} characters, such as '{{\"top_k\": 1}}'."
        )
    refuse_keys(names := list(_names_in(body)))
    if "effort" in names:
        raise UsageError(f"{flag} may not set an effort, which labels the run. Use --reasoning-effort.")
    _refuse_own_fields(flag, body)
    return words if body else None


def _refuse_own_fields(flag: str, table: Mapping[str, object]) -> None:
    for name, value in table.items():
        plain = name.replace("_", "").lower()
        if plain in _SETTINGS and isinstance(value, dict):
            _refuse_own_fields(flag, value)
        elif plain in (*_SETTINGS, *_OWN_FIELDS):
            fix = f"Use {option}" if (option := _OWN_FIELDS.get(plain)) else "Leave it out"
            raise UsageError(f"{flag} may not set {name}, which astray sets itself. {fix}.")


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _names_in(inner)
