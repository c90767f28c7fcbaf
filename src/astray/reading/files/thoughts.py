"""The thinking that a saved output holds apart from its text: in a column, or in a provider's response."""

import re
from typing import Any, NamedTuple

from astray.reading.files.rows import Row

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
