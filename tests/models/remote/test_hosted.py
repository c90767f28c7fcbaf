"""What all three hosted clients do alike, each through its real SDK."""

import base64
import importlib
import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import loopback
import pytest
from loopback import HANG, MALFORMED, RESET, Loopback, Reply, in_turn

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt
from astray.models.remote.client import Connection, FatalError, RejectedError, TransientError

ASK = GenerateRequest(Prompt("Examples. ", "Question"), 20, ("END",))
SERVICES = {
    "openai": ("gpt-4o", "OPENAI_API_KEY", "OPENAI_BASE_URL", "openai", "length", "content_filter"),
    "anthropic": (
        "claude-haiku-4-5",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "anthropic",
        "max_tokens",
        "refusal",
    ),
    "gemini": (
        "gemini-2.0-flash",
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "google.genai",
        "MAX_TOKENS",
        "SAFETY",
    ),
}


@pytest.fixture(params=SERVICES)
def service(request, monkeypatch):
    name = request.param
    model, key, variable, sdk, length, refused = SERVICES[name]
    loopback.clear_services(monkeypatch)
    monkeypatch.setenv(key, "the-key")
    module = importlib.import_module(f"astray.models.remote.{name}")
    reply = getattr(loopback, f"{name}_reply")
    with Loopback(in_turn(reply("Hello"))) as server:
        monkeypatch.setenv(variable, server.url)
        yield SimpleNamespace(
            name=name,
            key=key,
            variable=variable,
            sdk=sdk,
            finishes={length: "length", refused: "refused"},
            server=server,
            reply=reply,
            error=getattr(loopback, f"{name}_error"),
            connect=lambda url=server.url, **more: module.connect(Connection(model, url, **more)),
        )


def test_connecting_calls_nobody_and_a_write_sends_the_key(service):
    client = service.connect()
    assert (client.identity(), service.server.requests) == ({}, [])
    written = client.write(ASK)
    assert (written.text, written.finish_reason, written.served) == ("Hello", "stop", "served")
    assert written.usage[:2] == (10, 5)
    assert any("the-key" in value for value in service.server.requests[0].headers.values())


def test_the_sdks_own_variable_sets_the_url(service, monkeypatch):
    monkeypatch.setenv(service.variable, f"{service.server.url}/proxy")
    client = service.connect(None)
    assert client.url == f"{service.server.url}/proxy"
    client.write(ASK)
    assert service.server.requests[0].path.startswith("/proxy/")


def test_a_password_in_the_url_is_basic_auth_and_is_not_logged(service, caplog):
    caplog.set_level(logging.DEBUG)
    service.connect(service.server.url.replace("//", "//me:sesame%40@")).write(ASK)
    headers = service.server.requests[0].headers
    assert headers["authorization"] == f"Basic {base64.b64encode(b'me:sesame@').decode()}"
    assert service.name == "openai" or "the-key" in headers.values()
    assert "127.0.0.1" in caplog.text
    assert "sesame" not in caplog.text


@pytest.mark.parametrize(
    "url", ["127.0.0.1:80", "ftp://127.0.0.1", "http://me:sesame@127.0.0.1:port", "http://"]
)
def test_a_bad_url_is_refused_without_quoting_it(service, url):
    with pytest.raises(UsageError, match="--base-url") as caught:
        service.connect(url)
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize("key", ["", "sesame\nsesame", "sesame…"])
def test_a_missing_or_mangled_key_names_its_variable(service, monkeypatch, key):
    monkeypatch.setenv(service.key, key)
    monkeypatch.delenv(service.variable)
    with pytest.raises(UsageError, match=service.key) as caught:
        service.connect(None)
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize("service", ["anthropic", "gemini"], indirect=True)
def test_a_missing_sdk_names_the_extra(service, monkeypatch):
    monkeypatch.setitem(sys.modules, service.sdk, None)
    with pytest.raises(UsageError, match=f'"{service.name}" extra'):
        service.connect()


def test_a_misspelled_effort_is_refused(service):
    with pytest.raises(UsageError, match="Did you mean 'high'"):
        service.connect(reasoning_effort="hihg")


@pytest.mark.parametrize(
    ("status", "meaning"),
    [
        *((status, TransientError) for status in (408, 429, 500, 529)),
        *((status, FatalError) for status in (401, 402, 403, 404)),
        (400, RejectedError),
    ],
)
def test_an_error_status_gets_one_attempt(service, status, meaning):
    service.server.handler = in_turn(service.error(status, "Two\nlines", headers={"Retry-After": "7"}))
    with pytest.raises(meaning, match=f"HTTP {status}: Two lines") as caught:
        service.connect().write(ASK)
    assert getattr(caught.value, "retry_after", 7) == 7
    assert len(service.server.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        RESET,
        MALFORMED,
        Reply(b""),
        Reply(b"\xff\xfe"),
        Reply(b"<html>Bad gateway</html>", 502, {"content-type": "text/html"}),
        Reply(b"not gzip", 200, {"content-encoding": "gzip"}),
        Reply(["overloaded"], 503),
        Reply({"error": "overloaded"}, 503),
        None,
        [],
        {},
        {"error": {"message": "Upstream failed"}},
        {"choices": [], "candidates": [], "content": []},
        {"choices": [7], "candidates": [7], "content": [7], "stop_reason": "end_turn"},
    ],
)
def test_a_fault_is_transient_and_the_next_call_works(service, fault):
    service.server.handler = in_turn(fault, service.reply("Hello"))
    client = service.connect()
    with pytest.raises(TransientError):
        client.write(ASK)
    assert client.write(ASK).text == "Hello"


def test_a_hang_times_out(service):
    service.server.handler = in_turn(HANG)
    with pytest.raises(TransientError, match=r"Timed out after 0\.05 s"):
        service.connect(timeout=0.05).write(ASK)


def test_null_content_is_an_answer_only_with_a_reason(service):
    client = service.connect()
    for finish, meaning in service.finishes.items():
        service.server.handler = in_turn(service.reply(None, finish))
        assert client.write(ASK)[:2] == ("", meaning)
    service.server.handler = in_turn(service.reply(None))
    with pytest.raises(TransientError, match="no content"):
        client.write(ASK)


@pytest.mark.parametrize("finish", [None, "abort"])
def test_half_an_answer_is_not_an_answer(service, finish):
    service.server.handler = in_turn(service.reply("Hel", finish))
    with pytest.raises(TransientError, match="broke off"):
        service.connect().write(ASK)


def test_all_threads_drop_a_refused_temperature_and_it_is_remembered(service):
    together = threading.Barrier(8)

    def handle(request):
        if "temperature" not in str(request.body):
            return service.reply("Hello")
        together.wait(30)
        return service.error(400, "`temperature` is not supported")

    service.server.handler = handle
    client = service.connect()
    with ThreadPoolExecutor(8) as threads:
        written = [*threads.map(client.write, [ASK] * 8), client.write(ASK)]
    assert not any("temperature" in one.sent for one in written)
    assert len(service.server.requests) == 17


def test_an_error_that_only_quotes_the_temperature_leaves_the_run_greedy(service):
    odd = service.error(400, "Bad prompt in {'temperature': 0}")
    service.server.handler = in_turn(odd, odd, service.reply("Hello"))
    client = service.connect()
    with pytest.raises(RejectedError):
        client.write(ASK)
    assert client.write(ASK).sent["temperature"] == 0


@pytest.mark.parametrize("effort", ["none", "low"])
def test_a_refused_effort_is_never_dropped(service, effort):
    service.server.handler = in_turn(service.error(400, "Thinking is not supported"), service.reply("Hello"))
    with pytest.raises(FatalError, match=f"--reasoning-effort {effort}"):
        service.connect(reasoning_effort=effort).write(ASK._replace(max_tokens=5000))


def test_reasoning_against_the_users_wish_stops_the_run(service):
    field = "reasoning" if service.name == "openai" else "thinking"
    service.server.handler = in_turn(service.reply("Hello", **{field: "Hmm"}))
    with pytest.raises(FatalError, match="--reasoning-effort none"):
        service.connect(reasoning_effort="none").write(ASK)
