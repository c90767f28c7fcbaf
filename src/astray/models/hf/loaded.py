"""A model that the caller has loaded, and may be training. It is borrowed for each call, and left as found."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.hf.adapters import require_lora
from astray.models.hf.backend import TransformersModel
from astray.models.hf.devices import Placement, devices_of
from astray.models.hf.estimates import Estimator
from astray.models.hf.loading import is_causal, sees_ahead
from astray.models.hf.replies import end_tokens
from astray.models.hf.selfcheck import TOLERANCE_NATS

_HASHED_AT_ONCE = 1 << 24
_ADAPTER_STATE = ("scaling", "active_adapters", "disable_adapters", "merged_adapters")
"""These attributes decide a peft layer's output, beside its weights."""
_INCIDENTAL = ("_name_or_path", "transformers_version", "use_cache")


class LoadedModel(TransformersModel):
    """This runs the caller's own weights, where they are and in their dtype."""

    def __init__(
        self, model: object, tokenizer: object, prompt_format: str, effort: str | None, fixed_tokens: bool
    ) -> None:
        self._borrowed = inner = _unwrapped(model)
        if not isinstance(tokenizer, PreTrainedTokenizerBase):
            raise UsageError(
                f"A loaded model needs its transformers tokenizer, not {type(tokenizer).__name__}. "
                "Give the one from AutoTokenizer.from_pretrained."
            )
        _require_usable(inner)
        # Each call of a tokenizer resets its padding and truncation.
        own = deepcopy(tokenizer)
        name = f"the loaded {type(inner).__name__}"
        super().__init__(name, inner.config, own, devices_of(inner), prompt_format, effort, fixed_tokens)
        self._weights = {
            "revision": _fingerprint(inner, own),
            "dtype": str(inner.dtype).removeprefix("torch."),
        }

    def estimator(self) -> Estimator:
        placement = Placement(self._borrowed.device, self._weights["dtype"])
        return Estimator(self._config, self._encoder, placement, loaded=True)

    def _weights_identity(self) -> Mapping[str, str]:
        return self._weights

    def _load_model(self) -> PreTrainedModel:
        if sees_ahead(self._borrowed):
            raise _not_causal(self._borrowed)
        return self._borrowed

    @contextmanager
    def _running(self) -> Iterator[None]:
        with _evaluating(self._borrowed), super()._running():
            yield


@contextmanager
def _evaluating(model: PreTrainedModel) -> Iterator[None]:
    """Evaluate without dropout or autocast, then put back every module's attributes and the random state.

    A pass may set attributes too: dynamic RoPE replaces a buffer, with one that training could not use.
    """
    found = [(held, dict(held)) for module in model.modules() for held in (vars(module), module._buffers)]
    kind = model.device.type
    cards = {each.device.index for each in model.parameters() if each.is_cuda}
    try:
        for module in model.modules():
            # Not `eval()`, which some layers override to change their weights.
            module.training = False
            # accelerate's mixed precision wraps `forward` in autocast.
            if plain := vars(module).get("_original_forward"):
                module.forward = plain
        with torch.random.fork_rng(cards, device_type="cuda"), torch.autocast(kind, enabled=False):
            yield
    finally:
        for held, before in found:
            held.update(before)
            for added in held.keys() - before.keys():
                del held[added]


def _unwrapped(model: Any) -> PreTrainedModel:
    """Return the transformers model inside torch.compile, data parallelism and peft, whose LoRA layers stay in it."""
    if isinstance(model, PreTrainedModel):
        return model
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    if hasattr(model, "_orig_mod"):
        return _unwrapped(model._orig_mod)
    if hasattr(model, "get_base_model"):
        return _unwrapped(_inside_peft(model))
    raise UsageError(
        f"{type(model).__name__} is not a transformers model. Give one from AutoModelForCausalLM, "
        "a PeftModel of one, or a function from a prompt to a reply."
    )


def _inside_peft(model: Any) -> object:
    for name in model.active_adapters:
        require_lora(model.peft_config[name], "This PeftModel")
    return model.get_base_model()


def _require_usable(model: PreTrainedModel) -> None:
    if not (model.can_generate() and is_causal(model.config)):
        raise _not_causal(model)
    if model.dtype not in TOLERANCE_NATS:
        raise UsageError(f"The model is in {model.dtype}. Give one in float32, bfloat16 or float16.")
    # The marks of offloading, FSDP 2, DeepSpeed's stage 3 and FSDP 1.
    marks = ("device_mesh", "ds_id", "_fsdp_flattened", "_is_flat_param")
    if any(each.is_meta or any(hasattr(each, mark) for mark in marks) for each in model.parameters()):
        raise UsageError(
            "The model's weights are sharded or offloaded, so this process does not hold them all. "
            "Save a checkpoint and give hf:FOLDER, or give a function from a prompt to a reply."
        )


def _not_causal(model: PreTrainedModel) -> UsageError:
    return UsageError(
        f"This {type(model).__name__} is not a causal language model. Load it with AutoModelForCausalLM."
    )


def _fingerprint(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> str:
    """Hash every byte of the weights, with the config, the adapters' switches and the tokenizer."""
    tokenizer("")  # Clears the padding and truncation of the caller's last call.
    rules = getattr(tokenizer, "backend_tokenizer", None)
    settings = [
        {key: value for key, value in model.config.to_dict().items() if key not in _INCIDENTAL},
        [
            [getattr(layer, field, None) for field in _ADAPTER_STATE]
            for layer in model.modules()
            if hasattr(layer, "adapter_layer_names")
        ],
        rules.to_str() if rules else sorted(tokenizer.get_vocab().items()),
        tokenizer.chat_template,
        [tokenizer.bos_token, *sorted(end_tokens(model, tokenizer))],
    ]
    digest = hashlib.sha256(json.dumps(settings, default=str).encode())
    for name, tensor in chain(model.named_parameters(), model.named_buffers()):
        digest.update(f"{name}/{tensor.dtype}/{tuple(tensor.shape)}/".encode())
        for part in tensor.detach().reshape(-1).split(_HASHED_AT_ONCE):
            digest.update(part.cpu().view(torch.uint8).numpy().data)
    return f"sha256:{digest.hexdigest()[:40]}"
