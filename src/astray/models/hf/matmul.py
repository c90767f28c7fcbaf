"""Weights in the forms that a CPU multiplies fastest or holds in the least memory.

To a model, each is an ordinary parameter, so no architecture needs code of its own.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map_only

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
