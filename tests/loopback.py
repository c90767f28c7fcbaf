"""A server on 127.0.0.1 that stands in for a model's API, and the bodies that each provider sends.

    with Loopback(lambda request: openai_reply("Hello")) as server:
        ...  # point a client at server.url, then read server.requests

A handler runs in its connection's thread. It returns a JSON body, a `Reply`, a `Slow`, a `Trickle`, `RESET` or `HANG`.
A JSON body is streamed if the request asks for that, whereas a `Reply` goes out whole.
"""

import json
import os
import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from streams import events_for, on_the_wire

SERVICE_VARIABLES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_")


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: Any
    """Parsed JSON, or None."""
    method: str = "POST"


class Reply(NamedTuple):
    body: Any
    """Bytes go out as they are, and anything else as JSON."""
    status: int = 200
    headers: dict[str, str] | None = None


class Slow(NamedTuple):
    """Streams the body with a pause before each event, and breaks off after `events` of them."""

    body: Any
    pause: float = 0
    events: int | None = None


class Trickle(NamedTuple):
    """Sends `start`, and then `drop` again and again until the client gives up."""

    start: bytes
    drop: bytes = b" "
    pause: float = 0.01


RESET = object()
"""Drops the connection with a TCP reset."""
HANG = object()
"""Says nothing until the client gives up or the server closes."""
MALFORMED = Reply(b'{"choices": [{"mess')


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            while (request := self._read()) and self._answer(request):
                pass

    def _read(self):
        if not (start := self.rfile.readline().split()):
            return None
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            return None
        return Request(start[1].decode(), headers, json.loads(body) if body else None, start[0].decode())

    def _answer(self, request):
        self.server.requests.append(request)
        try:
            reply = self.server.handler(request)
        except Exception as error:
            self.server.faults.append(error)
            reply = Reply({"error": {"message": "The test's handler failed"}}, 418)
        if reply is HANG:
            self.rfile.read()
            return False
        if isinstance(reply, Trickle):
            self.connection.sendall(reply.start)
            while True:
                self.connection.sendall(reply.drop)
                time.sleep(reply.pause)
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        slow = reply if isinstance(reply, Slow) else Slow(reply)
        if events := events_for(request, slow.body):
            return self._stream(*on_the_wire(request, events), slow)
        body, status, extra = reply if isinstance(reply, Reply) else Reply(reply)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"content-type": "application/json", "content-length": len(body), **(extra or {})}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.connection.sendall(f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode() + body)
        return True

    def _stream(self, kind, parts, slow):
        head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n".encode()
        chunks = [b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts[: slow.events], b""]]
        for chunk in [head, *chunks] if slow.pause else [head + b"".join(chunks)]:
            time.sleep(slow.pause)
            self.connection.sendall(chunk)
        return True


class Loopback(socketserver.ThreadingTCPServer):
    """`handler` may be replaced at any time. If it raises, so does leaving the `with` block."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, handler=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.handler = handler
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.faults = []
        self._open = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
        if self.faults:
            raise self.faults[0]

    def process_request(self, request, client_address):
        self._open.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        # The default first sends a FIN, which would turn a reset into an orderly close.
        self._open.discard(request)
        request.close()


def in_turn(*replies):
    """A handler that gives these replies in order, then repeats the last."""
    coming = iter(replies)
    return lambda request: next(coming, replies[-1])


def clear_services(monkeypatch):
    """Removes real keys, base URLs and proxies, so that a test can reach only its own server."""
    for name in list(os.environ):
        if name.startswith(SERVICE_VARIABLES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def openai_reply(text, finish="stop", *, tokens=(10, 5), cached=0, thought=0, model="served", **message):
    """`message` takes further fields, such as `refusal` or `reasoning_content`."""
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": text, **message},
                "finish_reason": finish,
            }
        ],
        "usage": {
            "prompt_tokens": tokens[0],
            "completion_tokens": tokens[1],
            "total_tokens": sum(tokens),
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens_details": {"reasoning_tokens": thought},
        },
    }


def responses_reply(text, incomplete=None, *, tokens=(10, 5), thought=0, summary=(), refusal=None):
    """A reply of /responses. `incomplete` is the reason why it ended early, and `summary` lists paragraphs."""
    parts = [{"type": "summary_text", "text": each} for each in summary]
    output = [{"id": "rs_1", "type": "reasoning", "summary": parts}]
    content = [{"type": "output_text", "text": text, "annotations": []}] if text is not None else []
    content += [{"type": "refusal", "refusal": refusal}] if refusal else []
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    output += [message] if content else []
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "model": "served",
        "status": "incomplete" if incomplete else "completed",
        "error": None,
        "incomplete_details": incomplete and {"reason": incomplete},
        "output": output,
        "usage": {
            "input_tokens": tokens[0],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": tokens[1],
            "output_tokens_details": {"reasoning_tokens": thought},
            "total_tokens": sum(tokens),
        },
    }


def openai_echo(*rows):
    """A reply of /completions. Each row lists (token, log-probability), the generated token last."""
    choices = [
        {
            "index": index,
            "text": "".join(token for token, _ in row),
            "logprobs": {
                "tokens": [token for token, _ in row],
                "token_logprobs": [value for _, value in row],
            },
            "finish_reason": "length",
        }
        for index, row in enumerate(rows)
    ]
    usage = {"prompt_tokens": sum(len(row) - 1 for row in rows), "completion_tokens": len(rows)}
    return {"object": "text_completion", "choices": choices, "usage": usage}


def openai_error(status, message="Failed", kind="invalid_request_error", *, headers=None, **fields):
    error = {"message": message, "type": kind, "param": None, "code": None, **fields}
    return Reply({"error": error}, status, headers)


def anthropic_reply(text, finish="end_turn", *, tokens=(10, 5), thinking=None, model="served", **usage):
    """A `text` of None gives null content, unless there is `thinking`."""
    content = [] if thinking is None else [{"type": "thinking", "thinking": thinking, "signature": "c2ln"}]
    content += [{"type": "text", "text": text}] if text else []
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": None if text is None and not content else content,
        "stop_reason": finish,
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1], **usage},
    }


def anthropic_error(status, message="Failed", kind="invalid_request_error", *, headers=None, **fields):
    return Reply({"type": "error", "error": {"type": kind, "message": message, **fields}}, status, headers)


def gemini_reply(text, finish="STOP", *, tokens=(10, 5), thinking=None, model="served", **usage):
    parts = [] if thinking is None else [{"text": thinking, "thought": True}]
    parts += [] if text is None else [{"text": text}]
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {
        "candidates": [{"content": content, "finishReason": finish, "index": 0}],
        "usageMetadata": {"promptTokenCount": tokens[0], "candidatesTokenCount": tokens[1], **usage},
        "modelVersion": model,
    }


def gemini_error(status, message="Failed", kind="INVALID_ARGUMENT", *, headers=None, **details):
    """Each of `details` is named by its google.rpc type: `RetryInfo={"retryDelay": "7s"}`."""
    typed = [{"@type": f"type.googleapis.com/google.rpc.{name}", **held} for name, held in details.items()]
    return Reply(
        {"error": {"code": status, "message": message, "status": kind, "details": typed}}, status, headers
    )
