"""The choices that are made for GPUs, against a stand-in for torch's account of them."""

import pytest
import torch
import transformers
from accelerate import dispatch_model
from tiny_models import CORPUS, save_tiny_model

from astray.errors import AstrayError
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import backend, loading, memory, open_hf, tree

GB = 10**9


@pytest.fixture
def cards(monkeypatch):
    def pretend(count, capability=(9, 0)):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: ((card + 1) * 10 * GB, 80 * GB))

    return pretend


def test_bfloat16_is_the_default_only_on_a_gpu_that_has_it(cards):
    cards(1)
    assert loading.place("auto", "auto") == (torch.device("cuda:0"), "bfloat16", False)
    assert loading.place("auto", "float32").dtype == "float32"
    assert loading.place("cpu", "auto").dtype == "float32"
    cards(1, capability=(7, 5))
    assert loading.place("auto", "auto").dtype == "float32"


def test_only_auto_spreads_and_leaves_room_on_each_card(cards):
    cards(2)
    small, large, huge = (transformers.LlamaConfig(num_hidden_layers=layers) for layers in (2, 32, 80))
    assert loading.place("cuda:1", "auto").options(large) == {"device_map": torch.device("cuda:1")}
    spread = loading.place("auto", "auto")
    assert spread.options(small) == {"device_map": torch.device("cuda:0")}
    assert [spread.options(large)["max_memory"][card] for card in (0, 1)] == [8 * GB, 16 * GB]
    with pytest.raises(torch.OutOfMemoryError):
        spread.options(huge)
    with pytest.raises(torch.OutOfMemoryError):
        spread.finish(torch.nn.Linear(1, 1))


def test_the_tree_runs_under_the_hooks_that_spread_a_model(tmp_path, monkeypatch):
    name, load = str(save_tiny_model(tmp_path)), backend.load_model
    requests = [ScoreRequest(Prompt(CORPUS, "Who?", "So"), (" Judy has", " Zoe has"))]
    expected = open_hf(name).score(requests)
    monkeypatch.setattr(
        backend, "load_model", lambda *given: dispatch_model(load(*given), {"": "cpu"}, force_hooks=True)
    )
    hooked = open_hf(name)
    assert hooked.score(requests) == expected
    assert hooked.details["scoring_path"] == "tree"


def test_a_budget_follows_the_free_memory():
    with torch.device("meta"):
        config = transformers.LlamaConfig(num_key_value_heads=8, vocab_size=128_256)
        model = transformers.LlamaForCausalLM(config).bfloat16()
    small, large = (memory.gpu_capacity(model, free * GB, 1) for free in (4, 60))
    assert small.tokens < large.tokens == memory.GPU_PASS_TOKENS
    # A token's keys and values take 128 KiB in this model.
    assert small.cached == 2 * GB // 2**17
    assert memory.gpu_capacity(model, 4 * GB, 2).cached == 4 * GB // 2**17


def test_a_quantized_model_is_not_refused_for_its_unquantized_size(cards):
    cards(2)
    # 33 GB in bfloat16, and about 9 in four bits. The cards have room for 24.
    config = transformers.LlamaConfig(num_hidden_layers=80, quantization_config={"quant_method": "awq"})
    options = loading.place("auto", "auto").options(config)
    assert options["device_map"] == "sequential"
    assert [options["max_memory"][card] for card in (0, 1)] == [8 * GB, 16 * GB]


def test_an_image_text_model_is_sized_too(cards):
    cards(2)
    with pytest.raises(torch.OutOfMemoryError):
        loading.place("auto", "auto").options(transformers.Mistral3Config())


def test_layers_of_different_sizes_keep_the_tree_under_a_gpu_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "capacity_for", lambda model: memory.gpu_capacity(model, GB, 1))
    gemma = open_hf(str(save_tiny_model(tmp_path, "gemma4")))
    gemma.score([ScoreRequest(Prompt(CORPUS, "Who?", "So"), (" Judy has", " Zoe has"))])
    assert gemma.details["scoring_path"] == "tree"
    # Keys and values in float32: two heads of 8 in one layer, and two of 16 in the other.
    assert gemma._scorer.capacity.cached == GB // 2 // (2 * 4 * (2 * 8 + 2 * 16))


@pytest.mark.parametrize(
    "words",
    [
        "MPS backend out of memory (MPS allocated: 17.9 GB, other allocations: 1 MB, max allowed: 18.1 GB).",
        "Invalid buffer size: 20.00 GB",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 99 bytes.",
    ],
)
def test_a_plain_runtime_error_for_memory_halves_the_work(tmp_path, monkeypatch, words):
    name, prompt = str(save_tiny_model(tmp_path)), Prompt(CORPUS, "Who?", "So")
    scored, written = [ScoreRequest(prompt, (" Judy has", " Zoe has"))], [GenerateRequest(prompt, 4)]
    model, forward, failures = open_hf(name), tree.TreeScorer._forward, []
    scores, replies = model.score(scored), model.generate(written)

    def failing(*args):
        if failures:
            raise RuntimeError(failures.pop())
        return forward(*args)

    monkeypatch.setattr(tree.TreeScorer, "_forward", failing)
    failures.append(words)
    assert model.score(scored)[0] == pytest.approx(scores[0], abs=1e-4)
    failures.append(words)
    assert model.generate(written) == replies
    assert model._scorer.capacity.tokens == memory.PASS_TOKENS // 4
    failures.append("another fault")
    with pytest.raises(RuntimeError, match="another fault"):
        model.score(scored)
    # At start-up it is no reason to take a slower path.
    failures += [words] * 100
    with pytest.raises(AstrayError, match=r"memory.*--dtype"):
        open_hf(name).score(scored)


def test_a_card_whose_driver_is_too_old_is_not_used(cards, monkeypatch):
    cards(1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert loading.place("auto", "auto").device.type == "cpu"
