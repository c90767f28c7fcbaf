"""Scores against plain forward passes that share no code with the backend."""

import copy

import pytest
import torch
from tiny_models import CORPUS, SLIDING_WINDOW, save_tiny_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from astray.errors import AstrayError
from astray.models.base import Prompt, ScoreRequest
from astray.models.hf import attention, open_hf, tree

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CANDIDATES = (" Judy has", " Judy's mother has", " Judy doesn't", " Walter has", " Zoe", " Judy has")
CONTEXTS = (
    "Context: Peggy has 5 apples. Judy has 2 more apples than Peggy.\nQuestion: How many does Judy have?",
    "Context: Peggy has 5 apples. Zoe has 3 fewer apples than Peggy.\nQuestion: How many does Zoe have?",
)
PREFILLS = ("Peggy has 5 apples, and", "Peggy has 5 apples, and Judy has 2 more.\nJudy has 7 apples, and")


def twins(shared=CORPUS, candidates=CANDIDATES):
    return [ScoreRequest(Prompt(shared, user, start), candidates) for user in CONTEXTS for start in PREFILLS]


def reference(name, requests, prompt_format="chat"):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, attn_implementation="eager")

    def ids(prompt, more):
        if prompt_format == "plain":
            return tokenizer.encode(prompt.plain + more)
        turns = [
            {"role": "user", "content": prompt.shared + prompt.user},
            {"role": "assistant", "content": prompt.prefill + more},
        ]
        return tokenizer.apply_chat_template(turns, continue_final_message=True)["input_ids"]

    def score(prompt, candidate):
        start, whole = len(ids(prompt, "")), ids(prompt, candidate)
        with torch.no_grad():
            table = model(torch.tensor([whole]), use_cache=False).logits[0].log_softmax(-1)
        return sum(table[i - 1, whole[i]].item() for i in range(start, len(whole)))

    return [[score(request.prompt, each) for each in request.candidates] for request in requests]


def close_to(rows, nats=1e-3):
    return [pytest.approx(row, abs=nats, rel=0) for row in rows]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("llama")))


@pytest.mark.parametrize("prompt_format", ["chat", "plain"])
def test_real_model_equals_plain_passes(prompt_format):
    requests = twins(candidates=CANDIDATES[1:3])[1:]
    backend = open_hf(SMOL, device="cpu", prompt_format=prompt_format)
    assert backend.score(requests) == close_to(reference(SMOL, requests, prompt_format))
    assert backend.details["scoring_path"] == "tree"
    assert len(backend.identity["revision"]) == 40


@pytest.mark.parametrize("architecture", ["llama", "qwen", "gemma", "gemma2", "mistral", "gpt2"])
def test_tiny_models_equal_plain_passes(tmp_path, monkeypatch, caplog, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    requests = [*twins(), *twins(""), *twins(CORPUS * 2)[:1]]
    expected = close_to(reference(name, requests))
    backend = open_hf(name)
    backend.prepare(iter(requests))
    assert backend.details["scoring_path"] == "tree"
    assert not caplog.records
    assert backend.score(requests) == expected
    backend._scorer.capacity.tokens = 3
    assert backend.score(requests) == expected
    backend._scorer.capacity.tokens = 29
    assert backend.score(requests) == expected
    # The kernel that a GPU uses.
    monkeypatch.setattr(
        "astray.models.hf.attention.kernel_for",
        lambda allowed, query, _, cap: attention.DenseAttention(allowed, query.dtype, cap),
    )
    assert backend.score(requests) == expected


@pytest.mark.parametrize("architecture", ["gemma", "mistral"])
def test_sliding_window_is_right_at_lengths_that_were_not_checked(tmp_path, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    requests = [
        ScoreRequest(Prompt("Zoe" + " has" * (length // 2), " apples" * length, "So"), CANDIDATES[:2])
        for length in range(1, SLIDING_WINDOW + 4)
    ]
    backend = open_hf(name, prompt_format="plain")
    backend.prepare(requests[:1])
    assert backend.details["scoring_path"] == "tree"
    assert [backend.score([each])[0] for each in requests] == close_to(reference(name, requests, "plain"))


def test_long_rope_is_right_on_both_sides_of_its_switch(tmp_path):
    rope = {
        "rope_type": "longrope",
        "rope_theta": 10000.0,
        "factor": 32.0,
        "original_max_position_embeddings": 128,
        "short_factor": [1.0] * 4,
        "long_factor": [4.0] * 4,
    }
    name = str(save_tiny_model(tmp_path, rope_parameters=rope))
    backend = open_hf(name)
    for requests in (twins(""), twins(), twins("")):
        assert backend.score(requests) == close_to(reference(name, requests))


# Mamba's cache is right only when fed one token at a time, which the self-check has to notice.
@pytest.mark.parametrize(("architecture", "path"), [("lfm2", "cache"), ("mamba", "plain")])
def test_recurrent_models_fall_back(tmp_path, caplog, architecture, path):
    name = str(save_tiny_model(tmp_path, architecture))
    backend = open_hf(name)
    assert backend.score(twins()) == close_to(reference(name, twins()))
    assert backend.details["scoring_path"] == path
    assert "recurrent" in caplog.text


@pytest.fixture
def leaky_tree(monkeypatch):
    """Lets a node see the branches before it."""
    monkeypatch.setattr(
        "astray.models.hf.attention.ancestors_in_pass",
        lambda at: torch.ones(len(at), len(at), dtype=bool).tril(),
    )


@pytest.mark.usefixtures("leaky_tree")
@pytest.mark.parametrize("architecture", ["llama", "gemma"])
@pytest.mark.parametrize("candidates", [CANDIDATES, CANDIDATES[:1]])
def test_self_check_catches_a_wrong_mask(tmp_path, caplog, architecture, candidates):
    name = str(save_tiny_model(tmp_path, architecture))
    requests = twins(candidates=candidates) + twins("", candidates)
    backend = open_hf(name)
    assert backend.score(requests) == close_to(reference(name, requests))
    assert backend.details["scoring_path"] == "cache"
    assert "nats off" in caplog.text


@pytest.mark.usefixtures("leaky_tree")
def test_plain_passes_are_the_last_resort(llama, monkeypatch, caplog):
    monkeypatch.setattr("astray.models.hf.selfcheck.deepcopy", copy.copy)
    backend = open_hf(llama)
    assert backend.score(twins()) == close_to(reference(llama, twins()))
    assert backend.details["scoring_path"] == "plain"
    assert "slower plain path" in caplog.text


@pytest.mark.parametrize("architecture", ["llama", "lfm2"])
def test_a_call_does_not_depend_on_earlier_calls(tmp_path, architecture):
    name = str(save_tiny_model(tmp_path, architecture))
    first = open_hf(name).score(twins())
    backend = open_hf(name)
    backend.score([ScoreRequest(Prompt(CORPUS, "\nWho?", "So"), CANDIDATES)])
    assert backend.score(twins()) == first
    for repeats in (0, 2, 3, 4):
        backend.score(twins(CORPUS * repeats))
    assert backend.score(twins()) == first


def test_each_token_is_run_once_in_bounded_passes(llama, monkeypatch):
    backend = open_hf(llama, prompt_format="plain")
    backend.score(twins())
    fed = []
    forward = tree.TreeScorer._forward
    backend._scorer.capacity.tokens = 16
    monkeypatch.setattr(
        tree.TreeScorer, "_forward", lambda *args: (fed.append(len(args[1])), forward(*args))[1]
    )
    backend.score(twins())
    tokenizer = AutoTokenizer.from_pretrained(llama)
    texts = [tokenizer.encode(request.prompt.plain + each) for request in twins() for each in CANDIDATES]
    prefixes = {tuple(ids[:end]) for ids in texts for end in range(1, len(ids))}
    cached = len(tokenizer.encode(CORPUS.rstrip()))
    assert sum(fed) == len(prefixes) - cached
    assert max(fed) <= 16


def test_the_examples_are_copied_once_for_all_calls(llama):
    backend = open_hf(llama)
    expected = backend.score(twins())
    for keys, _ in backend._scorer.opening(backend._encoder.encode(twins()[0]).opening):
        with torch.inference_mode():
            keys.fill_(torch.nan)
    assert backend.score(twins()) == expected


def test_passes_are_halved_until_they_fit(llama, monkeypatch):
    forward, room = tree.TreeScorer._forward, 40

    def cramped(scorer, nodes, *rest):
        # After the pass, so that it leaves its traces.
        forward(scorer, nodes, *rest)
        if len(nodes) > room:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(tree.TreeScorer, "_forward", cramped)
    backend = open_hf(llama)
    assert backend.score(twins()) == close_to(reference(llama, twins()))
    assert (backend.details["scoring_path"], backend._scorer.capacity.tokens) == ("tree", 40)
    room = 0
    with pytest.raises(AstrayError, match=r"memory.*--dtype"):
        backend.score(twins())


def test_where_the_join_lies_does_not_change_a_score(llama):
    def score(prefill, *candidates):
        return backend.score([ScoreRequest(Prompt(CORPUS, CONTEXTS[0], prefill), candidates)])[0]

    backend = open_hf(llama)
    expected = score("So, and", " Judy has", " Judy's son has")
    assert score("So, and ", "Judy has", "Judy's son has") == expected
    assert score("So, and Ju", "dy has", "dy's son has") == expected
    # Only the first of these merges with the prompt, yet both are scored from the same token on.
    assert score("So, and Ju", "dy", " has") == score("So, and", " Judy", " Ju has")


def test_requests_without_candidates_keep_their_place(llama):
    backend = open_hf(llama)
    empty = twins(candidates=())[:1]
    assert backend.score([]) == []
    assert backend.score(empty + twins()) == [[], *backend.score(twins())]


def test_half_precision_keeps_the_tree_path(tmp_path):
    name = str(save_tiny_model(tmp_path))
    backend = open_hf(name, dtype="float16")
    scores, exact = backend.score(twins()), reference(name, twins())
    assert scores == close_to(exact, 0.2)
    assert scores != close_to(exact, 1e-4)
    assert (backend.identity["dtype"], backend.details["scoring_path"]) == ("float16", "tree")
