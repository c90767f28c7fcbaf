"""This module asks through OpenAI's Responses API, which alone gives a summary of the thinking."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from openai import OpenAI
from openai.types.responses import Response, ResponseUsage

from astray.models.base import Prompt
from astray.models.remote.chat import Chat, events_of, extra
from astray.models.remote.client import Finish, TransientError, Usage, Written, count_of, finish_of, rate_of
from astray.models.remote.messages import system_messages
from astray.models.remote.transport import LateError
from astray.tool_use import Tool, ToolCall, Turn

FEWEST_TOKENS = 16
"""The API refuses a lower limit."""
_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "content_filter": "refused",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def input_for(prompt: Prompt, cache_mark: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    parts = [
        {"type": "input_text", "text": prompt.shared, **(cache_mark or {})},
        {"type": "input_text", "text": prompt.user},
    ]
    asked = {"role": "user", "content": parts if cache_mark else prompt.shared + prompt.user}
    return [*system_messages(prompt), asked, *(item for turn in prompt.turns for item in _items_of(turn))]


def _items_of(turn: Turn) -> list[dict[str, Any]]:
    calls = [
        {"type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments}
        for id, call in zip(turn.call_ids, turn.calls, strict=True)
    ]
    results = [
        {"type": "function_call_output", "call_id": id, "output": result}
        for id, result in zip(turn.call_ids, turn.results, strict=True)
    ]
    return [*(json.loads(turn.native) if turn.native else calls), *results]


def respond(sdk: OpenAI, model: str, asked: Any, sent: Mapping[str, Any], tools: Sequence[Tool]) -> Chat:
    body = dict(sent)
    if tools:
        body["tools"] = [
            {"type": "function", **tool.declaration["function"], "strict": False} for tool in tools
        ]
        # Nothing is stored at the service, so the next turn must bring the thinking along.
        body["include"] = [*body.get("include", ()), "reasoning.encrypted_content"]
    answer = sdk.responses.create(model=model, input=asked, stream=sent.get("stream", False), extra_body=body)
    reply = None
    event: Any
    for event in events_of(answer, Response):
        if isinstance(event, Response):
            reply = event
        elif event.type in _ENDINGS:
            reply = event.response
        elif event.type == "error":
            raise LateError({"code": event.code, "message": event.message}, None)
    if reply is None:
        raise TransientError("The reply broke off before its end.")
    return _read(reply, sent)


def _read(reply: Response, sent: Mapping[str, Any]) -> Chat:
    usage = _usage_of(reply.usage, reply.service_tier)
    if reply.error:
        error = reply.error if isinstance(reply.error, str) else reply.error.to_dict(warnings=False)
        raise LateError(error, usage if reply.usage else None)
    parts = [
        part
        for item in reply.output
        for kind in ("summary", "content")
        for part in getattr(item, kind, None) or ()
    ]

    def texts(kind: str, field: str = "text") -> list[str]:
        return [
            words for part in parts if part.type == kind and (words := getattr(part, field, None)) is not None
        ]

    ended = (reply.incomplete_details and reply.incomplete_details.reason) or reply.status
    finish = (
        "refused" if any(part.type == "refusal" for part in parts) else finish_of(ended, _FINISHES, usage)
    )
    # llama-server says `completed` also at the limit.
    if finish == "stop" and usage.output >= sent["max_output_tokens"]:
        finish = "length"
    whole, summary = ("\n\n".join(texts(kind)) for kind in ("reasoning_text", "summary_text"))
    details = reply.usage and reply.usage.output_tokens_details
    calls = tuple(
        ToolCall(item.name, item.arguments, item.call_id)
        for item in reply.output
        if item.type == "function_call"
    )
    written = Written(
        text="".join(texts("output_text")),
        finish_reason=finish,
        usage=usage,
        sent=sent,
        reasoning=whole or summary,
        served=reply.model or "",
        summarised=not whole,
        counts_reasoning=getattr(details, "reasoning_tokens", None) is not None,
        provider=extra(reply, "provider") or "",
        refusal="".join(texts("refusal", "refusal")),
        calls=calls,
        native=json.dumps([item.to_dict(warnings=False) for item in reply.output]) if calls else "",
    )
    return Chat(written, has_content=bool(texts("output_text")))


def _usage_of(counts: ResponseUsage | None, tier: str | None) -> Usage:
    if counts is None:
        return Usage()
    prompt, output, read = (
        count_of(counts.input_tokens),
        count_of(counts.output_tokens),
        counts.input_tokens_details,
    )
    rest = count_of(counts.total_tokens) - prompt if prompt else 0
    reasoning = count_of(getattr(counts.output_tokens_details, "reasoning_tokens", None))
    return Usage(
        input=prompt,
        output=max(output, rest),
        cache_read=count_of(getattr(read, "cached_tokens", None)),
        cache_write=count_of(getattr(read, "cache_write_tokens", None)),
        reasoning=max(reasoning, 0 if counts.output_tokens is None else rest - output),
        rate=rate_of(tier),
    )
