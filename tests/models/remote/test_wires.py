"""One simulated thinker, through each provider's wire format."""

import json
from importlib import import_module

import pytest
from loopback import openai_error
from thinking_service import WIRES, thinking_service

import astray
from astray.models.base import GenerateRequest, Prompt, Sampling
from astray.models.remote.client import Connection, FatalError

pytestmark = pytest.mark.usefixtures("no_pages")


def replies(server, folder, **options):
    small = {"n": 1, "conditions": "base", "shots": "none", "concurrency": 1, "progress": False}
    astray.run("stepwise", out=folder, **small | server.options | options)
    lines = (folder / "results.jsonl").read_text().splitlines()
    return [reply for line in lines for reply in json.loads(line)["replies"]]


@pytest.mark.parametrize("wire", WIRES)
def test_thinking_is_kept_and_counted(wire, tmp_path):
    with thinking_service(wire, "horizon=9,think=1") as server:
        saved = replies(server, tmp_path)
    assert [bool(reply.get("reasoning")) for reply in saved] == [wire != "openai-chat"] * 3
    assert all(reply["text"] and "think>" not in reply["text"] for reply in saved)
    summarised = wire in ("openai-responses", "anthropic", "gemini")
    assert [reply.get("summarised", False) for reply in saved] == [summarised] * 3
    billed = [thinking for _, _, thinking in server.handler.billed[-3:]]
    assert min(billed) > 10
    counted = wire.startswith("openai") or wire == "gemini"
    assert [reply["thinking_tokens"] for reply in saved] == pytest.approx(billed, abs=0 if counted else 5)


@pytest.mark.parametrize(
    ("wire", "usage", "tokens"),
    [
        *((wire, True, 0) for wire in WIRES if wire != "openai-responses"),
        *((wire, False, None) for wire in ("openai-chat", "anthropic", "gemini", "ollama")),
    ],
)
def test_no_thinking_is_proved_only_by_counts(wire, usage, tokens, tmp_path):
    with thinking_service(wire, "horizon=9,think=1", usage=usage) as server:
        saved = replies(server, tmp_path, reasoning_effort="none")
    assert [(reply.get("reasoning"), reply.get("thinking_tokens")) for reply in saved] == [(None, tokens)] * 3


SAMPLED = GenerateRequest(Prompt("", "A check."), 99, sampling=Sampling(0.7, 42))
OLDER = {"anthropic": "claude-haiku-4-5", "gemini": "gemini-2.5-flash"}


def connect(server, model=None, **more):
    kind, _, name = server.options["model"].partition(":")
    return import_module(f"astray.models.remote.{kind}").connect(
        Connection(model or name, server.url, **more)
    )


@pytest.mark.parametrize("wire", WIRES)
def test_the_temperature_is_sent_with_a_seed_where_there_is_one(wire):
    with thinking_service(wire) as server:
        client = connect(server, OLDER.get(wire))
        for send in (client.write, client.force) if wire in ("llamacpp", "vllm") else (client.write,):
            send(SAMPLED)
            body = [one.body for one in server.requests if "tokenize" not in one.path][-1]
            sent = body.get("generationConfig") or body.get("options") or body
            seed = None if wire in ("anthropic", "openai-responses") else 42
            assert (sent["temperature"], sent.get("seed")) == (0.7, seed)
            if wire in ("llamacpp", "vllm", "ollama"):
                assert (sent["top_k"] <= 0, sent["top_p"], sent["min_p"]) == (True, 1, 0)


@pytest.mark.parametrize("wire", ["openai-responses", "compatible", "anthropic", "gemini"])
def test_a_temperature_is_never_dropped(wire):
    with thinking_service(wire) as server:
        thinker, refusal = server.handler, openai_error(400, "Unsupported parameter: 'temperature'")
        server.handler = lambda request: refusal if "temperature" in str(request.body) else thinker(request)
        client = connect(server, OLDER.get(wire))
        assert "temperature" not in client.write(SAMPLED._replace(sampling=None)).sent
        with pytest.raises(FatalError, match="--temperature: leave it out"):
            client.write(SAMPLED)


@pytest.mark.parametrize("wire", OLDER)
def test_a_model_without_a_temperature_samples_only_at_one(wire):
    with thinking_service(wire) as server:
        with pytest.raises(FatalError, match="try --temperature 1"):
            connect(server).write(SAMPLED)
        assert not server.requests
        assert connect(server).write(SAMPLED._replace(sampling=Sampling(1, 42))).text == "One, two"


@pytest.mark.parametrize(
    ("wire", "model"), [("anthropic", "claude-opus-4-8"), ("gemini", "gemini-2.0-flash")]
)
def test_a_model_that_thinks_unexpectedly_is_asked_for_its_summaries(wire, model, tmp_path):
    with thinking_service(wire, "horizon=9,think=1") as server:
        saved = replies(server, tmp_path, model=f"{wire}:{model}")
    assert all(reply["reasoning"] and reply["summarised"] for reply in saved)


@pytest.mark.parametrize("wire", WIRES)
def test_a_chosen_variable_is_the_only_source_of_the_key(wire, monkeypatch, tmp_path):
    with thinking_service(wire) as server, monkeypatch.context() as patch:
        for name in ("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "LLAMA", "VLLM", "OLLAMA"):
            patch.setenv(f"{name}_API_KEY", "usual-secret")
        patch.setenv("ANTHROPIC_AUTH_TOKEN", "usual-secret")
        with pytest.raises(astray.UsageError, match="MINE is not set"):
            connect(server, key_variable="MINE")
        with pytest.raises(astray.UsageError, match="--key-variable") as caught:
            connect(server, key_variable="gsk_pasted123")
        assert "pasted" not in str(caught.value)
        patch.setenv("MINE", "chosen-secret")
        server.handler = lambda request: openai_error(401, "Wrong key: chosen-secret")
        with pytest.raises(astray.AstrayError, match=r"\[hidden\].*MINE"):
            replies(server, tmp_path, key_variable="MINE")
    headers = str([request.headers for request in server.requests])
    assert ("chosen-secret" in headers, "usual-secret" in headers) == (True, False)
