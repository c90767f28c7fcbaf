"""Slow, endless and malformed replies, for all six clients. The three hosted ones go through their SDKs."""

import gzip
import importlib
import json
import re
import time

import pytest
from loopback import (
    Loopback,
    Reply,
    Slow,
    Trickle,
    anthropic_reply,
    clear_services,
    gemini_reply,
    in_turn,
    openai_reply,
)
from simulated_servers import LlamaServer, Ollama, Vllm

from astray.models.base import GenerateRequest, Prompt
from astray.models.remote.client import Connection, ServiceError, TransientError

ASK = GenerateRequest(Prompt("", "Who?"), 8)
HANDLERS = {
    "openai": lambda: in_turn(openai_reply("Judy")),
    "anthropic": lambda: in_turn(anthropic_reply("Judy")),
    "gemini": lambda: in_turn(gemini_reply("Judy")),
    "vllm": Vllm,
    "llamacpp": LlamaServer,
    "ollama": Ollama,
}
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
DEEP = b"[" * 100_000 + b"]" * 100_000


@pytest.fixture(params=HANDLERS)
def server(request, monkeypatch):
    clear_services(monkeypatch)
    for name in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "the-key")
    module = importlib.import_module(f"astray.models.remote.{request.param}")
    with Loopback(HANDLERS[request.param]()) as server:
        server.connect = lambda timeout=60: module.connect(Connection("m", server.url, timeout=timeout))
        yield server


def asks_for_an_answer(request):
    return any(word in request.path for word in ("chat", "messages", "GenerateContent"))


def spoiling_answers(server, spoil):
    """Changes the JSON text of each reply that holds an answer."""
    good = server.handler

    def handler(request):
        reply = good(request)
        return Reply(spoil(json.dumps(reply)).encode()) if asks_for_an_answer(request) else reply

    server.handler = handler


@pytest.mark.parametrize(
    "trickle",
    [
        pytest.param(Trickle(HEAD + b"\r\n"), id="body"),
        pytest.param(Trickle(HEAD + b"x-slow: ", b"a"), id="headers"),
        pytest.param(Trickle(b"", b"HTTP/1.1 102 Processing\r\n\r\n"), id="interim replies"),
    ],
)
def test_a_trickle_times_out_on_a_new_or_a_used_connection(server, trickle):
    client, good = server.connect(1), server.handler
    for _ in range(2):
        server.handler = lambda request: trickle
        started = time.monotonic()
        with pytest.raises(TransientError, match="Timed out"):
            client.write(ASK)
        assert time.monotonic() - started < 30
        server.handler = good
        assert client.write(ASK).text


def test_the_clients_own_time_out_bounds_a_trickle(server):
    server.handler = lambda request: Trickle(HEAD + b"\r\n")
    with pytest.raises(TransientError, match=r"Timed out after 0\.1 s"):
        server.connect(0.1).write(ASK)


def streaming(server, **how):
    good = server.handler
    server.handler = lambda request: (
        Slow(good(request), **how) if asks_for_an_answer(request) else good(request)
    )


def test_the_time_out_counts_only_silence(server):
    streaming(server, pause=0.4)
    started = time.monotonic()
    assert server.connect(1).write(ASK).text in ("Judy", " four, five")
    assert time.monotonic() - started > 1


def test_half_a_stream_is_no_answer(server):
    streaming(server, events=1)
    try:
        written = server.connect().write(ASK)
    except TransientError:
        return
    # Ollama ends a looping reply in just this way.
    assert (server.requests[-1].path, written.finish_reason) == ("/api/chat", "length")


@pytest.mark.parametrize(
    "flood",
    [
        pytest.param(Trickle(HEAD + b"\r\n", b" " * 2**20, 0), id="endless"),
        pytest.param(Reply(gzip.compress(b" " * 2**25), 200, {"content-encoding": "gzip"}), id="packed"),
    ],
)
def test_a_reply_has_a_size_limit(server, flood):
    server.handler = lambda request: flood
    with pytest.raises(TransientError, match="larger than 16 MiB"):
        server.connect().write(ASK)


def test_a_packed_reply_is_read(server):
    good = server.handler
    server.handler = lambda request: Reply(
        gzip.compress(json.dumps(good(request)).encode()), 200, {"content-encoding": "gzip"}
    )
    assert server.connect().write(ASK).text in ("Judy", " four, five")


@pytest.mark.parametrize(
    "count",
    ["-5", "1" + "0" * 30, "9" * 5000, "1e999", "NaN", "[" * 500 + "]" * 500],
    ids=lambda one: one[:5],
)
def test_a_count_that_no_service_gives_is_a_garbled_reply(server, count):
    def spoil(text):
        for name in ("completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count"):
            text = text.replace(f'"{name}": ', f'"{name}": {count}, "was": ')
        return text

    spoiling_answers(server, spoil)
    with pytest.raises(TransientError, match="garbled"):
        server.connect().write(ASK)


def test_a_lone_surrogate_is_a_garbled_reply(server):
    spoiling_answers(server, lambda text: text.replace("Judy", r"\ud800").replace("four", r"\ud800"))
    with pytest.raises(TransientError, match="garbled"):
        server.connect().write(ASK)


@pytest.mark.parametrize("status", [200, 400, 429])
@pytest.mark.parametrize(
    ("body", "headers"),
    [
        pytest.param(DEEP, {}, id="deep"),
        pytest.param(b'{"error": ' + DEEP + b"}", {}, id="deep error"),
        pytest.param(rb'{"error": {"message": "\ud800"}}', {}, id="surrogate"),
        pytest.param(b'{"error": {"code": ' + b"9" * 5000 + b"}}", {}, id="huge code"),
        pytest.param(b"+2AA-", {"content-type": "text/plain; charset=utf-7"}, id="surrogate by charset"),
        pytest.param(b"abc", {"content-type": "text/plain; charset=hex"}, id="no text charset"),
        pytest.param(b"{}", {"retry-after": f"Mon, 1 Jan {'9' * 30} 00:00:00 GMT"}, id="huge date"),
    ],
)
def test_a_malformed_error_gives_a_short_message_that_can_be_saved(server, status, body, headers):
    server.handler = lambda request: Reply(body, status, headers)
    with pytest.raises(ServiceError) as caught:
        server.connect().write(ASK)
    assert 0 < len(str(caught.value).encode()) < 2500


@pytest.mark.parametrize("status", [200, 400, 429])
def test_a_deep_reply_never_fills_the_stack(server, monkeypatch, status):
    decode, overflowed = json.JSONDecoder.raw_decode, []

    def watched(*arguments, **options):
        try:
            return decode(*arguments, **options)
        except RecursionError:
            overflowed.append(True)
            raise

    monkeypatch.setattr(json.JSONDecoder, "raw_decode", watched)
    server.handler = lambda request: Reply(rb'{"note": "\\", "error": ' + DEEP + b"}", status)
    with pytest.raises(ServiceError, match="garbled" if status == 200 else f"HTTP {status}"):
        server.connect().write(ASK)
    assert not overflowed


def test_brackets_in_an_answer_are_not_nesting(server):
    answer = 'He said "' + "[{" * 500
    spoiling_answers(server, lambda text: re.sub('"Judy"|" four, five"', lambda _: json.dumps(answer), text))
    assert server.connect().write(ASK).text == answer
