import pytest
from loopback import Loopback, clear_services, gemini_error, gemini_reply, in_turn

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote import gemini
from astray.models.remote.client import Connection, FatalError, RejectedError, TransientError, Usage

ASK = GenerateRequest(Prompt("Examples. ", "Question"), 20, ("\n", ".\n", "\nProblem"))


@pytest.fixture
def server(monkeypatch):
    clear_services(monkeypatch)
    monkeypatch.setenv("GEMINI_API_KEY", "the-key")
    with Loopback(in_turn(gemini_reply("Hello"))) as server:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        yield server


def connect(server, model, effort=None):
    return gemini.connect(Connection(model, server.url, effort))


def prefilled(prefill):
    return ASK._replace(prompt=ASK.prompt._replace(prefill=prefill))


OLD = "gemini-2.5-flash-lite"
NEW = "gemini-3.8-flash"


def test_an_older_model_is_greedy_and_may_continue_a_reply(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    client = connect(server, OLD)
    sent = client.write(prefilled("So\n")).sent
    assert client.prefill == "unknown"
    assert sent == {"max_output_tokens": 20, "temperature": 0, "stop_sequences": list(ASK.stop)}
    assert server.requests[0].path.endswith(f"/models/{OLD}:streamGenerateContent?alt=sse")
    assert server.requests[0].body == {
        "contents": [
            {"role": "user", "parts": [{"text": "Examples. Question"}]},
            {"role": "model", "parts": [{"text": "So\n"}]},
        ],
        "generationConfig": {"maxOutputTokens": 20, "temperature": 0, "stopSequences": list(ASK.stop)},
    }


@pytest.mark.parametrize("model", [NEW, "gemini-3.5-flash-lite", "gemini-flash-latest"])
def test_a_newer_model_has_no_temperature_prefill_or_score(server, model):
    client = connect(server, model)
    assert (client.prefill, client.reasons) == ("never", True)
    assert client.write(ASK).sent == {"max_output_tokens": 20, "thinking_config": {"include_thoughts": True}}
    with pytest.raises(RejectedError, match="continue"):
        client.write(prefilled("So"))
    with pytest.raises(RejectedError, match="log-probabilities"):
        client.score(ScoreRequest(ASK.prompt, (" a",)))


@pytest.mark.parametrize(
    ("model", "effort", "thinking"),
    [
        (NEW, "low", {"include_thoughts": True, "thinking_level": "LOW"}),
        (OLD, "low", {"include_thoughts": True, "thinking_budget": 1024}),
        (OLD, "none", {"thinking_budget": 0}),
    ],
)
def test_an_effort_is_a_level_or_a_budget(server, model, effort, thinking):
    assert connect(server, model, effort).write(ASK).sent["thinking_config"] == thinking
    went = server.requests[0].body["generationConfig"]["thinkingConfig"]
    assert set(went.values()) == set(thinking.values())


def test_an_effort_with_no_budget_is_refused(server):
    with pytest.raises(UsageError, match="--reasoning-effort"):
        connect(server, OLD, "xhigh")


def test_thoughts_are_kept_apart_and_counted_as_output(server):
    server.handler = in_turn(
        gemini_reply("Hello", thinking="Hmm", thoughtsTokenCount=40, cachedContentTokenCount=8)
    )
    written = connect(server, NEW).write(ASK)
    assert (written.text, written.reasoning) == ("Hello", "Hmm")
    assert written.usage == Usage(10, 45, cache_read=8, reasoning=40)


def test_a_model_that_cannot_think_is_not_asked_for_thoughts(server):
    server.handler = in_turn(
        gemini_error(400, "Thinking is not enabled for this model"), gemini_reply("Hello")
    )
    assert connect(server, NEW).write(ASK).sent == {"max_output_tokens": 20}


def test_a_stop_string_at_the_very_start_is_not_taken_for_a_fault(server):
    server.handler = lambda request: gemini_reply(None if "stopSequences" in str(request.body) else "\nHello")
    assert connect(server, OLD).write(ASK).text == "\nHello"


def test_a_blocked_prompt_is_a_refusal(server):
    server.handler = in_turn({"promptFeedback": {"blockReason": "OTHER"}})
    assert connect(server, NEW).write(ASK)[:2] == ("", "refused")


def exhausted(quota, value):
    violations = [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel", "quotaValue": value}]
    details = {"QuotaFailure": {"violations": violations}, "RetryInfo": {"retryDelay": "7.5s"}}
    return gemini_error(429, "You exceeded your current quota", "RESOURCE_EXHAUSTED", **details)


def test_a_rate_limit_says_how_long_to_wait(server):
    server.handler = in_turn(exhausted("PerMinute", "10"))
    with pytest.raises(TransientError) as caught:
        connect(server, NEW).write(ASK)
    assert caught.value.retry_after == 7.5


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (exhausted("PerDay", "250"), "quota is spent"),
        (exhausted("PerMinute", "0"), "quota is spent"),
        (gemini_error(400, ErrorInfo={"reason": "API_KEY_INVALID"}), "GEMINI_API_KEY"),
        (gemini_error(400, "User location is not supported", "FAILED_PRECONDITION"), "region"),
        (
            gemini_error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
            "window",
        ),
    ],
)
def test_fatal_errors_name_the_fix(server, error, fix):
    server.handler = in_turn(error)
    with pytest.raises(FatalError, match=fix):
        connect(server, NEW).write(ASK)
