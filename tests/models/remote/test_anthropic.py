import pytest
from loopback import Loopback, anthropic_error, anthropic_reply, clear_services, in_turn

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote import anthropic
from astray.models.remote.client import Connection, FatalError, RejectedError, Usage

ASK = GenerateRequest(Prompt("Examples. ", "Question"), 20, ("\n", ".\n", "\nProblem"))


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    with Loopback(in_turn(anthropic_reply("Hello"))) as server:
        yield server


def connect(server, model, effort=None):
    return anthropic.connect(Connection(model, server.url, effort))


def prefilled(prefill):
    return ASK._replace(prompt=ASK.prompt._replace(prefill=prefill))


HAIKU = "claude-haiku-4-5-20251001"
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


def test_an_older_model_is_greedy_under_the_older_api_version(server):
    server.handler = in_turn(
        anthropic_reply("Hello", cache_read_input_tokens=70, cache_creation_input_tokens=20)
    )
    written = connect(server, HAIKU).write(ASK)
    request = server.requests[0]
    settings = {"max_tokens": 20, "temperature": 0, "stop_sequences": [".\n", "\nProblem"]}
    parts = [
        {"type": "text", "text": "Examples. ", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "Question"},
    ]
    settings["stream"] = True
    assert request.body == {"model": HAIKU, "messages": [{"role": "user", "content": parts}], **settings}
    assert written.sent == {**settings, "anthropic-version": request.headers["anthropic-version"]}
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert written.usage == Usage(100, 5, cache_read=70, cache_write=20)


@pytest.mark.parametrize(
    ("model", "effort", "prefill", "settings"),
    [
        ("claude-opus-5-6", None, "never", {"thinking": ADAPTIVE}),
        ("claude-next", None, "never", {"thinking": ADAPTIVE}),
        ("claude-opus-4-6", "max", "never", {"thinking": ADAPTIVE, "output_config": {"effort": "max"}}),
        ("claude-opus-4-20250514", "low", "never", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("claude-opus-4-8", None, "exact", {}),
        ("claude-haiku-5-5", "none", "exact", {"thinking": {"type": "disabled"}}),
    ],
)
def test_thinking_settings(server, model, effort, prefill, settings):
    client = connect(server, model, effort)
    assert client.write(GenerateRequest(ASK.prompt, 5000)).sent == {
        "max_tokens": 5000,
        "stream": True,
        **settings,
    }
    assert client.prefill == prefill
    assert server.requests[0].headers["anthropic-version"] != "2023-06-01"


def test_thinking_is_kept_apart(server):
    server.handler = in_turn(
        anthropic_reply("Hello", thinking="Hmm", output_tokens_details={"thinking_tokens": 3})
    )
    written = connect(server, "claude-opus-5-6").write(ASK)
    assert (written.text, written.reasoning, written.usage.reasoning) == ("Hello", "Hmm", 3)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "redacted_thinking", "data": "c2ln"},
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
    ],
)
def test_withheld_thinking_is_thinking(server, block):
    reply = anthropic_reply("Hello")
    reply["content"].insert(0, block)
    server.handler = in_turn(reply)
    with pytest.raises(FatalError, match="though told not to"):
        connect(server, HAIKU, "none").write(ASK)


def test_thinking_is_turned_off_in_the_way_that_the_model_asks(server):
    hint = anthropic_error(400, 'To turn thinking off, send "thinking": {"type": "between_tools"}')
    server.handler = in_turn(hint, anthropic_reply("Hello"))
    assert connect(server, "claude-sonnet-5-5", "none").write(ASK).sent["thinking"] == {
        "type": "between_tools"
    }


def test_what_the_model_cannot_do_is_refused_without_a_call(server):
    with pytest.raises(UsageError, match="--reasoning-effort"):
        connect(server, HAIKU, "max")
    with pytest.raises(FatalError, match="--reasoning-effort low is 1024"):
        connect(server, HAIKU, "low").write(ASK)
    with pytest.raises(RejectedError, match="thinks"):
        connect(server, HAIKU, "low").write(prefilled("So"))
    with pytest.raises(RejectedError, match="log-probabilities"):
        connect(server, HAIKU).score(ScoreRequest(ASK.prompt, (" a",)))
    assert server.requests == []


@pytest.mark.parametrize(
    ("wrote", "text"), [("\nTwo", "Two"), ("\n\nTwo", "\nTwo"), (" \nTwo", "Two"), ("", "")]
)
def test_the_model_writes_the_prefills_last_newline(server, wrote, text):
    server.handler = in_turn(anthropic_reply(wrote))
    assert connect(server, HAIKU).write(prefilled("One.\n")).text == text
    body = server.requests[0].body
    assert body["messages"][-1] == {"role": "assistant", "content": "One."}
    assert (body["max_tokens"], body["stop_sequences"]) == (21, [".\n"])


def test_going_on_with_the_same_line_does_not_continue_the_prefill(server):
    server.handler = in_turn(anthropic_reply(" And more.\nTwo"))
    client = connect(server, HAIKU)
    assert client.write(prefilled("One.")).text == " And more.\nTwo"
    assert client.write(prefilled("One.\n")).finish_reason == "restarted"


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (anthropic_error(429, details={"error_code": "enforced_spend_limit_reached"}), "quota is spent"),
        (anthropic_error(400, "You have reached your specified API usage limits."), "quota is spent"),
        (anthropic_error(400, "Your credit balance is too low"), "quota is spent"),
        (anthropic_error(400, "prompt is too long: 300000 tokens > 200000 maximum"), "window"),
    ],
)
def test_fatal_errors_name_the_fix(server, error, fix):
    server.handler = in_turn(error)
    with pytest.raises(FatalError, match=fix):
        connect(server, HAIKU).write(ASK)
