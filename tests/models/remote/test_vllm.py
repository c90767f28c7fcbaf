"""Against a loopback server that speaks vLLM's wire format, with a toy tokenizer."""

import pytest
from loopback import Loopback, Reply, openai_error, openai_reply
from simulated_servers import Vllm

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import Connection, FatalError, RejectedError, TransientError
from astray.models.remote.vllm import connect

ASK = GenerateRequest(Prompt("Examples. ", "Who?"), 8, ("\nContext:",))
SCORE = ScoreRequest(Prompt("", "Who?", "So"), (" Judy has", " Al has", " Judy has", " Judy's mother has"))


@pytest.fixture
def vllm():
    return Vllm()


@pytest.fixture
def server(vllm):
    with Loopback(vllm) as server:
        yield server


def client(server, effort=None):
    return connect(Connection("m", f"{server.url}/v1", effort))


def test_a_score_sums_the_candidates_tokens_in_any_order_of_replies(server, vllm):
    vllm.spoil = list.reverse
    assert client(server).score(SCORE).logprobs == [-len(each) for each in SCORE.candidates]
    assert vllm.prompts[0] == "<s><user>Who?<assistant>So Judy has"
    assert len(vllm.prompts) == 3


@pytest.mark.parametrize(
    ("prefill", "candidates", "expected"),
    [
        ("So Ju", ("dy", " has"), [-5, -7]),
        ("So ", ("Judy",), [-5]),
        ("So.\n", ("Judy",), [-4]),
        ("", ("Al",), [-2]),
    ],
)
def test_every_score_starts_at_the_same_token(server, prefill, candidates, expected):
    assert client(server).score(ScoreRequest(Prompt("", "Who?", prefill), candidates)).logprobs == expected


def last_logprob(value):
    return lambda choices: choices[1]["logprobs"]["token_logprobs"].__setitem__(-1, value)


@pytest.mark.parametrize(
    ("spoil", "error", "reason"),
    [
        (lambda choices: choices[0].pop("logprobs"), RejectedError, "ignores `echo`"),
        (
            lambda choices: choices[0]["logprobs"].update(tokens=["token_id:1"]),
            RejectedError,
            "ignores `echo`",
        ),
        (
            lambda choices: choices[0]["logprobs"].update(token_logprobs=[]),
            RejectedError,
            "no log-probabilities",
        ),
        (last_logprob(None), RejectedError, "no true"),
        (last_logprob(-9999.0), RejectedError, "no true"),
        (last_logprob(12.5), RejectedError, "no true"),
        (list.pop, TransientError, "do not match"),
    ],
)
def test_a_spoiled_echo_gives_no_score(server, vllm, spoil, error, reason):
    vllm.spoil = spoil
    with pytest.raises(error, match=reason):
        client(server).score(SCORE)


def test_an_empty_candidate_is_not_scored_as_zero(server):
    with pytest.raises(RejectedError, match="no tokens"):
        client(server).score(SCORE._replace(candidates=(" Judy", "")))


@pytest.mark.parametrize(
    ("template", "expected"), [(True, "<s><user>Who?<assistant>One.\n"), (False, "<s>Who?\nOne.\n")]
)
def test_a_prefill_keeps_its_newline(server, vllm, template, expected):
    vllm.template = template
    written = client(server).write(GenerateRequest(Prompt("", "Who?", "One.\n"), 8, (".\n",)))
    assert vllm.prompts == [expected]
    assert (written.text, written.sent["stop"], written.sent["temperature"]) == (" Judy", [".\n"], 0)


def test_a_token_may_join_the_generation_prompt_to_the_reply(server, vllm):
    vllm.opening = "AI"
    client(server).write(GenerateRequest(Prompt("", "Who?", "One"), 8))
    assert server.requests[-1].body["prompt"] == vllm.encode("<s><user>Who?<assistant>AIOne")


def test_gpt_oss_gets_its_effort_outside_the_variables(server, vllm):
    vllm.renderer = "harmony"
    assert client(server, "high").write(ASK).sent["reasoning_effort"] == "high"
    assert vllm.prompts == ["<s>high<user>Examples. Who?<assistant>"]
    with pytest.raises(FatalError, match="reasoning effort"):
        client(server, "none").write(ASK)


@pytest.mark.parametrize("refusing", [("/v1/chat/completions",), ("/v1/chat/completions", "/tokenize")])
@pytest.mark.parametrize("effort", [None, "high"])
def test_a_mistral_tokenizer_gets_no_variables(server, vllm, refusing, effort):
    vllm.renderer, vllm.refuses_variables = "mistral", refusing
    mistral = client(server, effort)
    first, second = mistral.write(ASK), mistral.write(ASK)
    assert (first.text, first.sent.get("reasoning_effort")) == ("Judy", effort)
    assert "chat_template_kwargs" not in first.sent
    assert first == second
    assert sum("chat/" in request.path for request in server.requests) == 3


def test_a_mistral_tokenizer_keeps_its_control_tokens_in_a_forced_prompt(server, vllm):
    vllm.renderer, vllm.refuses_variables = "mistral", ("/tokenize",)
    assert client(server).score(SCORE).logprobs == [-len(each) for each in SCORE.candidates]
    assert server.requests[-1].body["prompt"][0] == vllm.encode("<s><user>Who?<assistant>So Judy has")


@pytest.mark.parametrize(
    ("opening", "reply", "expected"),
    [
        ("", openai_reply("Judy", reasoning="Hm"), ("Judy", "Hm")),
        ("", openai_reply(None, reasoning_content="Hm"), ("", "Hm")),
        ("", openai_reply(None, "length"), ("", "")),
        ("", openai_reply("<think>\nHm\n</think>\n\nJudy"), ("Judy", "Hm")),
        ("<think>\n", openai_reply("Hm</think>Judy"), ("Judy", "Hm")),
        ("<think>\n", openai_reply("Hm", "length"), ("", "Hm")),
        ("<think>\n", openai_reply("Judy"), ("Judy", "")),
    ],
)
def test_reasoning_stays_apart(server, vllm, opening, reply, expected):
    vllm.opening, vllm.chat = opening, reply
    written = client(server).write(ASK)
    assert (written.text, written.reasoning) == expected


@pytest.mark.parametrize(
    "reply", [openai_reply(None), openai_reply("Ju", "abort"), {"choices": []}, Reply(b"{")]
)
def test_a_broken_reply_is_transient(server, vllm, reply):
    vllm.chat = reply
    with pytest.raises(TransientError):
        client(server).write(ASK)


def test_an_effort_is_passed_on_or_refused(server, vllm):
    with pytest.raises(FatalError, match="reasoning effort"):
        client(server, "high").write(ASK)
    vllm.takes_effort = True
    written = client(server, "high").write(ASK)
    assert written.sent["reasoning_effort"] == "high"
    assert written.sent.items() <= server.requests[-1].body.items()


def test_the_window_limits_a_reply_and_refuses_a_prompt(server, vllm):
    assert client(server).write(ASK._replace(max_tokens=16_000)).sent["max_tokens"] == 92
    vllm.chat = openai_error(400, "This model's maximum context length is 100 tokens. However, you requested")
    with pytest.raises(FatalError, match="past the model's window"):
        client(server).write(ASK)
    vllm.window = 7
    with pytest.raises(FatalError, match="past the model's window"):
        client(server).score(SCORE)


def test_identity_names_the_weights_behind_the_alias(server, vllm):
    assert client(server).identity() == {"weights": "org/weights"}
    vllm.models = [{"id": "base", "root": "org/other"}, {"id": "m", "root": "adapters/a", "parent": "base"}]
    assert client(server).identity() == {"weights": "adapters/a", "base": "org/other"}
    vllm.models.pop()
    with pytest.raises(FatalError, match="It serves: base"):
        client(server).identity()
