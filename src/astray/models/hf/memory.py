"""This module decides how a model and its work are held in a device's memory.

`Capacity` sizes the passes to the device. On a CPU, a weight may be packed for speed, or kept in half precision
to save memory. To the model it is still an ordinary parameter, so no architecture needs code of its own.
"""

import logging
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
import transformers
from accelerate import init_empty_weights  # type: ignore[import-untyped]
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map_only
from transformers import PreTrainedConfig, PreTrainedModel

PASS_TOKENS = 640
"""A CPU pass has this many tokens: enough for fast products, while activations still fit the processor's cache."""
GPU_PASS_TOKENS = 4096
"""This is the most tokens in a GPU pass. The mask grows with their square, and a GPU is busy long before this."""
GPU_ROWS = 64
"""This is the most replies in a GPU batch, which is as many as a run asks for in one call."""
FEWEST_TOKENS = 16
_NO_MEMORY = re.compile(r"out of memory|Invalid buffer size|can't allocate memory|not enough memory")
"""These are the words of the plain RuntimeError that MPS and the CPU's allocator raise."""


def out_of_memory(error: Exception) -> bool:
    """Return whether this is any device's way to say that its memory ran out."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


@dataclass
class Capacity:
    tokens: int
    """This is the most tokens in one forward pass."""
    cached: int = 24_576
    """This is the most tokens whose keys and values a batch of replies may hold, beside the worked examples."""
    rows: int = 32
    """This is the most replies that grow side by side."""

    def shrink(self) -> bool:
        """Halve the capacity after the device ran out of memory. Return False if it is as small as can be."""
        if self.tokens <= FEWEST_TOKENS and self.rows == 1:
            return False
        self.tokens = min(self.tokens, max(self.tokens // 2, FEWEST_TOKENS))
        self.cached, self.rows = self.cached // 2, max(self.rows // 2, 1)
        return True


def capacity_for(model: PreTrainedModel) -> Capacity:
    """Size the work to the device. On GPUs, activations get a quarter of free memory and keys and values half."""
    cards = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
    if not cards:
        return Capacity(PASS_TOKENS)
    return gpu_capacity(model, min(map(free_on, cards)), len(cards))


def gpu_capacity(model: PreTrainedModel, free_bytes: int, cards: int) -> Capacity:
    config, size = model.config.get_text_config(), model.dtype.itemsize
    # Layers may differ, as Gemma 4's do, and then the config refuses to give one value for all.
    layers = list(config.per_layer_config)
    heads = max(layer.num_attention_heads for layer in layers)
    stored = 2 * sum(map(key_width, layers)) * size / cards
    # A token's logits in float32 and in the model's dtype, a layer's activations, and its attention weights.
    active = config.vocab_size * (4 + size) + 24 * config.hidden_size * size + heads * GPU_PASS_TOKENS * 4
    tokens = min(max(int(free_bytes / 4 / (active + stored)), FEWEST_TOKENS), GPU_PASS_TOKENS)
    return Capacity(tokens, int(free_bytes / 2 / stored), min(tokens, GPU_ROWS))


def key_width(layer: PreTrainedConfig) -> int:
    """Return how many numbers one token's keys take in this layer."""
    heads = layer.num_attention_heads
    head_size = getattr(layer, "head_dim", None) or layer.hidden_size // heads
    return int((getattr(layer, "num_key_value_heads", None) or heads) * head_size)


def free_on(card: torch.device) -> int:
    held = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return torch.cuda.mem_get_info(card)[0] + held


State = TypeVar("State")

SHORT_OPENING = 512
CACHED_LONG, CACHED_SHORT = 2, 8
"""A sweep visits its long sets of examples one after another, and one state of a large model takes gigabytes.

`measure` goes round a few short sets in every round.
"""


def prefix_cached(run: Callable[[tuple[int, ...]], State]) -> Callable[[tuple[int, ...]], State]:
    """Wrap a function from an opening to the model's state after it, so that the latest states are remembered.

    An opening is always run by itself and its state never written to, so a hit equals a miss bit for bit.
    """
    short, long = lru_cache(CACHED_SHORT)(run), lru_cache(CACHED_LONG)(run)
    return lambda opening: short(opening) if len(opening) <= SHORT_OPENING else long(opening)


def cached_tokens(openings: Iterable[int]) -> int:
    """Return how many tokens `prefix_cached` may hold of openings of these lengths."""
    lengths = sorted(openings)
    short, long = (
        [one for one in lengths if one <= SHORT_OPENING],
        [one for one in lengths if one > SHORT_OPENING],
    )
    return sum(short[-CACHED_SHORT:]) + sum(long[-CACHED_LONG:])


def auto_class(config: PreTrainedConfig) -> Any:
    """Return the class that loads this model for next-token prediction, or None. An image-text model gets only text."""
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return transformers.AutoModelForImageTextToText
    return None


def quantization_of(config: PreTrainedConfig) -> dict[str, Any]:
    """Return the settings by which the checkpoint is quantized. They are empty if it is not."""
    stated = (getattr(each, "quantization_config", None) for each in (config, config.get_text_config()))
    return dict(next(filter(None, stated), {}))


SLICE_NUMBERS = 1 << 20
"""A weight is converted in slices of this size, small enough to stay in the processor's cache until used."""
LONG_PASS_TOKENS, LONG_PASS_SLICES = 128, 32
"""A pass of so many tokens converts so many slices at once, because it gains more from large products."""
BLOCK_ROWS = 128
"""A slice has a multiple of this many rows, because the kernels are slow on a remainder."""
USUAL_TOKENS = 256
"""This is the size of pass that oneDNN chooses its layout for. The layout serves any size."""


@cache
def prefers_onednn(dtype: torch.dtype) -> bool:
    """Return whether oneDNN's kernels beat torch's usual route here. For float32 that is MKL, which is slow on AMD.

    The processor's make decides, and not a timing, so that a machine always gives the same scores.
    """
    if not torch.backends.mkldnn.is_available():
        return False
    cpu = torch.cpu.get_capabilities()
    if dtype == torch.float32:
        return bool(cpu.get("avx512_f")) and "AMD" in cpu.get("cpu_name", "")
    return dtype == torch.bfloat16 and bool(cpu.get("avx512_bf16"))


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `functional.linear` on this CPU's faster route, without gradients."""
    if not (weight.is_mkldnn or prefers_onednn(weight.dtype)):
        return functional.linear(inputs, weight, bias)
    output: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


class Weight(Tensor):
    """This is a matrix that is held in another form than it shows.

    Any use but a product or a look-up makes it plain.
    """

    _held: Tensor
    _plain: nn.Parameter | None

    def __new__(cls, held: Tensor, dtype: torch.dtype) -> Self:
        self = Tensor._make_wrapper_subclass(cls, held.shape, dtype=dtype, device=held.device)
        self._held, self._plain = held, None
        return self

    def plain(self) -> nn.Parameter:
        """Return the ordinary parameter, which is used from now on."""
        if self._plain is None:
            with torch.inference_mode(False):
                self._plain = nn.Parameter(self._held.to_dense().to(self.dtype))
                self._held = self._plain.detach()
        return self._plain

    def _times(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            weight = args[1] if len(args) > 1 else None
            if isinstance(weight, Weight) and weight._plain is None:
                if func is functional.linear and len(args) == 3 and not _needs_gradient(args[0]):
                    if not args[0].numel():
                        return args[0].new_empty(*args[0].shape[:-1], len(weight))
                    return weight._times(args[0], args[2])
                if func is functional.embedding and not (weight._held.is_mkldnn or kwargs.get("max_norm")):
                    return func(args[0], weight._held, **kwargs).to(weight.dtype)
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = tree_map_only(Weight, lambda each: each.plain().detach(), (args, kwargs or {}))
        return func(*args, **kwargs)


class PackedWeight(Weight):
    """This weight is held in oneDNN's own layout, into which it would otherwise be copied for every product."""

    def __new__(cls, weight: Tensor) -> Self:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), USUAL_TOKENS)
        return super().__new__(cls, packed, weight.dtype)

    def _times(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        return product(inputs, self._held, bias)


class CompactWeight(Weight):
    """This weight is held in half precision, and converted to float32 a slice at a time. The conversion is exact."""

    def __new__(cls, weight: Tensor) -> Self:
        return super().__new__(cls, weight.detach(), torch.float32)

    def _times(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        height, width = self._held.shape
        numbers = SLICE_NUMBERS * (LONG_PASS_SLICES if inputs.numel() >= LONG_PASS_TOKENS * width else 1)
        step = min(max(numbers // width // BLOCK_ROWS, 1) * BLOCK_ROWS, height)
        buffer = _SCRATCH.take(step * width).view(step, width)
        if step == height:
            return product(inputs, buffer.copy_(self._held), bias)
        inputs, output = inputs.contiguous(), inputs.new_empty(*inputs.shape[:-1], height)
        for rows, columns in zip(self._held.split(step), output.split(step, -1), strict=True):
            columns.copy_(product(inputs, buffer[: len(rows)].copy_(rows)))
        return output if bias is None else output.add_(bias)


class _Scratch(threading.local):
    """This is the buffer for converted slices. Each thread has its own, as a process may run several models."""

    _buffer: Tensor | None = None

    def take(self, numbers: int) -> Tensor:
        if self._buffer is None or len(self._buffer) < numbers:
            with torch.inference_mode(False):
                self._buffer = torch.empty(numbers, dtype=torch.float32)
        return self._buffer[:numbers]


_SCRATCH = _Scratch()


def _needs_gradient(inputs: Tensor) -> bool:
    return torch.is_grad_enabled() and inputs.requires_grad


log = logging.getLogger(__name__)

COMPACT_FROM_BYTES = 2 << 30
"""A model that is smaller than this in float32 is converted whole, which is faster in short passes."""
SMALLEST_PACKED = 1 << 16
"""This is the fewest numbers in a weight that repay the overhead of a call to oneDNN."""
CHECKED_ROWS = 64
_HALVES = {torch.bfloat16: "BF16", torch.float16: "F16"}


def weight_bytes(config: PreTrainedConfig, dtype: str, device: str = "cpu", *, merged: bool = False) -> int:
    """Return the memory that a model's weights will take, without loading them. `merged` says that it gets an adapter.

    A quantized model is counted as if it were not.
    """
    shape: Any = skeleton(config)
    kind = getattr(torch, dtype)
    whole = int(shape.num_parameters() * kind.itemsize)
    if device != "cpu":
        return whole
    if not merged and compact_dtype(config, dtype):
        return whole - 2 * sum({id(each): each.numel() for each in _matrices(shape)}.values())
    head, embedding = shape.get_output_embeddings(), shape.get_input_embeddings()
    # A head that shares the embedding's weights gets a packed copy.
    if prefers_onednn(kind) and _packable(head) and head.weight is embedding.weight:
        return whole + int(head.weight.numel() * kind.itemsize)
    return whole


def compact_dtype(config: PreTrainedConfig, dtype: str) -> torch.dtype | None:
    """Return the half precision in which a CPU should hold this model, if it is large and is to compute in float32."""
    stored = config.dtype or config.get_text_config().dtype
    if dtype != "float32" or not isinstance(stored, torch.dtype) or stored not in _HALVES:
        return None
    large = not quantization_of(config) and skeleton(config).num_parameters() * 4 >= COMPACT_FROM_BYTES
    return stored if large else None


def stored_in(folder: Path, dtype: torch.dtype) -> bool:
    """Return whether the checkpoint's files hold every real number in this dtype. A config can be wrong about that."""
    found = set()
    for file in folder.glob("*.safetensors"):
        with safe_open(file, "pt") as tensors:
            found |= {tensors.get_slice(name).get_dtype() for name in tensors.keys()}  # noqa: SIM118
    return {each for each in found if "F" in each} == {_HALVES[dtype]}


def computing_in_float32(stored: PreTrainedModel) -> PreTrainedModel:
    """Return the model that loading in float32 would give, with its matrices left in the half precision of `stored`."""
    # Built anew, because a model's constants, such as Gemma's scale of embeddings, are rounded to its dtype.
    with init_empty_weights(include_buffers=False), torch.random.fork_rng([]):
        model: PreTrainedModel = type(stored)._from_config(deepcopy(stored.config), dtype=torch.float32)
    model.generation_config = stored.generation_config
    compact = _CheckedMaker(CompactWeight)
    made = {id(each): compact(each) for each in _matrices(stored)}
    for name, weight in stored.named_parameters(remove_duplicate=False):
        if made.get(id(weight)) is None:
            made[id(weight)] = nn.Parameter(weight.detach().float())
        owner, _, field = name.rpartition(".")
        _put(model.get_submodule(owner), field, made[id(weight)])
    saved = stored.state_dict().keys()
    for name, buffer in stored.named_buffers(remove_duplicate=False):
        if name in saved:
            model.get_buffer(name).copy_(buffer)
    model.eval()
    return model


def pack(model: PreTrainedModel) -> None:
    """Put the weights of linear layers in oneDNN's layout, if this CPU is faster with it."""
    if not prefers_onednn(model.dtype) or quantization_of(model.config):
        return
    packed, users = _CheckedMaker(PackedWeight), _users(model)
    layers: list[Any] = [each for each in model.modules() if _packable(each)]
    for layer in layers:
        if (weight := packed(layer.weight)) is not None:
            if users[id(layer.weight)] > 1:
                vars(layer)[_SHARED] = layer.weight
            _put(layer, "weight", weight)
    if layers:
        # The rest would keep the checkpoint's whole file in memory, which they are mapped from.
        for rest in model.parameters():
            if not isinstance(rest, Weight):
                rest.data = rest.data.clone()


def make_plain(model: PreTrainedModel) -> None:
    """Give the model ordinary parameters again, which can be read, trained and saved."""
    for module in model.modules():
        for field, weight in list(module.named_parameters(recurse=False)):
            if isinstance(weight, Weight):
                shared = vars(module).pop(_SHARED, None)
                _put(module, field, weight.plain() if shared is None else shared)


_SHARED = "_astray_shared_weight"
"""This says where a packed layer remembers the parameter that it has in common with another, so that they stay tied."""


class _CheckedMaker:
    """This makes weights of one form. It gives None for a shape whose first product differs from torch's usual one."""

    def __init__(self, form: Callable[[Tensor], Weight]) -> None:
        self._form = form
        self._right: dict[torch.Size, bool] = {}

    def __call__(self, weight: Tensor) -> Tensor | None:
        if not self._right.get(weight.shape, True):
            return None
        try:
            made = self._form(weight)
            right = weight.shape in self._right or _agrees(made, weight)
        except RuntimeError as error:
            if out_of_memory(error):
                raise
            right = False
        if not right:
            log.warning("A fast matrix product fails on this processor. Using torch's usual one.")
        self._right[weight.shape] = right
        return made if right else None


@torch.no_grad()
def _agrees(made: Weight, weight: Tensor) -> bool:
    rows = torch.linspace(0, len(weight) - 1, CHECKED_ROWS).long()
    inputs = torch.randn(3, weight.shape[1], generator=torch.Generator().manual_seed(0)).to(made.dtype)
    expected = inputs.double() @ weight[rows].double().T
    error = (nn.functional.linear(inputs, made, None)[:, rows] - expected).abs().max()
    # Damaged weights give NaN, and are reported when they are scored.
    return not error > expected.abs().max() * max(torch.finfo(made.dtype).eps * 2, 1e-5) and bool(
        error.isfinite() == expected.isfinite().all()
    )


def skeleton(config: PreTrainedConfig) -> PreTrainedModel:
    with torch.device("meta"):
        model: PreTrainedModel = auto_class(config).from_config(deepcopy(config), trust_remote_code=False)
    return model


def _matrices(model: PreTrainedModel) -> Iterator[Tensor]:
    return (each.weight for each in model.modules() if isinstance(each, nn.Linear | nn.Embedding))


def _packable(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Linear
        and type(layer.weight) is nn.Parameter
        and layer.weight.numel() >= SMALLEST_PACKED
    )


def _users(model: PreTrainedModel) -> Counter[int]:
    return Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))


def _put(module: nn.Module, field: str, weight: Any) -> None:
    module._parameters[field] = weight
