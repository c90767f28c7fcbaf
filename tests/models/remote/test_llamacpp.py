"""Against a real llama-server, with the same weights in transformers as the reference."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from gguf_conversion import MODEL, convert
from llama_server import WINDOW, serving
from loopback import Loopback, Reply

from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.base import GenerateRequest, Prompt, Sampling, ScoreRequest
from astray.models.hf import open_hf
from astray.models.remote.client import Connection, FatalError, RejectedError, thinking_tokens
from astray.models.remote.llamacpp import connect

NATS = 0.05
QUESTION = "Judy has 5 apples. Who has apples?"
SHORT = ScoreRequest(Prompt("", QUESTION, "We know that"), (" Judy has", " Judy's mother has", " Tom has"))
COUNT = Prompt("", "Count from 1 to 100.", "1, 2, 3,")
SMALL_WINDOW = 256
# It trims each turn, opens a think block before a reply, and takes an effort.
THINKER = """{% if reasoning_effort %}Effort: {{ reasoning_effort }}
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content | trim }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
<think>
{% endif %}"""


def client(url, effort=None):
    return connect(Connection("smol", url, effort))


def relay(url, change=lambda path, body: body):
    """Stands in front of the real server, to see its requests or to spoil its replies."""

    def handle(request):
        response = httpx2.request(request.method, url + request.path, json=request.body, timeout=300)
        return Reply(change(request.path, response.json()), response.status_code)

    return Loopback(handle)


def bodies(server, path):
    return [request.body for request in server.requests if request.path == path]


def text_of(url, ids):
    return httpx2.post(f"{url}/detokenize", json={"tokens": ids}).json()["content"]


@pytest.fixture(scope="module")
def reference(llama_server):
    return open_hf(MODEL, device="cpu")


@pytest.fixture(scope="module")
def thinker(smol_gguf, tmp_path_factory):
    """Started with every option that could spoil a result."""
    template = tmp_path_factory.mktemp("template") / "thinker.jinja"
    template.write_text(THINKER)
    options = ["--chat-template-file", template, "--context-shift", "--repeat-penalty", 5, "--temp", 2]
    bos = ["--override-kv", "tokenizer.ggml.add_bos_token=bool:true"]
    with serving(smol_gguf, *options, *bos, window=SMALL_WINDOW) as url:
        yield url


@pytest.mark.parametrize(("shots", "index"), [("none", 0), ("short", 1)])
def test_scores_of_real_requests_agree_with_transformers(llama_server, reference, shots, index):
    request = trials_of(Arm(experiment="stepwise", n=3, shots=shots), index)[index].score_request()
    with relay(llama_server) as server:
        scored = client(server.url).score(request)
    (expected,) = reference.score([request._replace(prunable=())])
    calls = len(bodies(server, "/completion"))
    largest = max(abs(a - b) for a, b in zip(scored.logprobs, expected, strict=True))
    print(f"{len(expected)} candidates, {calls} calls, {scored.usage}, largest difference {largest:.4f}")
    assert largest < NATS
    assert calls <= len(expected)
    assert len(server.requests) - calls < 10
    first = len(bodies(server, "/completion")[0]["prompt"])
    assert scored.usage.input - scored.usage.cache_read <= first + 2 * calls


@pytest.mark.parametrize(
    ("prefill", "candidates"),
    [("We know that Ju", ("dy has", " has", "dy has")), ("We know that ", ("Judy has", "Judy", "Tom has"))],
)
def test_a_token_may_span_the_join(llama_server, reference, prefill, candidates):
    request = ScoreRequest(Prompt("", QUESTION, prefill), candidates)
    assert client(llama_server).score(request).logprobs == pytest.approx(
        reference.score([request])[0], abs=NATS
    )


def test_requests_from_several_threads_do_not_share_a_slot(llama_server):
    other = SHORT._replace(prompt=Prompt("", "Tom has 2 pears. Who has pears?", "We know that"))
    with relay(llama_server) as server, ThreadPoolExecutor(2) as pool:
        list(pool.map(client(server.url).score, [SHORT, other]))
    pears = ["pears" in text_of(llama_server, body["prompt"]) for body in bodies(server, "/completion")]
    assert pears in (sorted(pears), sorted(pears, reverse=True))


@pytest.mark.parametrize(
    "request_",
    [
        GenerateRequest(Prompt("", "What is the capital of France?"), 5),
        GenerateRequest(Prompt("", "What is the capital of France?"), 30),
        GenerateRequest(COUNT, 6),
        GenerateRequest(COUNT, 20, (" 6",)),
        GenerateRequest(Prompt("", "Count to 5, one number a line.", "1\n2\n"), 3),
    ],
)
def test_replies_agree_with_transformers(llama_server, reference, request_):
    written = client(f"{llama_server}/v1/").write(request_)
    assert written.text
    assert (written.text, written.finish_reason) == reference.generate([request_])[0][:2]
    assert written.usage.input > 20
    assert 0 < written.usage.output <= request_.max_tokens


@pytest.mark.parametrize("prefill", ["", "So"])
def test_a_prompt_past_the_window_is_refused(llama_server, prefill):
    prompt = Prompt("", "apple " * WINDOW, prefill)
    with pytest.raises(FatalError, match="past the model's window"):
        client(llama_server).write(GenerateRequest(prompt, 1))
    with pytest.raises(FatalError, match="past the model's window"):
        client(llama_server).score(ScoreRequest(prompt, (" Judy",)))


@pytest.mark.parametrize("prefill", ["", "Once"])
def test_a_seed_decides_a_sampled_reply(llama_server, prefill):
    asked = GenerateRequest(Prompt("", "Tell a story.", prefill), 8)
    written = [client(llama_server).write(asked._replace(sampling=Sampling(1.5, seed))) for seed in (1, 2, 1)]
    assert written[0].text == written[2].text != written[1].text
    assert thinking_tokens(client(llama_server).write(asked)) == 0


def test_the_servers_own_overflow_error_is_understood(llama_server):
    def larger(path, body):
        return (
            {**body, "default_generation_settings": {"n_ctx": 10**6}} if path.startswith("/props") else body
        )

    with (
        relay(llama_server, larger) as server,
        pytest.raises(FatalError, match=r"HTTP 400.*past the model's"),
    ):
        client(server.url).write(GenerateRequest(Prompt("", "apple " * WINDOW), 1))


def test_a_reply_ends_at_the_window_and_never_shifts_it(thinker):
    written = client(thinker).write(GenerateRequest(COUNT._replace(shared="apple " * 205), 100))
    assert written.finish_reason == "length"
    assert SMALL_WINDOW - 2 <= written.usage.input + written.usage.output <= SMALL_WINDOW
    # The server's own repeat penalty would not let the commas come back.
    assert written.text.startswith(" 4, 5, 6,")


def test_a_prefill_is_whole_and_outside_the_think_block_after_one_bos(thinker):
    with relay(thinker) as server:
        client(server.url).write(GenerateRequest(Prompt("", "Hi", "One.\n"), 1))
    assert text_of(thinker, bodies(server, "/completion")[0]["prompt"]) == (
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\nOne.\n"
    )


def test_an_effort_is_passed_on_and_unfinished_reasoning_is_no_reply(thinker):
    high = client(thinker, "high")
    written = high.write(GenerateRequest(Prompt("", "Hi"), 4))
    assert written.sent["chat_template_kwargs"]["reasoning_effort"] == "high"
    assert (written.text, written.finish_reason, high.prefill) == ("", "length", "never")
    assert written.reasoning
    with pytest.raises(RejectedError, match="no room to think"):
        high.score(SHORT)


@pytest.mark.parametrize("effort", ["none", "high"])
def test_an_effort_that_the_template_ignores_is_refused(llama_server, effort):
    with pytest.raises(FatalError, match="reasoning effort"):
        client(llama_server, effort).write(GenerateRequest(Prompt("", "Hi"), 1))


def test_a_model_without_a_template_gets_the_plain_prompt(smol_gguf, tmp_path):
    plain = open_hf(MODEL, device="cpu", prompt_format="plain")
    request = GenerateRequest(Prompt("", "1, 2, 3\n4, 5, 6"), 4)
    model = convert(tmp_path / "plain.gguf", template=False)
    with serving(model, window=SMALL_WINDOW) as url:
        assert client(url).score(SHORT).logprobs == pytest.approx(plain.score([SHORT])[0], abs=NATS)
        assert client(url).write(request).text == plain.generate([request])[0].text
    model.unlink()


def test_identity_follows_the_weights_and_not_the_process(llama_server, smol_gguf, tmp_path):
    model = shutil.copy(smol_gguf, tmp_path / smol_gguf.name)
    with serving(model, window=SMALL_WINDOW) as url:
        assert client(url).identity() == client(llama_server).identity()
    with model.open("r+b") as weights:
        weights.seek(-(10**6), 2)
        weights.write(b"\x12\x34")
    with serving(model, window=SMALL_WINDOW) as url:
        assert client(url).identity() != client(llama_server).identity()
    model.unlink()


def test_a_candidate_that_splits_a_character_is_refused_and_the_server_lives(llama_server):
    with pytest.raises(RejectedError, match="split a character"):
        client(llama_server).score(SHORT._replace(candidates=(" \U00020000",)))
    assert httpx2.get(f"{llama_server}/health").is_success


@pytest.mark.parametrize(
    ("spoil", "error", "reason"),
    [
        (lambda body: body.pop("completion_probabilities"), RejectedError, "that were forced"),
        (lambda body: body["completion_probabilities"][0].update(id=7), RejectedError, "that were forced"),
        (lambda body: body["completion_probabilities"][0].update(top_logprobs=[]), RejectedError, "no true"),
        (lambda body: body["completion_probabilities"][0].update(logprob=-3.4e38), RejectedError, "no true"),
        (lambda body: body.update(truncated=True), FatalError, "window"),
        (lambda body: body.update(tokens_evaluated=3), FatalError, "read 3 of"),
    ],
)
def test_a_spoiled_reply_gives_no_score(llama_server, spoil, error, reason):
    def change(path, body):
        if path == "/completion":
            spoil(body)
        return body

    with relay(llama_server, change) as server, pytest.raises(error, match=reason):
        client(server.url).score(SHORT)
