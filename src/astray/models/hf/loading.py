"""This module reads a model's config, tokenizer and weights onto a device, and merges a LoRA adapter into it.

It refuses any model that would give meaningless scores.

Offline, a hub model's adapter is noticed only if its `adapter_config.json` is in the cache. That file is fetched
whenever the model is opened online.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.quantizers.auto import AutoHfQuantizer
from transformers.utils.logging import set_tqdm_hook

from astray.errors import AstrayError, UsageError
from astray.models.hf.memory import (
    auto_class,
    compact_dtype,
    computing_in_float32,
    out_of_memory,
    pack,
    quantization_of,
    stored_in,
    weight_bytes,
)
from astray.models.hf.selfcheck import TOLERANCE_NATS, reason_for
from astray.models.hf.source import Adapter, Source, silenced

WEIGHTS_SHARE = 0.8
"""This is the share of a GPU's free memory for weights when a model may span cards. The rest is working memory."""


class Placement(NamedTuple):
    device: torch.device
    dtype: str
    spreads: bool = False
    """This says whether layers that do not fit on `device` go to the next cards."""

    def options(self, config: PreTrainedConfig) -> dict[str, Any]:
        """Return the arguments for `from_pretrained`. Weights go straight to a GPU, without a copy in main memory."""
        if self.device.type != "cuda":
            return {}
        if not self.spreads:
            return {"device_map": self.device}
        # Only the quantizer knows its layers' sizes, and whether it will unpack them on this card. So
        # transformers places such a model, and `finish` refuses it if some is left over.
        needed = None if quantization_of(config) else weight_bytes(config, self.dtype, "cuda")
        room: dict[int | str, int] = {}
        # Asking a card for its memory takes some of it, so the later ones are asked only if they are needed.
        for card in range(torch.cuda.device_count()):
            room[card] = int(torch.cuda.mem_get_info(card)[0] * WEIGHTS_SHARE)
            if needed and needed <= room[0]:
                return {"device_map": self.device}
        if needed and needed > sum(room.values()):
            raise torch.OutOfMemoryError
        # Without a limit, layers that fit nowhere would need a folder to be offloaded to.
        return {"device_map": "sequential", "max_memory": room | {"cpu": 1 << 60}}

    def finish(self, model: PreTrainedModel) -> None:
        if not self.spreads:
            torch.nn.Module.to(model, self.device)
        elif not all(parameter.is_cuda for parameter in model.parameters()):
            raise torch.OutOfMemoryError
        model.eval()


def place(device: str, dtype: str) -> Placement:
    """Resolve the device and dtype. `auto` is the fastest device, with bfloat16 if its GPU has it, else float32."""
    # A card is counted even if its driver is too old for this build of torch.
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [f"cuda:{index}" for index in range(cards)]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(device, device)
    if wanted not in present:
        raise UsageError(f"Device {device!r} is not available here. Use --device {' or '.join(present)}.")
    if dtype == "auto":
        halved = wanted.startswith("cuda") and torch.cuda.get_device_capability(wanted) >= (8, 0)
        dtype = "bfloat16" if halved else "float32"
    return Placement(torch.device(wanted), dtype, spreads=device == "auto" and cards > 1)


def devices_of(model: PreTrainedModel) -> str:
    return ", ".join(dict.fromkeys(str(parameter.device) for parameter in model.parameters()))


WINDOW_FIELDS = ("max_position_embeddings", "max_seq_len", "seq_length")


def window_of(config: PreTrainedConfig) -> int | None:
    """Return the most tokens that the model takes, or None if it states no limit."""
    sizes = (getattr(config.get_text_config(), field, None) for field in WINDOW_FIELDS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def load_config(source: Source) -> PreTrainedConfig:
    with _reading(source, "config"):
        config: PreTrainedConfig = transformers.AutoConfig.from_pretrained(source.location, **source.options)
    if not is_causal(config):
        raise _not_causal(source, config)
    # transformers would skip an unknown method, and read the packed numbers as ordinary weights.
    with _reading(source, "config"):
        method = quantization_of(config)
        readable = not method or AutoHfQuantizer.supports_quant_method(method)
    if not readable:
        raise UsageError(
            f"{source.name} is quantized by a method that transformers {transformers.__version__} does not "
            f"know ({method.get('quant_method')}). Choose the unquantized model, or serve it with vLLM."
        )
    return config


def load_tokenizer(source: Source) -> PreTrainedTokenizerBase:
    """Return an adapter's own tokenizer if it has one, else the model's."""
    options = {}
    if source.adapter and any(source.adapter.folder.glob("tokenizer*")):
        # The config has a say in the tokenizer's class, and an adapter has none.
        source, options = source.adapter.source, {"config": load_config(source)}
    with _reading(source, "tokenizer"):
        tokenizer: PreTrainedTokenizerBase = transformers.AutoTokenizer.from_pretrained(
            source.location, **source.options, **options
        )
    # Without tokenizer files, transformers makes up a tokenizer that knows only special tokens.
    if not set(tokenizer.encode("has apples")) - set(tokenizer.all_special_ids):
        raise _unreadable(source, "tokenizer", "it has no vocabulary")
    return tokenizer


def load_model(source: Source, config: PreTrainedConfig, placement: Placement) -> PreTrainedModel:
    """Return the model, ready to score. On a CPU its weights may be compact or packed, until `make_plain`."""
    if placement.device.type != "cpu":
        return _read_model(source, config, placement)
    with quietly(), torch.inference_mode(False):
        model = _compact_model(source, config, placement)
        if model is None:
            model = _read_model(source, config, placement)
            pack(model)
    return model


def _compact_model(source: Source, config: PreTrainedConfig, placement: Placement) -> PreTrainedModel | None:
    """Return the model with its weights as they are stored, or None if that would not equal float32 weights."""
    # A merged adapter has more digits than half precision holds.
    if source.adapter or not (dtype := compact_dtype(config, placement.dtype)):
        return None
    stored = _read_model(source, config, placement._replace(dtype=str(dtype).removeprefix("torch.")))
    with _reading(source, "weights"):
        exact = source.folder and stored_in(source.folder, dtype)
    return computing_in_float32(stored) if exact else None


def _read_model(source: Source, config: PreTrainedConfig, placement: Placement) -> PreTrainedModel:
    # Weights that are made in inference mode could not be trained.
    with _reading(source, "weights"), torch.inference_mode(False):
        loaded: Any = auto_class(config).from_pretrained(
            source.location,
            dtype=getattr(torch, placement.dtype),
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are listed in the report, and refused below by name.
            **placement.options(config),
            **source.options,
        )
    model: PreTrainedModel = loaded[0]
    report = loaded[1]
    if random := sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}):
        raise UsageError(
            f"The checkpoint {source.name} lacks weights that its config needs ({len(random)}, such as "
            f"{random[0]}), so its scores would be random. Save the whole causal language model again."
        )
    if not quantization_of(config) and (ignored := _ignored_parts(model, report["unexpected_keys"])):
        raise UsageError(
            f"The checkpoint {source.name} has weights that its config would ignore ({len(ignored)}, such as "
            f"{ignored[0]}), so another model would run. Merge any adapter, and save the model again."
        )
    with torch.inference_mode(False):
        placement.finish(model)
    if auto_class(config) is not transformers.AutoModelForCausalLM:
        with _reading(source, "text model"):
            both_ways = sees_ahead(model)
        if both_ways:
            raise _not_causal(source, config)
    if source.adapter:
        with quietly(), torch.inference_mode(False):
            return merge_adapter(model, source.adapter)
    return model


def _ignored_parts(model: PreTrainedModel, unexpected: Iterable[str]) -> list[str]:
    """Return the unused weights inside linear layers, such as adapters and scales.

    Whole unused towers or heads are harmless.
    """
    linear = tuple(f"{name}." for name, part in model.named_modules() if isinstance(part, torch.nn.Linear))
    return sorted(key for key in unexpected if key.startswith(linear))


def sees_ahead(model: PreTrainedModel) -> bool:
    """Return whether later tokens change earlier logits. Some image-text models read their prompt both ways."""
    texts = torch.tensor([[5, 6, 7, 8], [5, 6, 9, 10]], device=model.device)
    with torch.no_grad():
        logits = model(input_ids=texts, use_cache=False).logits[:, :2]
    one, other = logits.float().log_softmax(-1)
    return bool((one - other).abs().max() > TOLERANCE_NATS[model.dtype])


def _not_causal(source: Source, config: PreTrainedConfig) -> UsageError:
    kind = (config.architectures or [config.model_type])[0]
    return UsageError(
        f"{source.name} is not a causal language model (it is a {kind}). "
        "Choose one that predicts the next token, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct."
    )


def is_causal(config: PreTrainedConfig) -> bool:
    text = config.get_text_config()
    # transformers also has causal classes for BERT and its kin, which would see the tokens being scored.
    encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    other_head = re.compile(r"For(?!CausalLM|ConditionalGeneration)[A-Z]")
    return (
        auto_class(config) is not None
        and not (encoder or config.is_encoder_decoder)
        and not any(other_head.search(name) for name in config.architectures or ())
        and getattr(text, "use_bidirectional_attention", None) not in (True, "all")
        and getattr(text, "is_causal", None) is not False
    )


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers' logs and progress bars for the length of the block. Downloads keep their bars."""
    hook = set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        with silenced("transformers"), silenced("huggingface_hub"):
            yield
    finally:
        set_tqdm_hook(hook)


@contextmanager
def _reading(source: Source, part: str) -> Iterator[None]:
    """Turn any failure to load this part of a model into one error that names the fix."""
    try:
        with quietly():
            yield
    except Exception as error:  # Each file format's parser raises its own classes.
        if out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise UsageError(
                f"{source.name} needs its own Python code, which astray does not run. "
                "Choose a version of the model that transformers supports itself."
            ) from error
        raise _unreadable(source, part, str(error).strip().partition("\n")[0].rstrip(". :")) from error


def _unreadable(source: Source, part: str, reason: str) -> AstrayError:
    if source.cached_copy:
        return AstrayError(
            f"The cached copy of {source.name} has no usable {part}, and the Hugging Face hub cannot be "
            "used. Check the network, HF_HUB_OFFLINE and your login, then run again."
        )
    if "does not recognize this architecture" in reason:
        return UsageError(
            f"transformers {transformers.__version__} does not know the architecture of {source.name}. "
            "Choose another model, or run: pip install --upgrade transformers"
        )
    problem = f"Cannot load the {part} of {source.name}: {reason}."
    if source.on_hub:
        return AstrayError(f"{problem} Check the network and the free disk space, or choose another model.")
    return UsageError(f"{problem} Save both model and tokenizer there with save_pretrained.")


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
