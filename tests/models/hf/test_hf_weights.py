"""Compact and packed weights give the scores of plain ones, and the self-check is short."""

import pytest
import torch
import transformers
from tiny_models import CORPUS, save_tiny_image_text_model, save_tiny_model

from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import attention, memory, open_hf
from astray.models.hf.memory import CompactWeight, PackedWeight, Weight, auto_class

REQUESTS = [
    ScoreRequest(Prompt(CORPUS * 3, own * 3, "So"), (" Judy has", " Zoe has", " Peggy"))
    for own in (CORPUS, CORPUS[::-1])
]
onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")


def halved(folder, dtype=torch.bfloat16):
    config = transformers.AutoConfig.from_pretrained(folder)
    model = auto_class(config).from_pretrained(folder)
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            weight.data.normal_(std=0.1)
    model.to(dtype).save_pretrained(folder)
    return str(folder)


def forms(backend):
    return {
        type(each) for each in backend._model.parameters() if isinstance(each, Weight) and each._plain is None
    }


def close_to(scores, nats=1e-4):
    return [pytest.approx(row, abs=nats) for row in scores]


def make_compact(patch):
    patch.setattr("astray.models.hf.memory.COMPACT_FROM_BYTES", 0)
    patch.setattr("astray.models.hf.memory.SLICE_NUMBERS", 1)
    patch.setattr("astray.models.hf.memory.BLOCK_ROWS", 24)


def make_packed(patch):
    patch.setattr("astray.models.hf.memory.SMALLEST_PACKED", 0)
    patch.setattr("astray.models.hf.memory.prefers_onednn", lambda dtype: dtype == torch.float32)


FORMS = [
    pytest.param(make_compact, CompactWeight, id="compact"),
    pytest.param(make_packed, PackedWeight, id="packed", marks=onednn),
]


@pytest.mark.parametrize(("make", "form"), FORMS)
@pytest.mark.parametrize("architecture", ["gemma", "gemma4", "gpt2", "mamba", "mistral3"])
def test_scores_are_those_of_plain_weights(tmp_path, monkeypatch, architecture, make, form):
    save = save_tiny_image_text_model if architecture == "mistral3" else save_tiny_model
    name = halved(save(tmp_path, architecture), torch.float16 if architecture == "gpt2" else torch.bfloat16)
    requests = [ScoreRequest(Prompt(CORPUS, "Who?", "So"), (" Judy has", " Zoe has"))]
    plain = open_hf(name)
    expected = plain.score(requests)
    make(monkeypatch)
    backend = open_hf(name)
    assert backend.score(requests) == close_to(expected)
    assert (forms(plain), forms(backend)) == (set(), {form})
    assert (backend.identity, backend.details["scoring_path"]) == (
        plain.identity,
        plain.details["scoring_path"],
    )


@pytest.mark.parametrize(("make", "form"), FORMS)
def test_long_passes_replies_and_gradients(tmp_path, monkeypatch, make, form):
    name = halved(save_tiny_model(tmp_path, attention_bias=True, tie_word_embeddings=True))
    asked = [GenerateRequest(each.prompt, max_tokens=8, stop=()) for each in REQUESTS]
    plain = open_hf(name)
    scores, replies = plain.score(REQUESTS), plain.generate(asked)
    make(monkeypatch)
    backend = open_hf(name)
    assert backend.score(REQUESTS) == close_to(scores)
    assert backend.generate(asked) == replies
    assert (forms(backend), backend.details["generation_path"]) == ({form}, "batch")
    with backend.opened(REQUESTS) as opened:
        model = opened.model
        assert model.lm_head.weight is model.get_input_embeddings().weight
        model(torch.tensor([[5, 6, 7]])).logits.sum().backward()
        for ours, theirs in zip(model.parameters(), plain._model.parameters(), strict=True):
            assert type(ours) is torch.nn.Parameter
            assert torch.equal(ours, theirs)
            assert ours.grad is not None


def test_a_config_that_is_wrong_about_its_files_rounds_nothing(tmp_path, monkeypatch):
    name = str(save_tiny_model(tmp_path))
    expected = open_hf(name).score(REQUESTS)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace("float32", "bfloat16"))
    make_compact(monkeypatch)
    assert open_hf(name).score(REQUESTS) == expected


@pytest.mark.parametrize(("make", "form"), FORMS)
def test_a_wrong_product_is_not_used(tmp_path, monkeypatch, caplog, make, form):
    name = halved(save_tiny_model(tmp_path))
    expected, product = open_hf(name).score(REQUESTS), memory.product
    make(monkeypatch)
    monkeypatch.setattr("astray.models.hf.memory.product", lambda *given: product(*given).bfloat16().float())
    assert open_hf(name).score(REQUESTS) == close_to(expected)
    assert "fast matrix product fails" in caplog.text


def test_a_model_may_slice_and_change_its_weight():
    stored = torch.arange(12.0).reshape(3, 4).bfloat16()
    weight = CompactWeight(stored)
    with torch.inference_mode():
        weight[1:].div_(3)
        output = torch.nn.functional.linear(torch.ones(4), weight, None)
    assert output.tolist() == pytest.approx([6, 22 / 3, 38 / 3])


@pytest.mark.parametrize("make", [make_compact, pytest.param(make_packed, marks=onednn)])
def test_the_memory_of_weights_is_known_before_loading(tmp_path, monkeypatch, make):
    backend = open_hf(halved(save_tiny_model(tmp_path, tie_word_embeddings=True)))
    make(monkeypatch)
    backend.prepare(REQUESTS)
    held = [getattr(each, "_held", each) for each in backend._model.parameters()]
    taken = sum(each.numel() * each.dtype.itemsize for each in held)
    assert memory.weight_bytes(backend._config, "float32") == taken


def test_the_self_check_is_short(tmp_path, monkeypatch):
    backend, lengths = open_hf(str(save_tiny_model(tmp_path))), []
    forward = transformers.LlamaForCausalLM.forward

    def counted(self, input_ids, **options):
        lengths.append(input_ids.numel())
        return forward(self, input_ids, **options)

    monkeypatch.setattr(transformers.LlamaForCausalLM, "forward", counted)
    backend.prepare([*REQUESTS, GenerateRequest(REQUESTS[0].prompt, max_tokens=8, stop=())])
    assert (backend.details["scoring_path"], backend.details["generation_path"]) == ("tree", "batch")
    assert sum(lengths) < 450 < len(backend._encoder.encode(REQUESTS[0]).stem)


@pytest.mark.parametrize("architecture", ["mistral", "gemma"])
def test_the_self_check_catches_an_ignored_long_window(tmp_path, monkeypatch, caplog, architecture):
    save_tiny_model(tmp_path, architecture, sliding_window=200)
    allowed = attention.TreePass._allowed
    monkeypatch.setattr(attention.TreePass, "_allowed", lambda self, _: allowed(self, lambda *at: at[3] >= 0))
    backend = open_hf(str(tmp_path))
    backend.prepare(REQUESTS)
    assert backend.details["scoring_path"] == "cache"
    assert "nats off" in caplog.text
