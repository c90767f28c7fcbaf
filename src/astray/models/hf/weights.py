"""Chooses the form of each weight of a model on a CPU, and says how much memory weights take."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights  # type: ignore[import-untyped]
from safetensors import safe_open
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from astray.models.hf.configs import auto_class, quantization_of
from astray.models.hf.matmul import CompactWeight, PackedWeight, Weight, prefers_onednn
from astray.models.hf.memory import out_of_memory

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
