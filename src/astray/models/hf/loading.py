"""Reads a model's config, tokenizer and weights, and refuses any that would give meaningless scores."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.quantizers.auto import AutoHfQuantizer
from transformers.utils.logging import set_tqdm_hook

from astray.errors import AstrayError, UsageError
from astray.models.hf.adapters import merge_adapter
from astray.models.hf.configs import auto_class, quantization_of
from astray.models.hf.devices import Placement
from astray.models.hf.memory import out_of_memory
from astray.models.hf.selfcheck import TOLERANCE_NATS
from astray.models.hf.source import Source, silenced
from astray.models.hf.weights import compact_dtype, computing_in_float32, pack, stored_in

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
