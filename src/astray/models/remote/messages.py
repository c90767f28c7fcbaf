"""This module writes a prompt as the messages of OpenAI's chat completions, which most servers take too."""

import json
from collections.abc import Mapping
from typing import Any

from astray.models.base import Prompt
from astray.tool_use import Turn

Messages = list[dict[str, Any]]


def user_message(prompt: Prompt, cache_mark: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """`cache_mark` holds the fields that ask a service to cache the shared part."""
    parts = [
        {"type": "text", "text": prompt.shared, **(cache_mark or {})},
        {"type": "text", "text": prompt.user},
    ]
    return {"role": "user", "content": parts if cache_mark else prompt.shared + prompt.user}


def system_messages(prompt: Prompt) -> Messages:
    return [{"role": "system", "content": prompt.system}] if prompt.system else []


def messages_of(
    prompt: Prompt, reply: str | None = None, cache_mark: Mapping[str, Any] | None = None
) -> Messages:
    """Return the prompt's messages. `reply` is the start of the model's own."""
    messages = [*system_messages(prompt), user_message(prompt, cache_mark)]
    messages += [message for turn in prompt.turns for message in _of_turn(turn)]
    return messages if reply is None else [*messages, {"role": "assistant", "content": reply}]


def _of_turn(turn: Turn) -> Messages:
    """Arguments go back as an object even if the model wrote something else, since servers parse them."""
    calls = [
        {"id": id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.parsed)}}
        for id, call in zip(turn.call_ids, turn.calls, strict=True)
    ]
    thinking = json.loads(turn.native or "{}")
    for place, signature in thinking.pop("extra_contents", {}).items():
        calls[int(place)]["extra_content"] = signature
    said = {"role": "assistant", "content": turn.text, "tool_calls": calls, **thinking}
    results = zip(turn.call_ids, turn.results, strict=True)
    return [said, *({"role": "tool", "tool_call_id": id, "content": result} for id, result in results)]


def tool_fields(prompt: Prompt) -> dict[str, Any]:
    """Return the field of a request that has the prompt's tools, if there are any."""
    return {"tools": [tool.declaration for tool in prompt.tools]} if prompt.tools else {}
