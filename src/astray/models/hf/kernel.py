"""Masked attention on the CPU that spends little on the keys which the mask hides."""

import torch
from torch import Tensor

BLOCK_QUERIES = 64
LANES = 16
"""The kernel is vectorized over keys, and slow on those left over."""


class SparseAttention:
    """Attention under one mask, for all layers that use it.

    The first keys are the examples', which every query sees and which need no mask. Of the others, each
    block of queries is given only those that one of them sees.
    """

    def __init__(self, allowed: Tensor, groups: int, dtype: torch.dtype) -> None:
        """`allowed` is (queries, keys), and `groups` is the number of query heads for each key head."""
        # Every query keeps a key outside the common ones, so that no softmax is empty.
        seen_by_all = int(allowed.all(0).cumprod(0).sum())
        self._common = max(seen_by_all - 1, 0) // LANES * LANES
        self._blocks: list[tuple[Tensor, Tensor]] = []
        for block in allowed[:, self._common :].split(BLOCK_QUERIES):
            seen = block.any(0).nonzero()[:, 0]
            padding = (0, -len(seen) % LANES)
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
