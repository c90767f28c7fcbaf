"""Against a loopback server that speaks Ollama's wire format. Also the HTTP layer of all three servers."""

from base64 import b64encode

import pytest
from loopback import HANG, MALFORMED, RESET, Loopback, Reply

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote import llamacpp, ollama, vllm
from astray.models.remote.client import Connection, FatalError, RejectedError, TransientError, Usage

ASK = GenerateRequest(Prompt("Examples. ", "Who?"), 8, ("\nContext:",))
every_server = pytest.mark.parametrize("module", [llamacpp, vllm, ollama], ids=["llamacpp", "vllm", "ollama"])


def chat(content, finish="stop", **message):
    return {
        "model": "m",
        "message": {"role": "assistant", "content": content, **message},
        "done": True,
        "done_reason": finish,
        "prompt_eval_count": 10,
        "eval_count": 3,
    }


@pytest.fixture
def replies():
    return {
        "/api/version": {"version": "0.33.0-rc2"},
        "/api/tags": {"models": [{"name": "m:1b", "digest": "aa"}, {"name": "m:latest", "digest": "bb"}]},
        "/api/show": {"capabilities": ["completion"]},
        "/api/chat": chat("Judy"),
    }


@pytest.fixture
def server(replies):
    with Loopback(lambda request: replies[request.path]) as server:
        yield server


def client(server, effort=None, model="m"):
    return ollama.connect(Connection(model, f"{server.url}/v1", effort))


def test_a_request_is_greedy_and_forbids_cutting(server):
    written = client(server).write(ASK._replace(prompt=Prompt("Examples. ", "Who?", "So")))
    assert (written.text, written.finish_reason, written.usage) == ("Judy", "stop", Usage(10, 3))
    turns = [{"role": "user", "content": "Examples. Who?"}, {"role": "assistant", "content": "So"}]
    assert server.requests[-1].body == {**written.sent, "model": "m", "messages": turns}
    assert {"stream": True, "truncate": False, "shift": False}.items() <= written.sent.items()
    assert {"temperature": 0, "repeat_penalty": 1, "num_predict": 8}.items() <= written.sent[
        "options"
    ].items()


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"error": "the input length exceeds the context length"}, 500),
        Reply(
            {"error": "the prompt is longer than the context length currently available to the model"}, 400
        ),
    ],
)
def test_overflow_stops_the_run(server, replies, reply):
    replies["/api/chat"] = reply
    with pytest.raises(FatalError, match="past the model's window"):
        client(server).write(ASK)


def test_a_server_too_old_to_refuse_a_long_prompt_is_refused(server, replies):
    replies["/api/version"] = {"version": "0.9.6"}
    with pytest.raises(FatalError, match=r"Ollama.*Update"):
        client(server).write(ASK)


@pytest.mark.parametrize("reply", [chat("", "length", thinking="Hm"), chat("<think>Hm", "length")])
def test_reasoning_stays_apart(server, replies, reply):
    replies["/api/chat"] = reply
    written = client(server).write(ASK)
    assert (written.text, written.reasoning, written.finish_reason) == ("", "Hm", "length")


@pytest.mark.parametrize("reply", [chat(None), chat("", "load")])
def test_an_unfinished_reply_is_transient(server, replies, reply):
    replies["/api/chat"] = reply
    with pytest.raises(TransientError):
        client(server).write(ASK)


def test_only_an_effort_that_the_model_lists_is_sent(server, replies):
    with pytest.raises(FatalError, match="Leave it out"):
        client(server, "high").write(ASK)
    replies["/api/show"] = {"thinking": {"values": [False, True, "high"], "default": True}}
    assert client(server, "high").write(ASK).sent["think"] == "high"
    assert client(server, "none").write(ASK).sent["think"] is False
    with pytest.raises(FatalError, match="choose from: none, on, high"):
        client(server, "low").write(ASK)


def test_a_reply_that_loops_is_cut_off(server, replies):
    replies["/api/chat"] = {"message": {"role": "assistant", "content": "aaaa"}, "done": False}
    assert client(server).write(ASK)[:2] == ("aaaa", "length")


def test_stop_strings_join_those_of_the_model(server, replies):
    replies["/api/show"] = {"parameters": 'stop    "<|end|>"\ntop_k 4'}
    assert client(server).write(ASK).sent["options"]["stop"] == ["<|end|>", "\nContext:"]


@pytest.mark.parametrize(("family", "effort", "think"), [("gptoss", "low", "low"), ("qwen3", "none", False)])
def test_an_older_server_takes_an_effort_by_its_capabilities(server, replies, family, effort, think):
    replies["/api/show"] = {"capabilities": ["thinking"], "details": {"family": family}}
    assert client(server, effort).write(ASK).sent["think"] == think


def test_identity_is_the_digest_of_the_tag(server):
    assert [client(server, model=name).identity() for name in ("m", "m:1b")] == [
        {"digest": "bb"},
        {"digest": "aa"},
    ]
    with pytest.raises(FatalError, match="ollama pull other"):
        client(server, model="other").identity()


def test_scores_are_refused(server):
    with pytest.raises(RejectedError, match="no log-probabilities"):
        client(server).score(ScoreRequest(ASK.prompt, (" Judy",)))


@every_server
@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (RESET, TransientError),
        (HANG, TransientError),
        (MALFORMED, TransientError),
        (Reply([]), TransientError),
        (Reply(b"\xff"), TransientError),
        (Reply(b"not gzip", headers={"content-encoding": "gzip"}), TransientError),
        (Reply({"error": "Loading model"}, 503), TransientError),
        (Reply({}, 400), RejectedError),
        (Reply({}, 401), FatalError),
        (Reply({}, 404), FatalError),
        (Reply({}, 308, {"location": "/elsewhere"}), FatalError),
    ],
)
def test_a_failure_has_its_class_after_one_attempt(module, reply, error):
    with Loopback(lambda request: reply) as server:
        with pytest.raises(error):
            module.connect(Connection("m", server.url, timeout=0.1 if reply is HANG else 60)).write(ASK)
        assert len(server.requests) <= 1


@every_server
def test_a_key_or_a_password_goes_only_in_the_header(module, monkeypatch):
    monkeypatch.setenv("MY_KEY", "key-1\n")
    with Loopback(lambda request: RESET) as server:
        for url in (server.url, server.url.replace("//", "//me:p%40ss@") + "/behind/v1/"):
            with pytest.raises(TransientError) as caught:
                module.connect(Connection("m", url, key_variable="MY_KEY")).identity()
            assert "me:" not in str(caught.value)
    first, second = server.requests
    assert first.headers["authorization"] == "Bearer key-1"
    assert second.headers["authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert second.path == f"/behind{first.path}"


@pytest.mark.parametrize(
    "url", ["localhost:8080", "ftp://me:secret@127.0.0.1", "http://me:sec/ret@127.0.0.1", "http://"]
)
def test_a_malformed_url_is_refused_and_not_shown(url):
    with pytest.raises(UsageError, match="--base-url") as caught:
        ollama.connect(Connection("m", url))
    assert "sec" not in str(caught.value)
