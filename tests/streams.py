"""Turns a provider's whole reply into the events that it streams. Each text comes in two pieces."""

import json


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if isinstance(text, str) and text else [text]


def call_pieces(index, call):
    rest = [
        {"index": index, "function": {"arguments": piece}} for piece in halves(call["function"]["arguments"])
    ]
    return [call | {"index": index, "function": call["function"] | {"arguments": ""}}, *rest]


def chat_events(body):
    [choice], head = (
        body["choices"],
        {name: one for name, one in body.items() if name not in ("choices", "usage")},
    )
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}]
    for name, text in sorted(choice["message"].items(), reverse=True):
        if name == "tool_calls":
            deltas += [
                {name: [piece]} for index, call in enumerate(text) for piece in call_pieces(index, call)
            ]
        elif name != "role":
            deltas += [{name: piece} for piece in halves(text)]
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    last = {name: one for name, one in choice.items() if name != "message"}
    events.append(head | {"choices": [last | {"delta": {}}]})
    return events + ([head | {"choices": [], "usage": body["usage"]}] if "usage" in body else [])


def responses_events(body):
    begun = body | {"status": "in_progress", "output": [], "usage": None}
    ending = body["status"] if body["status"] in ("incomplete", "failed") else "completed"
    return [
        {"type": "response.created", "sequence_number": 0, "response": begun},
        {"type": f"response.{ending}", "sequence_number": 1, "response": body},
    ]


def anthropic_events(body):
    usage, ending = body["usage"], {name: body.get(name) for name in ("stop_reason", "stop_details")}
    begun = body | {"content": [], "usage": usage | {"output_tokens": 1}} | dict.fromkeys(ending)
    events = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(body["content"]):
        kind = block["type"]
        pieces = halves(block[kind]) if block.get(kind) else []
        start = block | ({kind: ""} if pieces else {})
        if kind == "tool_use":
            start = block | {"input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [
            {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", kind: piece}}
            for piece in pieces
        ]
        events += [
            {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": "input_json_delta", "partial_json": piece},
            }
            for piece in (halves(json.dumps(block["input"])) if kind == "tool_use" else ())
        ]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


def gemini_events(body):
    [candidate] = body["candidates"]
    parts = [
        part | {"text": piece}
        for part in candidate.get("content", {}).get("parts", [])
        for piece in halves(part.get("text"))
    ]
    if not parts:
        return [body]
    early = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}]} for part in parts[:-1]
    ]
    return [*early, body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts[-1:]}}]}]


def ollama_events(body):
    *early, last = halves(body["message"]["content"])
    begun = [{"message": {"role": "assistant", "content": piece}, "done": False} for piece in early]
    return [*begun, body | {"message": body["message"] | {"content": last}}]


def events_for(request, body):
    """Return the events, or None if no stream is asked for or the body is no sound reply."""
    if not isinstance(body, dict) or not ("alt=sse" in request.path or (request.body or {}).get("stream")):
        return None
    choices = body.get("choices")
    if choices and (choices[0].get("message") or {}).get("content") is not None:
        return chat_events(body)
    if body.get("object") == "response":
        return responses_events(body)
    if body.get("type") == "message" and body.get("content") is not None and body.get("usage"):
        return anthropic_events(body)
    if "alt=sse" in request.path:
        return gemini_events(body) if body.get("candidates") else [body]
    return ollama_events(body) if "done" in body else None


def on_the_wire(request, events):
    """Return the content type and the bytes of each event."""
    if request.path.endswith("/api/chat"):
        return "application/x-ndjson", [f"{json.dumps(event)}\n".encode() for event in events]
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    lines = [f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)]
    lines += ["data: [DONE]\n\n"] if request.path.endswith("/chat/completions") else []
    return "text/event-stream", [line.encode() for line in lines]
