"""Attention over a prefix tree, plugged into transformers' models."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

IMPLEMENTATION = "astray_tree"

Rule = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""A layer's own mask, such as a sliding window: (batch, head, query position, key position) to allowed."""

KeysValues = list[tuple[Tensor, Tensor]]
"""A pair for each layer, shaped (1, heads, tokens, head size)."""


class Memory(Protocol):
    """Holds the keys and values that a forward pass attends to."""

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: Rule, scale: float, softcap: float | None
    ) -> Tensor:
        """Store the next layer's new keys and values, and return its attention, shaped like `query`."""


class Walk:
    """Keys and values along a depth-first walk of a tree.

    Between passes, slot `i` holds the token at position `i` on the way to the last node that was run.
    """

    def __init__(self, start: KeysValues, slots: int) -> None:
        self._start = start
        self._slots = slots
        self.layers: KeysValues = []

    def begin(self, positions: Sequence[int], device: torch.device) -> None:
        """Get ready for a pass over nodes at these positions, in depth-first order."""
        self._past = past = positions[0]
        self._positions = new = torch.tensor(positions, device=device)
        self._layer = 0
        self._masks: dict[Rule, tuple[Tensor, int]] = {}
        # An earlier node is an ancestor unless the walk has since come back to its position or above.
        order = torch.arange(len(new), device=device)
        closed = ((order[:, None] > order) & (new[:, None] <= new)).cumsum(0) > 0
        in_pass = (order[:, None] >= order) & ~closed
        in_past = (new[:, None] <= torch.arange(past, device=device)).cumsum(0) == 0
        self._ancestors = torch.cat([in_past, in_pass], dim=1)

    def end(self) -> None:
        """Keep the way to the pass's last node, from which the next pass branches off."""
        way = self._ancestors[-1, self._past :].nonzero()[:, 0]
        sources, targets = way + self._past, self._positions[way]
        for layer in self.layers:
            for store in layer:
                store[:, :, targets] = store[:, :, sources]

    def way_to(self, index: int, first: int) -> KeysValues:
        """A copy of the way to a node of this pass, from position `first` on. Call it before `end`."""
        slots = self._ancestors[index].nonzero()[first:, 0]
        return [(keys[:, :, slots], values[:, :, slots]) for keys, values in self.layers]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: Rule, scale: float, softcap: float | None
    ) -> Tensor:
        keys, values = self._extend(key, value)
        mask, common = self._mask(rule, query.dtype)
        if softcap is None and common and query.is_cpu and query.shape[-1] == value.shape[-1]:
            return _attend_in_two_parts(query, keys, values, mask, common, scale)
        if softcap is None:
            return torch.nn.functional.scaled_dot_product_attention(
                query, keys, values, mask, scale=scale, enable_gqa=True
            )
        grouped = query.unflatten(1, (keys.shape[1], -1))
        logits = torch.tanh(grouped @ keys[:, :, None].mT * (scale / softcap)) * softcap + mask
        return (logits.softmax(-1, dtype=torch.float32).to(query.dtype) @ values[:, :, None]).flatten(1, 2)

    def _extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Store the next layer's new keys and values, and return them after those of the past."""
        if self._layer == len(self.layers):
            self.layers.append((self._allocate(key, 0), self._allocate(value, 1)))
        keys, values = (store[:, :, : self._past + key.shape[2]] for store in self.layers[self._layer])
        keys[:, :, self._past :] = key
        values[:, :, self._past :] = value
        self._layer += 1
        return keys, values

    def _mask(self, rule: Rule, dtype: torch.dtype) -> tuple[Tensor, int]:
        """The additive mask, and how many of the first keys it leaves open to every node.

        A node sees those of its ancestors that the layer's rule allows.
        """
        if rule not in self._masks:
            new = self._positions
            zero = new.new_zeros(())
            seen = torch.cat([torch.arange(self._past, device=new.device), new])
            allowed = self._ancestors & rule(zero, zero, new[:, None], seen[None, :])
            common = int(allowed[:, : self._past].all(0).cumprod(0).sum())
            self._masks[rule] = torch.where(allowed, 0.0, -torch.inf).to(dtype), common
        return self._masks[rule]

    def _allocate(self, like: Tensor, which: int) -> Tensor:
        store = like.new_empty(1, like.shape[1], self._slots, like.shape[3])
        if self._past:
            store[:, :, : self._past] = self._start[self._layer][which][:, :, : self._past]
        return store


@contextmanager
def tree_attention(model: PreTrainedModel) -> Iterator[None]:
    """Inside, the model's forward pass takes `memory=`, and attends to it."""
    config = model.config.get_text_config()
    usual = config._attn_implementation
    config._attn_implementation = IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = usual


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Rule,
    *,
    memory: Memory,
    scaling: float | None = None,
    softcap: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if options.get("s_aux") is not None or options.get("position_bias") is not None:
        raise NotImplementedError("it has attention sinks or a position bias")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    output = memory.attend(query, key, value, attention_mask, scale, softcap)
    return output.transpose(1, 2).contiguous(), None


def _attend_in_two_parts(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, common: int, scale: float
) -> Tensor:
    """Most keys are the examples', which need no mask. Without one, the CPU kernel is faster."""
    # The kernel behind scaled_dot_product_attention. It also returns the log of each softmax's denominator.
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    by_key_head = query.reshape(1, keys.shape[1], -1, query.shape[-1])
    shared, shared_mass = kernel(by_key_head, keys[:, :, :common], values[:, :, :common], scale=scale)
    own, own_mass = kernel(
        query, keys[:, :, common:], values[:, :, common:], attn_mask=mask[:, common:], scale=scale
    )
    share = torch.sigmoid(shared_mass.reshape(own_mass.shape) - own_mass)
    return torch.lerp(own, shared.reshape(own.shape), share[..., None].to(own.dtype))


def _keep_rule(*, mask_function: Rule, **_: Any) -> Rule:
    """Hand each layer its rule in place of a mask, so that windows count positions, not slots."""
    return mask_function


AttentionInterface.register(IMPLEMENTATION, _attend)
AttentionMaskInterface.register(IMPLEMENTATION, _keep_rule)
