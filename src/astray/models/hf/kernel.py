"""Attention under a given mask."""

from collections.abc import Callable

import torch
from torch import Tensor

BLOCK_QUERIES = 64
VECTOR_WIDTH = 16
"""Keys are padded to a multiple of this, because the CPU kernel is vectorized and slow on a remainder."""


Kernel = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""A kernel computes attention from query, keys, values and scale. All layers with the same mask share one."""


def suits_cpu_kernel(query: Tensor, values: Tensor, softcap: float | None) -> bool:
    """Return whether torch's fused kernel for the CPU can compute this layer's attention."""
    return softcap is None and query.is_cpu and query.shape[-1] == values.shape[-1]


def kernel_for(allowed: Tensor, query: Tensor, values: Tensor, softcap: float | None) -> Kernel:
    """Return the fastest kernel for the mask `allowed`, (queries, keys).

    The tensors give only shape, dtype and device.
    """
    if suits_cpu_kernel(query, values, softcap):
        return SparseAttention(allowed, query.shape[1] // values.shape[1], query.dtype)
    return DenseAttention(allowed, query.dtype, softcap)


class DenseAttention:
    """This computes masked attention over all keys. It runs on any device and supports gradients."""

    def __init__(self, allowed: Tensor, dtype: torch.dtype, softcap: float | None = None) -> None:
        self._mask = torch.where(allowed, 0.0, -torch.inf).to(dtype)
        self._softcap = softcap

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        # Key heads stand as the batch. Each is a view for its query heads, which spares a copy for each.
        grouped = torch.unflatten(query[0], 0, (keys.shape[1], -1))
        keys, values = (each[0, :, None].expand(-1, grouped.shape[1], -1, -1) for each in (keys, values))
        if (cap := self._softcap) is None:
            attention = torch.nn.functional.scaled_dot_product_attention
            output = attention(grouped, keys, values, self._mask, scale=scale)
        else:
            logits = torch.tanh(grouped @ keys.mT * (scale / cap)) * cap + self._mask
            output = logits.softmax(-1, dtype=torch.float32).to(query.dtype) @ values
        return output.flatten(0, 1)[None]


class SparseAttention:
    """This computes attention on the CPU, and skips most of the keys that the mask hides.

    The first keys are the examples', which every query sees and which need no mask. Of the others, each
    block of queries is given only those that one of them sees.
    """

    def __init__(self, allowed: Tensor, groups: int, dtype: torch.dtype) -> None:
        """Split the mask into blocks. `groups` is the number of query heads for each key head."""
        # Every query keeps a key outside the common ones, so that no softmax is empty.
        seen_by_all = int(allowed.all(0).cumprod(0).sum())
        self._common = max(seen_by_all - 1, 0) // VECTOR_WIDTH * VECTOR_WIDTH
        self._blocks: list[tuple[Tensor, Tensor]] = []
        for block in allowed[:, self._common :].split(BLOCK_QUERIES):
            seen = block.any(0).nonzero()[:, 0]
            padding = (0, -len(seen) % VECTOR_WIDTH)
            mask = torch.where(torch.nn.functional.pad(block[:, seen], padding), 0.0, -torch.inf)
            slots = torch.nn.functional.pad(seen, padding) + self._common
            self._blocks.append((slots, mask.to(dtype).repeat_interleave(groups, dim=0)))

    def __call__(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        # The kernel behind scaled_dot_product_attention. It also returns each softmax's log denominator.
        kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        # The query heads that share a key head become the rows of one product, token by token.
        rows = torch.unflatten(query, 1, (keys.shape[1], -1)).transpose(2, 3).flatten(2, 3)
        parts = [
            kernel(
                part, keys.index_select(2, slots), values.index_select(2, slots), attn_mask=mask, scale=scale
            )
            for part, (slots, mask) in zip(
                rows.split([len(mask) for _, mask in self._blocks], dim=2), self._blocks, strict=True
            )
        ]
        output, mass = (torch.cat(each, dim=2) for each in zip(*parts, strict=True))
        if self._common:
            common, common_mass = kernel(
                rows, keys[:, :, : self._common], values[:, :, : self._common], scale=scale
            )
            output.lerp_(common, torch.sigmoid(common_mass - mass)[..., None].to(output.dtype))
        by_token = torch.unflatten(output, 2, (query.shape[2], -1)).transpose(1, 2)
        return by_token.flatten(2, 3).transpose(1, 2)
