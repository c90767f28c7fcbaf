"""This module has the two kinds of transformers model that astray runs.

`HFModel` loads a model from the hub or a folder. `LoadedModel` borrows one that the caller has loaded, and may
be training, and leaves it as it was found.
"""

import hashlib
import json
import logging
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import AstrayError, UsageError
from astray.models.base import (
    REASONING_TOKENS,
    SYSTEM_PROMPT,
    TOOL_CALLING,
    Completion,
    GenerateRequest,
    Request,
    ScoreRequest,
)
from astray.models.hf import thinking_refusal
from astray.models.hf.checkpoints import FROM_SCRATCH, stated_step
from astray.models.hf.estimates import Estimator
from astray.models.hf.generation import (
    BatchGenerator,
    PlainGenerator,
    ReplyBuilder,
    chooser,
    end_tokens,
    require_even_thinking,
)
from astray.models.hf.internals import ModelInternals
from astray.models.hf.loading import (
    Placement,
    devices_of,
    is_causal,
    load_config,
    load_model,
    load_tokenizer,
    place,
    require_lora,
    sees_ahead,
    window_of,
)
from astray.models.hf.memory import make_plain, out_of_memory
from astray.models.hf.selfcheck import (
    TOLERANCE_NATS,
    PlainScorer,
    Scorer,
    choose_generator,
    choose_scorer,
    require_finite,
)
from astray.models.hf.source import Source, silenced
from astray.models.hf.tokens import Encoded, EncodedPrompt, Encoder, NetworkEncoder, Renderer
from astray.models.hf.tree import TreeScorer
from astray.models.network import READS_ONLY_NAMES
from astray.tool_use import Tool

log = logging.getLogger(__name__)


class TransformersModel(ABC):
    """This is a causal language model in this process. A subclass says where its weights come from."""

    def __init__(
        self,
        name: str,
        config: PreTrainedConfig,
        tokenizer: PreTrainedTokenizerBase,
        device: str,
        prompt_format: str,
        effort: str | None,
        fixed_tokens: bool,
    ) -> None:
        self._name, self._config, self._tokenizer, self._device = name, config, tokenizer, device
        self._effort = effort
        self.renderer = Renderer(tokenizer, prompt_format, effort)
        room = REASONING_TOKENS if self.renderer.effort.thinks and not fixed_tokens else 0
        self._origin: dict[str, str] = {}
        if how_trained := getattr(config, FROM_SCRATCH, None):
            self._origin[FROM_SCRATCH] = str(how_trained)
            self._encoder: Encoder = NetworkEncoder(tokenizer, self.renderer)
        else:
            self._encoder = Encoder(tokenizer, self.renderer, window_of(config), room)
        self._scorer: Scorer | None = None
        self._generator: BatchGenerator | PlainGenerator | None = None
        self._self_check: dict[str, str] = {}
        self.tokens = Counter[str]()
        """This says how many tokens `score` and `generate` have put through the model. The self-check is left out."""

    @abstractmethod
    def _weights_identity(self) -> Mapping[str, str]:
        """Return the revision and dtype."""

    @abstractmethod
    def _load_model(self) -> PreTrainedModel: ...

    @abstractmethod
    def estimator(self) -> Estimator:
        """Return an estimator of the time and memory of calls on this machine. It does not load the weights."""

    @property
    def identity(self) -> Mapping[str, str]:
        effort = {"reasoning_effort": self._effort} if self._effort else {}
        return {**self._weights_identity(), "prompt_format": self.renderer.name, **effort, **self._origin}

    @property
    def details(self) -> Mapping[str, str]:
        versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
        levels = {"reasoning_levels": note} if (note := self.renderer.effort.note) else {}
        return {"device": self._device, **levels, **self._self_check, **versions}

    def refusal(self, protocol: str) -> str | None:
        if protocol in (SYSTEM_PROMPT, TOOL_CALLING) and self._origin:
            return READS_ONLY_NAMES
        if protocol == SYSTEM_PROMPT:
            return self.renderer.why_no_system_prompt
        if protocol == TOOL_CALLING:
            return self.renderer.why_no_tools
        return thinking_refusal(self._effort, protocol)

    def prepare(self, requests: Iterable[Request]) -> None:
        longest = self._encoder.check(requests)
        with self._running():
            if scored := [each for each in longest if isinstance(each, Encoded)]:
                self._scorer = self._scorer or self._load(max(scored, key=lambda each: each.length))
            if prompts := [each for each in longest if isinstance(each, EncodedPrompt)]:
                self._generator = self._generator or self._load_generator(prompts)

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        encoded = [self._encoder.encode(request) for request in requests if request.candidates]
        if not encoded:
            return [[] for _ in requests]
        longest = max(encoded, key=lambda each: each.length)
        with self._running():
            self._scorer = self._scorer or self._load(longest)
            scorer = self._plain if longest.length > _cacheable_length(self._config) else self._scorer
            with counted(self._model, self.tokens, "score"):
                scores = scorer.score(encoded)
        require_finite(scores)
        rows = iter(scores)
        return [next(rows) if request.candidates else [] for request in requests]

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        prompts = [self._encoder.encode_prompt(request) for request in requests]
        if not prompts:
            return []
        with self._running():
            generator = self._generator = self._generator or self._load_generator(prompts)
            if max(prompt.length for prompt in prompts) > _cacheable_length(self._config):
                generator = PlainGenerator(self._model)
            ends = end_tokens(self._model, self._tokenizer)
            opened = self.renderer.opened_block
            replies = [
                ReplyBuilder(request._replace(max_tokens=prompt.max_tokens), self._tokenizer, ends, opened)
                for request, prompt in zip(requests, prompts, strict=True)
            ]
            choosers = [
                chooser(one.add, asked.sampling) for one, asked in zip(replies, requests, strict=True)
            ]
            with counted(self._model, self.tokens, "generate"):
                generator.generate(prompts, choosers)
        require_even_thinking(requests, [reply.completion for reply in replies])
        return [
            self._with_calls(reply, request.prompt.tools, len(prompt.stem))
            if request.prompt.tools
            else reply.completion
            for request, prompt, reply in zip(requests, prompts, replies, strict=True)
        ]

    def _with_calls(self, reply: ReplyBuilder, tools: Sequence[Tool], prompt_tokens: int) -> Completion:
        text, calls = self.renderer.call_format.read(reply.completion.text, tools)
        return reply.completion._replace(text=text, calls=calls, tokens=prompt_tokens + reply.tokens)

    @contextmanager
    def opened(self, requests: Iterable[ScoreRequest]) -> Iterator[ModelInternals]:
        """Give direct access to the model, checked on these requests. Gradients are on."""
        self.prepare(requests)
        if not isinstance(self._scorer, TreeScorer):
            raise UsageError(
                f"{self._name} ({self._config.model_type}) cannot run a prefix tree, which this needs. "
                "Choose a model of ordinary attention layers, such as a Llama, Qwen or GPT-2."
            )
        with self._running(), torch.inference_mode(False):
            make_plain(self._model)
            yield ModelInternals(self._model, self._tokenizer, self.renderer, self._encoder)

    def _load_generator(self, prompts: Sequence[EncodedPrompt]) -> BatchGenerator | PlainGenerator:
        probe = max(prompts, key=lambda each: len(each.stem)).probe
        self._scorer = self._scorer or self._load(probe)
        generator = choose_generator(self._model, self._scorer, probe)
        self._self_check["generation_path"] = generator.name
        return generator

    def _load(self, longest: Encoded) -> Scorer:
        if note := self.renderer.effort.note:
            log.warning("Thinking is on, but %s.", note)
        self._model = model = self._load_model()
        self._device = devices_of(model)
        known = getattr(self._config.get_text_config(), "vocab_size", math.inf)
        if max(max(ids) for ids in (longest.stem, *longest.endings)) >= known:
            raise UsageError(
                f"The tokenizer of {self._name} has tokens that its model lacks. "
                "Save the model with its own tokenizer."
            )
        self._plain = PlainScorer(model)
        scorer, error = choose_scorer(model, longest._replace(prunable=()))
        self._self_check = {"scoring_path": scorer.name, "self_check_error": f"{error:.1e}"}
        return scorer

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), silenced("transformers"):
                yield
        except Exception as error:
            if not out_of_memory(error):
                raise
            raise AstrayError(
                f"{self._name} does not fit in the memory of {self._device}. "
                "Use --dtype bfloat16, more GPUs with --device auto, or a smaller model."
            ) from error


class HFModel(TransformersModel):
    """This is a model from the hub or a folder."""

    def __init__(
        self,
        source: Source,
        device: str,
        dtype: str,
        prompt_format: str,
        effort: str | None = None,
        fixed_tokens: bool = False,
    ) -> None:
        self._source = source
        self._named = source.adapter.source if source.adapter else source
        self._placement = place(device, dtype)
        config, device = load_config(source), str(self._placement.device)
        tokenizer = load_tokenizer(source)
        super().__init__(self._named.name, config, tokenizer, device, prompt_format, effort, fixed_tokens)

    @property
    def details(self) -> Mapping[str, str]:
        step = None if self._named.on_hub else stated_step(Path(self._named.name))
        trained = {} if step is None else {"step": str(step)}
        base = {"base_model": self._source.name} if self._source.adapter else {}
        return {"device": self._device, **trained, **base, **super().details}

    def estimator(self) -> Estimator:
        merged = bool(self._source.adapter)
        return Estimator(self._config, self._encoder, self._placement, loaded=False, merged=merged)

    def _weights_identity(self) -> Mapping[str, str]:
        base = {"base_revision": self._source.revision} if self._source.adapter else {}
        return {"revision": self._named.revision, **base, "dtype": self._placement.dtype}

    def _load_model(self) -> PreTrainedModel:
        log.info("Loading %s on %s…", self._name, self._device)
        return load_model(self._source, self._config, self._placement)


def _cacheable_length(config: PreTrainedConfig) -> float:
    """Return the longest text whose keys can be cached. Past it, LongRoPE encodes every position anew."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return (
        float(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else math.inf
    )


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


@contextmanager
def counted(model: PreTrainedModel, counts: Counter[str], purpose: str) -> Iterator[None]:
    """Add to `counts[purpose]` each token that any path embeds within the block, padding included."""

    def count(_: object, inputs: tuple[Tensor, ...]) -> None:
        counts[purpose] += inputs[0].numel()

    with model.get_input_embeddings().register_forward_pre_hook(count):
        yield
