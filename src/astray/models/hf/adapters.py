"""Merges a LoRA adapter into its base model."""

import warnings
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.errors import UsageError
from astray.models.hf.configs import quantization_of
from astray.models.hf.memory import out_of_memory
from astray.models.hf.selfcheck import TOLERANCE_NATS, reason_for
from astray.models.hf.source import Adapter

_MERGE = "Merge it yourself (peft's merge_and_unload, then save_pretrained), and give that folder."


def require_lora(config: Any, name: str) -> None:
    """Refuse the methods that act outside the layers, on the prompt or from some token on."""
    if config.peft_type != "LORA" or getattr(config, "alora_invocation_tokens", None):
        kind = "activated LoRA" if config.peft_type == "LORA" else config.peft_type.value
        raise UsageError(f"{name} uses {kind}, and astray applies only LoRA. {_MERGE}")


def merge_adapter(base: PreTrainedModel, adapter: Adapter) -> PreTrainedModel:
    """Return the base with the adapter in its weights, checked against peft's own forward pass."""
    name = adapter.source.name
    if quantization_of(base.config):
        raise UsageError(
            f"The base model of {name} is quantized, so merging would round the adapter away. Name the "
            "unquantized model in adapter_config.json, or give the loaded PeftModel in Python."
        )
    try:
        # A new LoRA layer is filled at random before its weights are read.
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]), torch.no_grad():
            adapted = _with_adapter(base, adapter)
            expected = _log_probabilities(adapted)
            _untie(base)
            model: PreTrainedModel = adapted.merge_and_unload()
            error = (expected.exp() * (_log_probabilities(model) - expected).abs()).sum(-1).max()
    except Exception as failure:  # peft, torch and each file format raise their own classes.
        if out_of_memory(failure) or isinstance(failure, UsageError):
            raise
        raise UsageError(
            f"The adapter {name} does not fit its base model ({reason_for(failure).rstrip('. :')}). "
            f"Check base_model_name_or_path in its adapter_config.json. Or: {_MERGE}"
        ) from failure
    if error > TOLERANCE_NATS[model.dtype]:
        raise UsageError(
            f"Merging the adapter {name} moves its scores by {float(error):.2g} nats. "
            "Use --dtype float32, or give the loaded PeftModel in Python."
        )
    # peft froze the base, and `train` and `explain` need gradients.
    model.requires_grad_().eval()
    return model


def _with_adapter(base: PreTrainedModel, adapter: Adapter) -> Any:
    # peft is slow to import, and only an adapter needs it.
    from peft import PeftConfig, PeftModel

    config = PeftConfig.from_pretrained(str(adapter.folder))
    require_lora(config, adapter.source.name)
    return PeftModel.from_pretrained(
        base, adapter.folder, config=config, strict_adapter_check="error", torch_device="cpu"
    ).eval()


def _untie(model: PreTrainedModel) -> None:
    """Give the head its own weights if it shares the embedding's and either has LoRA, or both would get it."""
    from peft.tuners.lora import LoraLayer

    ends: list[Any] = [model.get_input_embeddings(), model.get_output_embeddings()]
    embedding, head = (getattr(each, "base_layer", each) for each in ends)
    if any(isinstance(each, LoraLayer) for each in ends) and head.weight is embedding.weight:
        head.weight = torch.nn.Parameter(head.weight.clone())
        model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False


def _log_probabilities(model: Any) -> Tensor:
    logits: Tensor = model(input_ids=torch.arange(5, 13, device=model.device)[None], use_cache=False).logits
    return logits.float().log_softmax(-1)
