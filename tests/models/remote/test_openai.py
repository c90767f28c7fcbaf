from dataclasses import replace

import pytest
from loopback import (
    RESET,
    Loopback,
    Reply,
    clear_services,
    in_turn,
    openai_echo,
    openai_error,
    openai_reply,
    responses_reply,
)

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote import openai
from astray.models.remote.chat import STREAMING
from astray.models.remote.client import Connection, FatalError, RejectedError, TransientError, Usage

ASK = GenerateRequest(Prompt("Examples. ", "Question"), 20, ("\n", ".\n", "\nProblem"))


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    with Loopback(in_turn(openai_reply("Hello"))) as server:
        yield server


def connect(server, model, effort=None):
    return openai.connect(Connection(model, server.url, effort))


def prefilled(prefill):
    return ASK._replace(prompt=ASK.prompt._replace(prefill=prefill))


@pytest.fixture
def official(server, monkeypatch):
    monkeypatch.setattr(openai, "PROVIDER", replace(openai.PROVIDER, default_url=server.url))
    return server


def test_a_compatible_server_needs_no_key_and_gets_a_plain_prefill(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    client = connect(server, "smol")
    sent = client.write(prefilled("So\n")).sent
    assert (client.prefill, client.reasons, client.refuses_overflow) == ("unknown", False, False)
    assert sent == {"max_tokens": 20, "temperature": 0, "stop": list(ASK.stop), **STREAMING}
    messages = [{"role": "user", "content": "Examples. Question"}, {"role": "assistant", "content": "So\n"}]
    assert server.requests[0].body == {"model": "smol", "messages": messages, **sent}


def test_openai_itself_neither_prefills_nor_scores(official):
    client = connect(official, "gpt-4o")
    assert (client.prefill, client.refuses_overflow) == ("never", True)
    with pytest.raises(RejectedError, match="continue"):
        client.write(prefilled("So"))
    with pytest.raises(RejectedError, match="log-probabilities"):
        client.score(ScoreRequest(ASK.prompt, (" a",)))
    assert official.requests == []


def test_a_reasoning_model_gets_its_effort_and_a_cache_breakpoint(official):
    reply = responses_reply("Hello", tokens=(100, 50), thought=45, summary=["First.", "Then."])
    reply["usage"]["input_tokens_details"]["cached_tokens"] = 80
    official.handler = in_turn(reply)
    written = connect(official, "gpt-6-luna", "max").write(ASK)
    cache = {"mode": "explicit"}
    assert written.sent == {
        "max_output_tokens": 20,
        "store": False,
        "stream": True,
        "reasoning": {"effort": "max", "summary": "auto"},
        "prompt_cache_options": cache,
    }
    assert (written.text, written.reasoning, written.summarised) == ("Hello", "First.\n\nThen.", True)
    assert written.usage == Usage(100, 50, cache_read=80, reasoning=45)
    assert official.requests[0].path == "/responses"
    assert official.requests[0].body["input"][0]["content"] == [
        {"type": "input_text", "text": "Examples. ", "prompt_cache_breakpoint": cache},
        {"type": "input_text", "text": "Question"},
    ]


def test_an_unverified_organisation_goes_on_without_summaries(official):
    refusal = openai_error(400, "Verify to get reasoning summaries", param="reasoning.summary")
    official.handler = in_turn(refusal, responses_reply("Hello"))
    client = connect(official, "o3", "low")
    assert [client.write(ASK).sent["reasoning"] for _ in range(2)] == [{"effort": "low"}] * 2
    assert len(official.requests) == 3


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (responses_reply(None, "max_output_tokens", thought=5), ("", "length")),
        (responses_reply("Hel", "content_filter"), ("Hel", "refused")),
        (responses_reply(None, refusal="No"), ("", "refused")),
    ],
)
def test_how_a_response_ends(official, reply, expected):
    official.handler = in_turn(reply)
    assert connect(official, "o3").write(ASK)[:2] == expected


@pytest.mark.parametrize(
    ("fields", "meaning"),
    [
        ({"status": "cancelled"}, TransientError),
        ({"output": []}, TransientError),
        ({"status": "failed", "error": {"code": "server_error", "message": "Oops"}}, TransientError),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "No"}}, RejectedError),
    ],
)
def test_a_failed_response_is_billed_and_is_no_answer(server, fields, meaning):
    server.handler = in_turn(responses_reply("Hel") | fields)
    with pytest.raises(meaning) as caught:
        connect(server, "o3").write(ASK)
    assert (caught.value.usage, len(server.requests)) == (Usage(10, 5), 1)


@pytest.mark.parametrize("lack", [openai_error(404), openai_error(400), openai_error(501)])
def test_a_proxy_without_responses_gets_chat_completions(server, lack):
    server.handler = in_turn(lack, openai_reply("Hello"))
    client = connect(server, "gpt-5", "low")
    assert [client.write(ASK).text for _ in range(2)] == ["Hello"] * 2
    assert [one.path for one in server.requests] == ["/responses", *["/chat/completions"] * 2]


@pytest.mark.parametrize("fault", [openai_error(500), RESET, openai_reply("Hello")])
@pytest.mark.parametrize(("faults", "route"), [(2, "/responses"), (3, "/chat/completions")])
def test_only_a_lasting_fault_changes_the_route(server, fault, faults, route):
    responses = in_turn(*[fault] * faults, responses_reply("Hello"))
    server.handler = lambda one: responses(one) if one.path == "/responses" else openai_reply("Hello")
    client = connect(server, "gpt-5", "low")
    assert [client.write(ASK).text for _ in range(5)] == ["Hello"] * 5
    assert [one.path for one in server.requests[-2:]] == [route] * 2


def test_a_proxy_with_responses_is_not_left_for_a_passing_fault(server):
    server.handler = in_turn(openai_error(429), responses_reply("Hello"), openai_error(500))
    client = connect(server, "gpt-5", "low")
    with pytest.raises(TransientError):
        client.write(ASK)
    client.write(ASK)
    with pytest.raises(TransientError):
        client.write(ASK)
    assert [one.path for one in server.requests] == ["/responses"] * 3


@pytest.mark.parametrize(
    ("model", "effort", "reasons"),
    [
        ("gpt-6.3-astra", None, True),
        ("openai/o3-mini", None, True),
        ("smol", "low", True),
        ("gpt-6-luna", "none", False),
        ("gpt-35-turbo", None, False),
        ("gpt-5-chat-latest", None, False),
    ],
)
def test_which_models_reason(server, model, effort, reasons):
    assert connect(server, model, effort).reasons is reasons


def test_settings_are_swapped_or_dropped_within_a_call(server):
    def handle(request):
        for name in request.body.keys() & {"max_tokens", "stop", "temperature"}:
            return openai_error(400, f"Unsupported parameter: '{name}'", param=name)
        return openai_reply("Hello")

    server.handler = handle
    client = connect(server, "new")
    assert client.write(ASK).sent == client.write(ASK).sent == {"max_completion_tokens": 20, **STREAMING}
    assert len(server.requests) == 5


def test_a_limit_that_is_too_large_is_not_swapped_for_one_that_may_be_ignored(server):
    server.handler = in_turn(openai_error(400, "max_tokens is too large"), openai_reply("Hello"))
    with pytest.raises(RejectedError):
        connect(server, "smol").write(ASK)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_alone_is_an_empty_reply(server, field):
    server.handler = in_turn(openai_reply(None, **{field: "Hmm"}))
    written = connect(server, "qwen").write(ASK)
    assert (written.text, written.reasoning) == ("", "Hmm")


def test_a_prefill_that_clashes_with_thinking_does_not_end_the_run(server):
    server.handler = in_turn(openai_error(400, "A prefill is incompatible with enable_thinking"))
    with pytest.raises(RejectedError):
        connect(server, "qwen", "low").write(prefilled("So"))


def test_a_refusal_is_marked(server):
    server.handler = in_turn(openai_reply(None, refusal="No"))
    assert connect(server, "smol").write(ASK)[:2] == ("", "refused")


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (openai_error(429, kind="insufficient_quota"), "quota is spent"),
        (openai_error(400, code="context_length_exceeded"), "window"),
        (openai_error(400, kind="exceed_context_size_error"), "window"),
        (openai_error(400, "'max_tokens' is too large. The maximum context length is 8"), "window"),
    ],
)
def test_fatal_errors_name_the_fix(server, error, fix):
    server.handler = in_turn(error)
    with pytest.raises(FatalError, match=fix):
        connect(server, "smol").write(ASK)


@pytest.mark.parametrize(("total", "expected"), [(15, Usage(10, 5)), (115, Usage(10, 105, reasoning=100))])
def test_tokens_that_show_only_in_the_total_are_reasoning(server, total, expected):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": total}
    server.handler = in_turn(openai_reply("Hello") | {"usage": usage})
    assert connect(server, "smol").write(ASK).usage == expected


@pytest.mark.parametrize("in_choice", [False, True])
@pytest.mark.parametrize(
    ("error", "meaning", "words"),
    [
        (
            {"code": 502, "message": "Provider error", "metadata": {"raw": "Busy"}},
            TransientError,
            "error: Busy",
        ),
        ({"code": "server_error", "message": "Disconnected"}, TransientError, "Disconnected"),
        ("Disconnected", TransientError, "Disconnected"),
        ({"code": 402, "message": "No credits"}, FatalError, "No credits.*quota"),
        ({"code": 400, "message": "Past the context length"}, FatalError, "window"),
        ({"code": 403, "message": "Your input was flagged"}, RejectedError, "flagged"),
    ],
)
def test_an_error_inside_a_200_keeps_its_message_and_meaning(server, in_choice, error, meaning, words):
    half = openai_reply("Hal")
    half["choices"][0]["error"] = error
    server.handler = in_turn(Reply(half) if in_choice else {"error": error})
    with pytest.raises(meaning, match=words) as caught:
        connect(server, "router").write(ASK)
    assert caught.value.usage == (Usage(10, 5) if in_choice else None)


def test_a_reply_that_only_mentions_an_error_is_a_reply(server):
    server.handler = in_turn(openai_reply("error") | {"error": None})
    assert connect(server, "router").write(ASK).text == "error"


def test_moderation_fails_one_request_and_does_not_blame_the_key(server):
    metadata = {"reasons": ["violence"], "flagged_input": "Question", "provider_name": "P", "model_slug": "m"}
    server.handler = in_turn(openai_error(403, "Not allowed", code=403, metadata=metadata))
    with pytest.raises(RejectedError, match=r"HTTP 403: Not allowed\.$"):
        connect(server, "router").write(ASK)


SCORE = ScoreRequest(Prompt("", "Q", "So"), (" a b", "me"))
OPENING = [("<s>", None), ("Q", -9.0), ("\n", -8.0)]
APART = [*OPENING, ("So", -1.0), (" a", -2.0), (" b", -4.0), ("!", -16.0)]


def score(server, reply):
    server.handler = in_turn(reply)
    return connect(server, "smol").score(SCORE)


def test_a_score_sums_only_the_candidates_tokens(server):
    reply = openai_echo(APART, [*OPENING, ("So", -1.0), ("me", -0.5), ("", -16.0)])
    reply["choices"].reverse()
    scored = score(server, reply)
    assert (scored.logprobs, scored.usage) == ([-6.0, -0.5], Usage(11, 2))
    assert server.requests[0].path == "/completions"
    assert server.requests[0].body == {"model": "smol", "prompt": ["Q\nSo a b", "Q\nSome"], **scored.sent}


def test_a_token_across_the_join_moves_the_start_for_every_candidate(server):
    assert score(server, openai_echo(APART, [*OPENING, ("Some", -3.0), ("!", -16.0)])).logprobs == [
        -7.0,
        -3.0,
    ]


def test_a_context_that_is_split_otherwise_moves_the_start_too(server):
    other = [*OPENING[:2], ("\nS", -8.5), ("o", -0.25), ("me", -0.5), ("!", -16.0)]
    assert score(server, openai_echo(APART, other)).logprobs == [-15.0, -9.25]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (openai_echo([("!", -1.0)], [("!", -1.0)]), "ignores `echo`"),
        ({"choices": [{"logprobs": None}] * 2}, "ignores `echo`"),
        ({"choices": [{"logprobs": {"content": [{"token": "!", "logprob": -1}]}}] * 2}, "ignores `echo`"),
        (openai_echo(APART, [("Q\n", None), ("Some", 0.0), ("!", -1.0)]), "ignores `echo`"),
        (openai_echo(APART, [("So", None), ("me", -1.0), ("!", -1.0)]), "whole prompt"),
        (openai_echo(APART, [*OPENING, ("Some", None), ("!", -1.0)]), "lacks a log-probability"),
        (openai_echo(APART, [*OPENING, ("Some", -1e308), ("!", -1.0)]), "lacks a log-probability"),
        (openai_echo(APART), "2 prompts with 1"),
        (openai_error(404), "no /completions"),
    ],
)
def test_anything_short_of_a_scored_echo_is_rejected(server, reply, reason):
    with pytest.raises(RejectedError, match=reason):
        score(server, reply)
