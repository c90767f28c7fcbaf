"""Models from a training loop: LoRA adapters on disk, and models that are already loaded."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import CORPUS, save_tiny_model
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from astray.errors import UsageError
from astray.models.base import GenerateRequest, Prompt, Sampling, ScoreRequest
from astray.models.hf import open_hf, open_loaded

SCORED = [ScoreRequest(Prompt(CORPUS, "Who?", "So,"), (" Judy has", " Zoe has"))]
ASKED = [GenerateRequest(Prompt(CORPUS, "Who?"), 8, sampling=each) for each in (None, Sampling(1.0, 3))]


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


def adapt(model, targets="all-linear", **options):
    with torch.random.fork_rng():
        torch.manual_seed(1)
        config = peft.LoraConfig(target_modules=targets, init_lora_weights=False, lora_dropout=0.5, **options)
        return peft.get_peft_model(model, config)


def forward_scores(model, backend):
    encoded, scores = backend._encoder.encode(SCORED[0]), []
    for ending in encoded.endings:
        logits = model.eval()(input_ids=torch.tensor([encoded.stem + ending])).logits[0].detach()
        scores.append(
            float(logits[len(encoded.stem) - 1 :].log_softmax(-1)[range(len(ending)), ending].sum())
        )
    return pytest.approx(scores, abs=1e-3)


def state_of(model, tokenizer):
    return {
        "modules": [
            (each.training, sorted(vars(each)), len(each._forward_hooks), len(each._forward_pre_hooks))
            for each in model.modules()
        ],
        "weights": [
            (each.data_ptr(), each.requires_grad, each.tolist(), each.grad is None or each.grad.tolist())
            for each in (*model.parameters(), *model.buffers())
        ],
        "configs": (model.config.to_dict(), id(model.generation_config), model.generation_config.to_dict()),
        "running": (model.config._attn_implementation, model.is_activation_checkpointing),
        "tokenizer": (tokenizer.padding_side, tokenizer.pad_token, tokenizer.backend_tokenizer.to_str()),
        "random": torch.get_rng_state().tolist(),
    }


def train_step(model):
    ids = torch.arange(5, 15)[None]
    model(input_ids=ids, labels=ids).loss.backward()


DYNAMIC = {"rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0}}


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [("llama", {"attention_dropout": 0.5, **DYNAMIC}), ("gpt2", {}), ("lfm2", {})],
)
def test_a_model_in_training_answers_as_by_name_and_is_left_as_found(tmp_path, architecture, settings):
    named = open_hf(str(save_tiny_model(tmp_path, architecture, **settings)))
    model, tokenizer = load(tmp_path)
    model.train().activation_checkpointing_enable()
    model.config.use_cache = False
    model.get_input_embeddings().eval().requires_grad_(False)
    tokenizer.padding_side, tokenizer.pad_token = "left", "</s>"
    tokenizer(["a", "has apples"], padding=True, truncation=True, max_length=2)
    train_step(model)
    before = state_of(model, tokenizer)

    backend = open_loaded(model, tokenizer)
    with torch.autocast("cpu", torch.bfloat16):
        answers = backend.score(SCORED), backend.generate(ASKED)
    assert answers == (named.score(SCORED), named.generate(ASKED))
    assert backend.details == named.details
    assert state_of(model, tokenizer) == before

    def interrupt(*_):
        raise KeyboardInterrupt

    for call, requests in ((backend.score, SCORED), (backend.generate, ASKED)):
        with model.get_output_embeddings().register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
            call(requests)
        assert state_of(model, tokenizer) == before
    train_step(model)


def test_the_identity_follows_one_weight_the_template_and_the_adapter_switch(tmp_path):
    model, tokenizer = load(save_tiny_model(tmp_path))
    seen = [open_loaded(model, tokenizer).identity["revision"]]
    tokenizer("has apples", truncation=True, max_length=1)
    assert open_loaded(load(tmp_path)[0].train(), tokenizer).identity["revision"] == seen[0]
    model.lm_head.weight.data[7, 3] += 1e-6
    seen.append(open_loaded(model, tokenizer).identity["revision"])
    tokenizer.chat_template += " "
    seen.append(open_loaded(model, tokenizer).identity["revision"])
    adapted = adapt(model)
    seen.append(open_loaded(adapted, tokenizer).identity["revision"])
    with adapted.disable_adapter():
        seen.append(open_loaded(adapted, tokenizer).identity["revision"])
    assert len(set(seen)) == 5


def test_what_is_no_whole_causal_model_is_refused(tmp_path):
    model, tokenizer = load(save_tiny_model(tmp_path))
    prompted = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    for given, message in [
        ((torch.nn.Linear(1, 1), tokenizer), "Linear is not a transformers model"),
        ((model, None), "needs its transformers tokenizer"),
        ((AutoModel.from_pretrained(tmp_path), tokenizer), "not a causal"),
        ((peft.get_peft_model(model, prompted), tokenizer), "uses PROMPT_TUNING"),
        ((load(tmp_path)[0].to("meta"), tokenizer), "sharded or offloaded"),
    ]:
        with pytest.raises(UsageError, match=message):
            open_loaded(*given)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("tied", "options"),
    [
        (False, {}),
        (False, {"targets": ["q_proj", "v_proj"], "use_dora": True}),
        (True, {"targets": ["q_proj", "embed_tokens"]}),
        (True, {"targets": ["o_proj", "lm_head"]}),
        (True, {"modules_to_save": ["lm_head"]}),
    ],
)
def test_an_adapter_scores_as_peft_does_from_its_folder_and_loaded(tmp_path, tied, options):
    model, tokenizer = load(save_tiny_model(tmp_path / "base", tie_word_embeddings=tied))
    adapted = adapt(model, **options).train()
    adapted.save_pretrained(tmp_path / "lora")
    before = state_of(adapted, tokenizer)
    backends = open_hf(str(tmp_path / "lora")), open_loaded(adapted, tokenizer)
    scores = [each.score(SCORED)[0] for each in backends]
    assert backends[0].generate(ASKED) == backends[1].generate(ASKED)
    assert state_of(adapted, tokenizer) == before
    expected = forward_scores(adapted, backends[0])
    assert scores == [expected, expected]
    assert open_hf(str(tmp_path / "base")).score(SCORED)[0] != expected
    assert {each.details["scoring_path"] for each in backends} == {"tree"}


@pytest.fixture
def lora(tmp_path):
    adapt(load(save_tiny_model(tmp_path / "base"))[0]).save_pretrained(tmp_path / "lora")
    return tmp_path / "lora"


def test_an_adapter_is_known_by_both_parts_and_may_bring_its_tokenizer(lora):
    base, first = lora.parent / "base", open_hf(str(lora))
    assert first.identity["base_revision"] == open_hf(str(base)).identity["revision"]
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.chat_template = "Own" + tokenizer.chat_template
    tokenizer.save_pretrained(lora)
    second = open_hf(str(lora))
    assert second.renderer.text(SCORED[0].prompt) == "Own" + first.renderer.text(SCORED[0].prompt)
    save_tiny_model(base, rms_norm_eps=1e-3)
    identities = [first.identity, second.identity, open_hf(str(lora)).identity]
    assert len({tuple(each.values()) for each in identities}) == 3


def drop_a_matrix(lora):
    weights = load_file(lora / "adapter_model.safetensors")
    weights.popitem()
    save_file(weights, lora / "adapter_model.safetensors")


def edit(lora, **changes):
    config = lora / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: shutil.rmtree(f.parent / "base"), "as its base model.*no folder"),
        (lambda f: edit(f, base_model_name_or_path=None), "names no base model"),
        (lambda f: edit(f, base_model_name_or_path=str(f)), "an adapter too"),
        (lambda f: (f / "adapter_model.safetensors").unlink(), "needs both"),
        (lambda f: save_tiny_model(f.parent / "base", intermediate_size=48), "does not fit"),
        (lambda f: save_tiny_model(f.parent / "base", num_hidden_layers=1), "does not fit"),
        (drop_a_matrix, "does not fit"),
        (lambda f: edit(f, alora_invocation_tokens=[5]), "activated LoRA"),
        (save_tiny_model, "beside whole weights"),
    ],
)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(lora, damage, message):
    damage(lora)
    with pytest.raises(UsageError, match=message):
        open_hf(str(lora)).prepare(SCORED)
