"""Whole runs on models that think: all distances are alike, and thinking gets room."""

import json
from collections import Counter

import pytest
from loopback import Loopback, clear_services, openai_error, openai_reply
from simulated_servers import LlamaServer, Ollama, Vllm
from simulated_service import Service, is_trial, trials

import astray
from astray.models.base import GenerateRequest, Prompt
from astray.models.remote import llamacpp, vllm
from astray.models.remote.client import Connection
from astray.reporting import report as reports

ROOMY = 512 + 16_384
EMPTY = "<think>\n\n</think>\n\n"
LIMIT_REACHED = openai_error(
    400, "Could not finish the message because max_tokens or model output limit was reached."
)


@pytest.fixture
def server(monkeypatch, tmp_path):
    clear_services(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reports, "write_page", lambda sections, folder: folder / "report.html")
    with Loopback() as server:
        yield server


def run(server, handler, model="openai:m", out="run", **options):
    """The protocol that was used, and the saved replies."""
    server.handler = handler
    usual = {"n": 2, "conditions": "base", "shots": "none", "concurrency": 1, "progress": False}
    report = astray.run("stepwise", model=model, base_url=server.url, out=out, **usual | options)
    lines = (report.html.parent / "results.jsonl").read_text().splitlines()
    return report.cells[0]["protocol"], [reply for line in lines for reply in json.loads(line)["replies"]]


def thoughts(replies):
    """For each distance, how many replies have reasoning."""
    assert not any(reply.get("error") for reply in replies)
    counts = Counter()
    for reply in replies:
        counts[reply["distance"]] += bool(reply.get("reasoning"))
    return dict(counts)


def thinker(kind):
    model = {"vllm": Vllm, "llamacpp": LlamaServer}[kind]()
    model.opening, model.switched_off, model.window = "<think>\n", EMPTY, 10**5
    model.chat = openai_reply("Judy", reasoning="Let me see.")
    return model


@pytest.mark.parametrize("kind", ["vllm", "llamacpp", "ollama"])
@pytest.mark.parametrize(("protocol", "each"), [("continue", 0), ("ask", 2)])
def test_a_server_thinks_at_every_distance_or_at_none(server, kind, protocol, each):
    model = Ollama() if kind == "ollama" else thinker(kind)
    _, replies = run(server, model, f"{kind}:m", protocol=protocol)
    assert thoughts(replies) == {2: each, 3: each, 4: each}
    if kind != "ollama":
        assert {f"<assistant>{EMPTY}" in prompt for prompt in model.prompts[-6:]} == {not each}


def thinks_unless_begun(request, only_on_trials=False):
    reply = Service()(request)
    if len(request.body.get("messages", ())) == 1 and (is_trial(request) or not only_on_trials):
        reply["choices"][0]["message"]["reasoning"] = "Let me see."
    return reply


@pytest.mark.parametrize(
    ("model", "handler"), [("openai:m", thinks_unless_begun), ("ollama:m", Ollama(obeys=False))]
)
def test_a_model_whose_thinking_only_a_prefill_stops_is_asked_instead(server, model, handler):
    protocol, replies = run(server, handler, model)
    assert (protocol, thoughts(replies)) == ("ask", {2: 2, 3: 2, 4: 2})
    with pytest.raises(astray.UsageError, match="some distances"):
        run(server, handler, model, "forced", protocol="continue")


def test_thinking_that_the_probe_missed_is_never_a_pick_under_continue(server):
    protocol, replies = run(server, lambda request: thinks_unless_begun(request, only_on_trials=True))
    failed = [reply for reply in replies if reply.get("error")]
    assert (protocol, [reply["distance"] for reply in failed]) == ("continue", [4, 4])
    assert all("--protocol ask" in reply["error"] and not reply.get("text") for reply in failed)


def test_thinking_that_only_the_bill_shows_is_never_a_pick_under_continue(server):
    def handler(request):
        reply = Service()(request)
        if is_trial(request):
            reply["usage"] = {"prompt_tokens": reply["usage"]["prompt_tokens"], "completion_tokens": 500}
        return reply

    protocol, replies = run(server, handler)
    assert (protocol, ["--protocol ask" in reply["error"] for reply in replies]) == ("continue", [True] * 6)


def test_an_effort_is_never_spent_on_replies_that_cannot_think(server):
    assert run(server, Service(), reasoning_effort="low")[0] == "ask"
    assert run(server, Service(), out="off", reasoning_effort="none")[0] == "continue"
    for protocol in ("score", "continue"):
        with pytest.raises(astray.UsageError, match="--reasoning-effort low"):
            run(server, Service(), out=protocol, reasoning_effort="low", protocol=protocol)


def test_an_empty_think_block_is_no_thinking(server):
    def handler(request):
        reply = Service()(request)
        if len(request.body.get("messages", ())) == 1:
            message = reply["choices"][0]["message"]
            message["content"] = EMPTY + message["content"]
        return reply

    protocol, replies = run(server, handler)
    assert (protocol, thoughts(replies)) == ("continue", {2: 0, 3: 0, 4: 0})


@pytest.mark.parametrize("module", [vllm, llamacpp], ids=["vllm", "llamacpp"])
@pytest.mark.parametrize("prefill", ["", "One.\n"])
@pytest.mark.parametrize(
    ("generation", "finished", "expected"),
    [
        pytest.param("<|channel>thought\n<channel|>", "", "<|channel>thought\n<channel|>", id="gemma-4"),
        pytest.param("<think>\n", "", EMPTY, id="r1-distill"),
        pytest.param("<think>", "", "<think>\n</think>\n\n", id="olmo-3-think"),
        pytest.param("<think>", "<think></think>", "<think></think>", id="glm-5.3"),
        pytest.param(EMPTY, "", EMPTY, id="qwen-3"),
        pytest.param("", "<|channel|>final<|message|>", "<|channel|>final<|message|>", id="gpt-oss"),
    ],
)
def test_a_forced_reply_follows_the_generation_prompt(
    server, module, prefill, generation, finished, expected
):
    server.handler = model = Vllm() if module is vllm else LlamaServer()
    model.switched_off, model.finished = generation, finished
    module.connect(Connection("m", server.url)).force(GenerateRequest(Prompt("", "Who?", prefill), 8))
    assert model.prompts == [f"<s><user>Who?<assistant>{expected}{prefill}"]


def only_in_the_total(reply):
    reply["usage"]["total_tokens"] += 250
    return reply


@pytest.mark.parametrize(
    "cut",
    [
        openai_reply(None, "length", reasoning="Hmm", tokens=(900, 256)),
        openai_reply(None, "stop", reasoning="Hmm", tokens=(900, 9)),
        openai_reply("<think>Hmm", tokens=(900, 9)),
        openai_reply("<think></think>", tokens=(900, 9)),
        openai_reply("Ju", "length", thought=255, tokens=(900, 256)),
        only_in_the_total(openai_reply("Ju", "length", tokens=(900, 1))),
        openai_reply("", "length", tokens=(900, 256)),
        LIMIT_REACHED,
    ],
)
def test_a_model_that_first_thinks_on_a_trial_gets_room(server, cut):
    def handler(request):
        cramped = request.body["max_tokens"] < ROOMY or "stop" in request.body
        return cut if is_trial(request) and cramped else Service()(request)

    _, replies = run(server, handler, protocol="ask")
    assert {(reply["finish_reason"], reply["sent"]["max_tokens"]) for reply in replies} == {("stop", ROOMY)}
    assert len(trials(server)) == len(replies) + 1 == 7


def test_a_probe_too_small_for_the_reasoning_does_not_end_the_run(server):
    def handler(request):
        return LIMIT_REACHED if request.body["max_tokens"] < 1000 else Service()(request)

    _, replies = run(server, handler, protocol="ask", price="1,1", max_cost=5)
    assert [reply["finish_reason"] for reply in replies] == ["stop"] * 6
    _, replies = run(server, handler, out="small", protocol="ask", max_tokens=50)
    assert [(reply["finish_reason"], reply["text"]) for reply in replies] == [("length", "")] * 6


@pytest.mark.parametrize("error", [openai_error(400, "No"), openai_error(500), openai_error(403, "Flagged")])
def test_a_trial_that_always_fails_does_not_end_the_run_as_the_probe(server, error):
    run(server, Service(), out="clean", protocol="ask")
    doomed = max((one.body["messages"][0]["content"] for one in server.requests if is_trial(one)), key=len)

    def handler(request):
        return error if doomed in request.body["messages"][0]["content"] else Service()(request)

    for asked in (6, 7):
        _, replies = run(server, handler, protocol="ask", retries=0)
        assert (len(replies), sum(not reply.get("error") for reply in replies)) == (asked, 5)


def test_a_service_that_goes_down_after_the_first_probe_ends_the_run(server):
    def handler(request):
        return openai_error(503) if len(server.requests) > 1 else Service()(request)

    with pytest.raises(astray.AstrayError, match=r"HTTP 503.*--base-url"):
        run(server, handler, protocol="ask", retries=0)
    assert not trials(server)


@pytest.mark.parametrize(("generation", "marked"), [("<|channel>thought\n<channel|>", True), ("", False)])
def test_the_identity_records_a_think_block_before_forced_replies(server, generation, marked):
    server.handler = model = Vllm()
    model.switched_off = generation
    assert ("prompt_format" in vllm.connect(Connection("m", server.url)).identity()) == marked
