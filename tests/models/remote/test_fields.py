"""The service tier, the user's own fields, and what services add to a reply."""

import json

import pytest
from anthropic.types import Message, RawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from loopback import (
    Loopback,
    Reply,
    Slow,
    anthropic_reply,
    clear_services,
    gemini_reply,
    in_turn,
    openai_error,
    openai_reply,
    responses_reply,
)
from ollama import ChatResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from streams import anthropic_events, chat_events, gemini_events, ollama_events, responses_events
from thinking_service import WIRES, thinking_service

import astray
from astray.models.base import GenerateRequest, Prompt
from astray.models.remote import anthropic, gemini, openai
from astray.models.remote.client import Connection, FatalError, TransientError

pytestmark = pytest.mark.usefixtures("no_pages")

ASK = GenerateRequest(Prompt("", "Who?"), 20)
SMALL = {"n": 1, "conditions": "base", "shots": "none", "progress": False}
OLLAMA = {"message": {"role": "assistant", "content": "Judy"}, "done": True, "done_reason": "stop"}


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    with Loopback() as server:
        yield server


@pytest.mark.parametrize(
    ("body", "whole", "events_of", "event"),
    [
        (openai_reply("Judy"), ChatCompletion, chat_events, ChatCompletionChunk),
        (responses_reply("Judy", summary=["Hm"]), Response, responses_events, ResponseStreamEvent),
        (anthropic_reply("Judy", thinking="Hm"), Message, anthropic_events, RawMessageStreamEvent),
        (
            gemini_reply("Judy", thinking="Hm"),
            GenerateContentResponse,
            gemini_events,
            GenerateContentResponse,
        ),
        (OLLAMA, ChatResponse, ollama_events, ChatResponse),
    ],
)
def test_the_mocks_are_of_the_sdks_own_types(body, whole, events_of, event):
    assert isinstance(whole.model_validate(body), whole)
    assert len(TypeAdapter(list[event]).validate_python(events_of(body))) > 1


@pytest.mark.parametrize("wire", WIRES)
def test_extra_fields_reach_every_service_and_are_recorded(wire, tmp_path):
    with thinking_service(wire) as server:
        astray.run("stepwise", out=tmp_path, extra_body='{"own": {"a": 1}}', **SMALL, **server.options)
        assert server.requests[-1].body["own"] == {"a": 1}
        assert json.loads((tmp_path / "run.json").read_text())["options"]["extra_body"] == '{"own": {"a": 1}}'
        with pytest.raises(astray.UsageError, match="extra_body is"):
            astray.run("stepwise", out=tmp_path, extra_body={"own": 2}, **SMALL, **server.options)


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("top_k=1", "JSON object"),
        ("[1]", "JSON object"),
        ('{"a": NaN}', "JSON object"),
        ('{"n": 8}', "Use --repeats"),
        ('{"generationConfig": {"maxOutputTokens": 99999}}', "Use --max-tokens"),
        ('{"reasoning": {"effort": "high"}}', "Use --reasoning-effort"),
        ('{"options": null}', "Leave it out"),
        ('{"accessToken": "sk-secret"}', "environment variable"),
        ('{"headers": {"x-api-key": "sk-secret"}}', "environment variable"),
    ],
)
def test_a_field_that_the_cap_relies_on_or_a_key_is_refused(body, fix):
    with pytest.raises(astray.UsageError, match=fix) as raised:
        astray.measure("openai:m", extra_body=body, dry_run=True)
    assert "sk-secret" not in str(raised.value)


@pytest.mark.parametrize(("named", "rate"), [("flex", 0.5), ("default", 1)])
def test_the_tier_that_the_reply_names_is_priced(server, tmp_path, named, rate):
    server.handler = in_turn(
        openai_reply("Judy", tokens=(1000, 5)) | {"service_tier": named, "provider": "Acme"}
    )
    (study := tmp_path / "study.toml").write_text(
        f'experiments = ["stepwise"]\n[[models]]\nmodel = "openai:m"\nbase_url = "{server.url}"\nprice = [1, 0]\n'
        'protocol = "ask"\nservice_tier = "flex"\nextra_body = { provider = { only = ["acme"] } }\n'
    )
    report = astray.run(study, out=tmp_path / "run", **SMALL)
    assert all(request.body["service_tier"] == "flex" for request in server.requests)
    assert report.usage["dollars"] == pytest.approx(len(server.requests) * 0.001 * rate)
    methods = (report.export(tmp_path / "paper") / "methods.txt").read_text()
    assert all(words in methods for words in ("service tier flex", "provided by Acme", '"acme"'))


def test_flex_halves_the_forecast_and_is_never_dropped(server):
    usual, flex = (astray.measure("openai:gpt-5.4", service_tier=one, dry_run=True) for one in (None, "flex"))
    assert flex.dollars == pytest.approx(usual.dollars / 2)
    with pytest.raises(astray.UsageError, match="openai: and gemini:"):
        astray.measure("anthropic:claude-opus-5", service_tier="flex", dry_run=True)
    server.handler = in_turn(openai_error(400, "Invalid service_tier", param="service_tier"))
    with pytest.raises(FatalError, match="no --service-tier flex"):
        openai.connect(Connection("m", server.url, service_tier="flex")).write(ASK)


def test_extra_fields_change_nothing_that_astray_sends(server):
    client = anthropic.connect(
        Connection("m", server.url, "none", extra_body={"thinking": {"type": "adaptive"}})
    )
    with pytest.raises(FatalError, match="may not change type"):
        client.write(ASK)


def test_a_stream_that_just_ends_is_not_charged_by_its_first_counts(server):
    server.handler = in_turn(Slow(anthropic_reply("Judy"), events=3))
    with pytest.raises(TransientError) as raised:
        anthropic.connect(Connection("m", server.url)).write(ASK)
    assert raised.value.usage is None


def test_the_cap_allows_for_a_dearer_tier(server, tmp_path):
    def handler(request):
        billed.append(2 * request.body["max_tokens"] / 1e4)
        return openai_reply("Judy " * 200, tokens=(1, request.body["max_tokens"])) | {
            "service_tier": "priority"
        }

    server.handler, billed = handler, []
    options = {"base_url": server.url, "protocol": "ask", "price": "0,100", "service_tier": "priority"}
    with pytest.raises(astray.AstrayError, match="--max-cost"):
        astray.run("stepwise", model="openai:m", max_cost=0.045, out=tmp_path, **options, **SMALL)
    assert 0 < sum(billed) <= 0.045


def test_content_as_a_list_is_read(server):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
        {"type": "text", "text": "Judy"},
    ]
    for reply in (openai_reply(parts), Reply(openai_reply(parts))):
        server.handler = in_turn(reply)
        written = openai.connect(Connection("magistral", server.url)).write(ASK)
        assert (written.text, written.reasoning) == ("Judy", "Hm")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (openai_error(402, "in_flight_budget_exhausted"), "402"),
        (openai_error(500, "Context size has been exceeded."), "--concurrency"),
    ],
)
def test_a_limit_on_the_requests_in_flight_passes(server, reply, words):
    server.handler = in_turn(reply)
    with pytest.raises(TransientError, match=words):
        openai.connect(Connection("m", server.url)).write(ASK)


def test_deepseek_has_its_own_switch_and_no_temperature_while_it_thinks(server):
    server.handler = in_turn(openai_reply("Judy"), openai_reply("Judy", reasoning_content="Hm"))
    off, on = (
        openai.connect(Connection("deepseek-chat", server.url, one)).write(ASK).sent
        for one in ("none", "high")
    )
    assert (off["thinking"], off["temperature"], "temperature" in on) == ({"type": "disabled"}, 0, False)
    with pytest.raises(astray.UsageError, match="Give high"):
        openai.connect(Connection("deepseek-chat", server.url, "medium"))


def test_an_api_version_goes_with_each_request(server):
    server.handler = in_turn(openai_reply("Judy"))
    openai.connect(Connection("m", f"{server.url}/openai/deployments/d?api-version=2026-01-01")).write(ASK)
    assert server.requests[0].path == "/openai/deployments/d/chat/completions?api-version=2026-01-01"


def test_a_refusal_keeps_its_details_and_a_continuation_is_a_cut(server):
    server.handler = in_turn(
        anthropic_reply("", "refusal") | {"stop_details": {"type": "refusal", "category": "bio"}}
    )
    assert "bio" in anthropic.connect(Connection("m", f"{server.url}/v1")).write(ASK).refusal
    assert server.requests[0].path == "/v1/messages"
    server.handler = in_turn(gemini_reply("Ju", "CONTINUATION"))
    assert gemini.connect(Connection("m", server.url)).write(ASK).finish_reason == "length"


def test_a_window_without_room_to_think_asks_for_max_tokens(server, tmp_path):
    def handler(request):
        is_too_long = request.body["max_tokens"] > 8000
        return openai_error(400, "maximum context length is 8192") if is_too_long else openai_reply("Judy")

    server.handler = handler
    with pytest.raises(astray.AstrayError, match="lower --max-tokens"):
        astray.run(
            "stepwise", model="openai:m", base_url=server.url, reasoning_effort="low", out=tmp_path, **SMALL
        )
