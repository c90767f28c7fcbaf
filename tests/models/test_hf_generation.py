"""Replies against transformers' own `generate`, one prompt at a time."""

import json

import pytest
import torch
from tiny_models import CORPUS, save_tiny_model, tiny_tokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import batch, generation, open_hf, tree
from astray.models.hf.replies import Reply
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
    for prompt, max_tokens, _ in requests:
        turn = [{"role": "user", "content": prompt.shared + prompt.user}]
        text = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        inputs = tokenizer(text + prompt.prefill, add_special_tokens=False, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        replies.append(output[0, inputs["input_ids"].shape[1] :].tolist())
    return replies


def reference(name, requests, ends=()):
    tokenizer = AutoTokenizer.from_pretrained(name)

    def completion(ids):
        for index, token in enumerate(ids):
            if token in (tokenizer.eos_token_id, *ends):
                return Completion(tokenizer.decode(ids[:index]), "stop")
        return Completion(tokenizer.decode(ids).rstrip("\ufffd"), "length")

    return [completion(ids) for ids in reference_ids(name, requests)]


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
    assert backend.generate(requests) == [(expected[1].text.partition(stop)[0], "stop"), *expected]
    assert backend.details["generation_path"] == "batch"


@pytest.mark.parametrize("architecture", ["llama", "qwen", "gemma", "gemma2", "mistral", "gpt2"])
def test_tiny_models_equal_transformers(tmp_path, monkeypatch, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    expected = reference(name, REQUESTS)
    backend = open_hf(name)
    backend.prepare(iter(REQUESTS))
    assert backend.details["generation_path"] == "batch"
    assert backend.generate(REQUESTS) == expected
    monkeypatch.setattr(tree, "PASS_TOKENS", 11)
    monkeypatch.setattr(generation, "BATCH_ROWS", 4)
    assert backend.generate(REQUESTS[::-1]) == expected[::-1]
    assert backend.generate([]) == []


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


def test_finished_rows_leave_a_bounded_batch(tmp_path, monkeypatch):
    backend = open_hf(str(save_tiny_model(tmp_path)))
    requests = [REQUESTS[1]._replace(max_tokens=count) for count in (2, 4, 3)]
    backend.prepare(requests)
    sizes = []
    step = generation.BatchGenerator._step
    monkeypatch.setattr(
        generation.BatchGenerator, "_step", lambda *args: (sizes.append(len(args[2])), step(*args))[1]
    )
    replies = backend.generate(requests)
    assert sizes == [3, 2, 1]
    monkeypatch.setattr(generation, "BATCH_TOKENS", 10)
    assert backend.generate(requests) == replies
    assert sizes[3:] == [1] * 6


def test_generating_and_scoring_leave_each_other_alone(tmp_path):
    name = str(save_tiny_model(tmp_path))
    scored = [ScoreRequest(REQUESTS[1].prompt, (" Judy has", " Zoe has"))]
    backend = open_hf(name)
    backend.prepare([*scored, *REQUESTS])
    for _ in range(2):
        assert backend.generate(REQUESTS) == open_hf(name).generate(REQUESTS)
        assert backend.score(scored) == open_hf(name).score(scored)


def test_self_check_catches_a_wrong_batch(tmp_path, monkeypatch, caplog):
    name = str(save_tiny_model(tmp_path))
    begin = batch.Batch.begin
    monkeypatch.setattr(batch.Batch, "begin", lambda self: begin(self) + 1)
    assert open_hf(name).generate(REQUESTS) == reference(name, REQUESTS)
    assert "cannot generate in batches" in caplog.text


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
        generation.greedy(lambda token: True)(torch.tensor([1.0, torch.nan, 2.0]))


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
    reply = Reply(GenerateRequest(Prompt("", "Who?"), len(ids), stop), tokenizer, ())
    assert not all(reply.add(token) for token in ids)
    return reply.completion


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
