"""Attention over a prefix tree, plugged into transformers' models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

IMPLEMENTATION = "astray_tree"

MaskRule = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""This is a layer's mask, such as a sliding window: is (batch, head, query position, key position) allowed?"""

KeysValues = list[tuple[Tensor, Tensor]]
"""These are the keys and values of each layer, shaped (1, heads, tokens, head size)."""


class KVCache(Protocol):
    """This holds the keys and values that a forward pass attends to."""

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        """Store the next layer's new keys and values, and return its attention, shaped like `query`."""


def ancestors_in_pass(positions: Tensor) -> Tensor:
    """For nodes in depth-first order, return whether each column is the row itself or an ancestor of it."""
    # An earlier node is an ancestor unless the walk has since come back to its position or above.
    order = torch.arange(len(positions), device=positions.device)
    closed = ((order[:, None] > order) & (positions[:, None] <= positions)).cumsum(0) > 0
    return (order[:, None] >= order) & ~closed


@contextmanager
def tree_attention(model: PreTrainedModel) -> Iterator[None]:
    """Make the model's forward pass take `memory=` and attend to it, for the length of the block."""
    config = model.config.get_text_config()
    usual = config._attn_implementation
    config._attn_implementation = IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = usual


def run_pass(model: torch.nn.Module, ids: Tensor, positions: Tensor, memory: KVCache, **options: Any) -> Any:
    """Run one forward pass that attends to `memory`. Call this inside `tree_attention`."""
    # Without a mask, transformers takes a jump in the positions for the start of a packed text.
    options["attention_mask"] = torch.ones_like(ids)
    return model(input_ids=ids, position_ids=positions, use_cache=False, memory=memory, **options)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: MaskRule,
    *,
    memory: KVCache,
    scaling: float | None = None,
    softcap: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if options.get("s_aux") is not None or options.get("position_bias") is not None:
        raise NotImplementedError("it has attention sinks or a position bias")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    output = memory.attend(query, key, value, attention_mask, scale, softcap)
    return output.transpose(1, 2).contiguous(), None


def _keep_rule(*, mask_function: MaskRule, **_: Any) -> MaskRule:
    """Hand each layer its rule in place of a mask, so that windows count positions, not slots."""
    return mask_function


AttentionInterface.register(IMPLEMENTATION, _attend)
AttentionMaskInterface.register(IMPLEMENTATION, _keep_rule)
