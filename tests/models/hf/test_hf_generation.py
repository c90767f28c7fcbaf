"""Replies against transformers' own `generate`, one prompt at a time."""

import itertools
import json

import pytest
import torch
from tiny_models import CORPUS, save_tiny_model, tiny_tokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from astray.errors import AstrayError, UsageError
from astray.models.base import Completion, GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import attention, generation, open_hf, tree
from astray.models.hf.generation import NgramDrafter, ReplyBuilder
from astray.models.hf.memory import Capacity
from astray.models.thinking import find_stop

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONG = "Context: Peggy has 5 apples. Judy has 2 more apples than Peggy.\nQuestion: How many does Judy have?"
REQUESTS = [
    GenerateRequest(Prompt(CORPUS, "Who?"), 3),
    GenerateRequest(Prompt(CORPUS, LONG, "Search:"), 30),
    GenerateRequest(Prompt("", "Who?", "So,"), 30),
    GenerateRequest(Prompt(CORPUS, LONG, "Peggy has 5 apples.\n"), 1),
    GenerateRequest(Prompt(CORPUS, LONG), 12),
    GenerateRequest(Prompt(CORPUS, "Why?"), 20),
    GenerateRequest(Prompt(CORPUS, LONG), 7),
]


def reference_ids(name, requests):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")
    replies = []
    for prompt, max_tokens, *_ in requests:
        turn = [{"role": "user", "content": prompt.shared + prompt.user}]
        text = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        inputs = tokenizer(text + prompt.prefill, add_special_tokens=False, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        replies.append(output[0, inputs["input_ids"].shape[1] :].tolist())
    return replies


def reference(name, requests, ends=()):
    return completions(name, reference_ids(name, requests), ends)


def completions(name, replies, ends=()):
    tokenizer = AutoTokenizer.from_pretrained(name)

    def completion(ids):
        for index, token in enumerate(ids):
            if token in (tokenizer.eos_token_id, *ends):
                return Completion(tokenizer.decode(ids[:index]), "stop")
        return Completion(tokenizer.decode(ids).rstrip("\ufffd"), "length")

    return [completion(ids) for ids in replies]


def test_real_model_equals_transformers():
    shared = "Question: What is 1+1?\nAnswer: 2\n\n"
    requests = [
        GenerateRequest(Prompt(shared, "Question: What is 2+2?", "Answer:"), 8),
        GenerateRequest(Prompt(shared, LONG), 12),
        GenerateRequest(Prompt(shared, LONG, "Peggy has 5 apples.\n"), 10),
    ]
    expected = reference(SMOL, requests)
    assert {each.finish_reason for each in expected} == {"stop", "length"}
    stop = expected[1].text[8:15]
    requests.insert(0, requests[1]._replace(stop=("never", stop)))
    backend = open_hf(SMOL, device="cpu")
    assert backend.generate(requests) == [Completion(expected[1].text.partition(stop)[0], "stop"), *expected]
    assert backend.details["generation_path"] == "batch"


def spoiled_drafts(replies):
    """A drafter that knows the replies, but gets every seventh token wrong. Random models copy too little."""

    class Spoiled(NgramDrafter):
        def draft(self, row, text, most, least_chance):
            done = len(text) - self.starts.setdefault(row, len(text) - 1)
            coming = [*replies[row], *[5] * 9][done : done + min(most, 2 + 3 * (row % 3))]
            return [token ^ (at % 7 == 6) for at, token in enumerate(coming, done + row)]

    Spoiled.starts = {}
    return Spoiled


@pytest.fixture
def passes(monkeypatch):
    """For each pass after the prompts, the positions in each place."""
    seen = []
    begin = attention.BatchCache.begin
    monkeypatch.setattr(
        attention.BatchCache, "begin", lambda self, spans: (seen.append(spans), begin(self, spans))[1]
    )
    return seen


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    name = str(save_tiny_model(tmp_path_factory.mktemp("llama")))
    return name, reference(name, REQUESTS)


@pytest.mark.parametrize("architecture", ["llama", "qwen", "gemma", "gemma2", "mistral", "gpt2"])
def test_tiny_models_equal_transformers(tmp_path, monkeypatch, passes, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    ids = reference_ids(name, REQUESTS)
    expected = completions(name, ids)
    backend = open_hf(name)
    backend.prepare(iter(REQUESTS))
    assert backend.details["generation_path"] == "batch"
    assert backend.generate(REQUESTS) == expected
    assert backend.generate([]) == []

    backend._generator._drafter = spoiled_drafts(ids)
    passes.clear()
    assert backend.generate(REQUESTS) == expected
    assert sum(map(len, passes)) < sum(map(len, ids)) / 2

    # Places are refilled, and every row attends by itself.
    monkeypatch.setattr("astray.models.hf.attention.CALL_PAIRS", 0)
    backend._scorer.capacity = Capacity(tokens=11, rows=3)
    backend._generator._drafter = spoiled_drafts(ids[::-1])
    passes.clear()
    assert backend.generate(REQUESTS[::-1]) == expected[::-1]
    assert max(sum(map(len, spans.values())) for spans in passes) <= 11


@pytest.mark.parametrize("architecture", ["llama", "lfm2", "mamba"])
def test_only_the_end_tokens_of_a_generation_config_count(tmp_path, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    end = reference_ids(name, REQUESTS[1:2])[0][5]
    expected = reference(name, REQUESTS, [end])
    revision = open_hf(name).identity["revision"]
    settings = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0, "no_repeat_ngram_size": 1}
    (tmp_path / "generation_config.json").write_text(json.dumps(settings | {"eos_token_id": [1, end]}))
    backend = open_hf(name)
    assert backend.generate(REQUESTS) == expected
    assert backend.details["generation_path"] == ("batch" if architecture == "llama" else "plain")
    assert backend.identity["revision"] != revision


def test_a_finished_row_leaves_its_place_to_the_next(llama, passes):
    backend = open_hf(llama[0])
    requests = [REQUESTS[1]._replace(max_tokens=count) for count in (2, 5, 3)]
    backend.prepare(requests)
    backend._generator._drafter = type("Silent", (NgramDrafter,), {"draft": lambda *_, **__: []})
    replies = backend.generate(requests)
    for capacity, places in [
        (Capacity(64), [[0, 1, 2], [1, 2], [1], [1]]),
        (Capacity(64, rows=2), [[0, 1], [0, 1], [0, 1], [1]]),
        (Capacity(64, cached=10), [[0]] * 7),
    ]:
        backend._scorer.capacity = capacity
        passes.clear()
        assert backend.generate(requests) == replies
        assert [list(spans) for spans in passes] == places


def test_drafts_end_at_a_stop_string_and_within_the_window(tmp_path, passes):
    request = REQUESTS[4]
    prompt = open_hf(str(save_tiny_model(tmp_path, "gpt2"))).renderer.text(request.prompt)
    window = len(tiny_tokenizer().encode(prompt, add_special_tokens=False)) + request.max_tokens
    name = str(save_tiny_model(tmp_path, "gpt2", window=window))
    [ids] = reference_ids(name, [request])
    [whole] = completions(name, [ids])
    assert whole.finish_reason == "length"
    stop = whole.text[5:8]
    backend = open_hf(name)
    backend.prepare([request])
    knowing = {"draft": lambda self, row, text, most, least_chance: [*ids[1:], 5, 5][:most]}
    backend._generator._drafter = type("Knowing", (NgramDrafter,), knowing)
    passes.clear()
    stopped = (whole.text.partition(stop)[0], "stop")
    assert backend.generate([request, request._replace(stop=(stop,))]) == [whole, Completion(*stopped)]
    assert [span.stop for spans in passes for span in spans.values()] == [window - 1] * 2


def test_drafts_copy_and_loop_as_far_as_they_are_likely():
    drafter = NgramDrafter([1, 2, 3, 4, 5, 6])
    text = [1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 3]
    drafter.add(0, text)
    assert drafter.draft(0, text, 2, 0.01) == [4, 5]
    assert drafter.draft(0, text, 9, 0.9) == []
    lengths = []
    for token in [20, 21, 22] * 40:
        text.append(token)
        drafter.add(0, text)
        lengths.append(len(drafter.draft(0, text, 50, 0.5)))
    assert lengths[2] == 0 < lengths[11] < lengths[-1]
    assert drafter.draft(0, text, 7, 0.5) == [20, 21, 22, 20, 21, 22, 20]
    drafter.add(1, other := [1, 2, 3, 4, 5, 6, 30, 20])
    assert drafter.draft(1, other, 2, 0.01) == [21, 22]


@pytest.mark.parametrize(
    ("owner", "method", "failing"),
    [
        (attention.BatchCache, "attend", {8, 21}),
        (attention.BatchCache, "fill", {2, 5}),
        (tree.TreeScorer, "prefill", {1}),
    ],
)
def test_running_out_of_memory_changes_no_reply(llama, monkeypatch, owner, method, failing):
    name, expected = llama
    backend = open_hf(name)
    backend.prepare(REQUESTS)
    backend._scorer.capacity = capacity = Capacity(64, rows=4)
    real, calls = getattr(owner, method), itertools.count(1)

    def fail_at_times(*args):
        if next(calls) in failing:
            raise torch.OutOfMemoryError
        return real(*args)

    monkeypatch.setattr(owner, method, fail_at_times)
    assert backend.generate(REQUESTS) == expected
    assert capacity.rows == 4 >> len(failing)
    failing = range(10**6)
    with pytest.raises(AstrayError, match=r"memory.*--dtype"):
        backend.generate(REQUESTS)


def test_masks_and_indices_follow_each_layer_to_its_device():
    """The meta device stands in for a second card: it refuses arithmetic with a tensor from elsewhere."""
    devices = [torch.device("cpu"), torch.device("meta")]

    def layers(tokens):
        return [(torch.ones(1, 2, tokens, 8, device=device),) * 2 for device in devices]

    def window(_, __, query, key):
        return query - key < 6

    rows = attention.BatchCache(layers(5), 5, places=2, slots=9, device=devices[0])
    rows.fill(0, layers(3))
    rows.fill(1, layers(2))
    assert rows.begin({0: range(8, 9), 1: range(7, 10)}).tolist() == [[8, 7, 8, 9]]
    for device, (key, value) in zip(devices, layers(4), strict=True):
        output = rows.attend(torch.ones(1, 4, 4, 8, device=device), key, value, window, 1.0, None)
        assert (output.device, output.shape) == (device, (1, 4, 4, 8))


def test_generating_and_scoring_leave_each_other_alone(tmp_path):
    name = str(save_tiny_model(tmp_path))
    scored = [ScoreRequest(REQUESTS[1].prompt, (" Judy has", " Zoe has"))]
    backend = open_hf(name)
    backend.prepare([*scored, *REQUESTS])
    for _ in range(2):
        assert backend.generate(REQUESTS) == open_hf(name).generate(REQUESTS)
        assert backend.score(scored) == open_hf(name).score(scored)


@pytest.mark.parametrize("fault", ["positions", "drafts"])
def test_self_check_catches_a_wrong_batch(llama, monkeypatch, caplog, fault):
    """Also if it is wrong only at a draft, and the first request has no room for one."""
    name, expected = llama
    begin = attention.BatchCache.begin

    def shifted(self, spans):
        shifts = [fault == "positions" or at > span.start for span in spans.values() for at in span]
        return begin(self, spans) + torch.tensor(shifts)

    monkeypatch.setattr(attention.BatchCache, "begin", shifted)
    backend = open_hf(name)
    backend.prepare([REQUESTS[3]])
    assert "cannot generate in batches (it is" in caplog.text
    assert backend.generate(REQUESTS) == expected


def test_a_reply_without_room_is_refused_before_the_weights_are_read(tmp_path):
    name = str(save_tiny_model(tmp_path, window=64))
    (tmp_path / "model.safetensors").write_text("cut")
    backend = open_hf(name)
    request = REQUESTS[2]
    room = 64 - len(tiny_tokenizer().encode(backend.renderer.text(request.prompt), add_special_tokens=False))
    for call in (backend.prepare, backend.generate):
        with pytest.raises(UsageError, match=f"--max-tokens {room} or less, --shots none"):
            call([request, request._replace(max_tokens=room + 1)])
        with pytest.raises(UsageError, match="--max-tokens to 1 or more"):
            call([request._replace(max_tokens=0)])
        with pytest.raises(UsageError, match="Cannot load the weights"):
            call([request._replace(max_tokens=room)])


def test_a_logit_that_is_not_a_number_stops_the_run():
    with pytest.raises(UsageError, match="not a finite number"):
        generation.likeliest(torch.tensor([[1.0, 0.0, 2.0], [1.0, torch.nan, 2.0]]))


@pytest.mark.parametrize(
    ("prefill", "text", "kept"),
    [
        ("", "a\nQ: b\n\nc", "a"),
        ("a\n", "\nb\n\n", "\nb"),
        ("", "<think>a\n\n", None),
        ("", "<think>a\n\nb\nQ:", None),
        ("", "<think>a\n\nb</think>\n\nc\n\nd", "<think>a\n\nb</think>\n\nc"),
        ("", "[THINK]\n\n[/THINK]\nQ:", "[THINK]\n\n[/THINK]"),
        ("<think>", "a\n\n</think>b<think>\n\n</think>c\n\n", "a\n\n</think>b<think>\n\n</think>c"),
        ("", "a\n\n<think>b", "a"),
    ],
)
def test_stop_strings(prefill, text, kept):
    assert find_stop(prefill, text, ("\n\n", "\nQ:", "")) == (None if kept is None else len(kept))


def replay(tokenizer, ids, *stop):
    reply = ReplyBuilder(GenerateRequest(Prompt("", "Who?"), len(ids), stop), tokenizer, ())
    assert not all(reply.add(token) for token in ids)
    return reply.completion[:2]


def test_characters_of_several_tokens_and_special_think_tags():
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    ids = tokenizer.encode("<think>€</think> é .€", add_special_tokens=False)
    assert replay(tokenizer, ids) == ("<think>€</think> é .€", "length")
    assert replay(tokenizer, ids[:-1]) == ("<think>€</think> é .", "length")
    assert replay(tokenizer, ids, "€") == ("<think>€</think> é .", "stop")


def test_sentencepiece_keeps_a_leading_space():
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    bpe.train_from_iterator([CORPUS], trainers.BpeTrainer(vocab_size=140, show_progress=False))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe)
    assert replay(tokenizer, tokenizer.encode("Judy has")) == (" Judy has", "length")
