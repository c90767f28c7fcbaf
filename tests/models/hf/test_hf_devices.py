"""The choices that are made for GPUs, against a stand-in for torch's account of them."""

import pytest
import torch
import transformers
from accelerate import dispatch_model
from tiny_models import CORPUS, save_tiny_model

from astray.models.base import Prompt, ScoreRequest
from astray.models.hf import backend, devices, memory, open_hf

GB = 10**9


@pytest.fixture
def cards(monkeypatch):
    def pretend(count, capability=(9, 0)):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: ((card + 1) * 10 * GB, 80 * GB))

    return pretend


def test_bfloat16_is_the_default_only_on_a_gpu_that_has_it(cards):
    cards(1)
    assert devices.place("auto", "auto") == (torch.device("cuda:0"), "bfloat16", False)
    assert devices.place("auto", "float32").dtype == "float32"
    assert devices.place("cpu", "auto").dtype == "float32"
    cards(1, capability=(7, 5))
    assert devices.place("auto", "auto").dtype == "float32"


def test_only_auto_spreads_and_leaves_room_on_each_card(cards):
    cards(2)
    small, large, huge = (transformers.LlamaConfig(num_hidden_layers=layers) for layers in (2, 32, 80))
    assert devices.place("cuda:1", "auto").options(large) == {"device_map": torch.device("cuda:1")}
    spread = devices.place("auto", "auto")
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
    small, large = (memory.gpu_budget(model, free * GB, 1) for free in (4, 60))
    assert small.tokens < large.tokens == memory.GPU_PASS_TOKENS
    # A token's keys and values take 128 KiB in this model.
    assert small.cached == 2 * GB // 2**17
    assert memory.gpu_budget(model, 4 * GB, 2).cached == 4 * GB // 2**17
