"""Attention over a prefix tree, plugged into transformers' models."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from astray.models.hf.kernel import Kernel, kernel_for

IMPLEMENTATION = "astray_tree"
SLOT_STEP = 256
"""Stores grow in such steps, so that most walks fit in those of the one before."""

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


class Store(NamedTuple):
    """One layer's room for keys and values, which walks pass on to each other."""

    keys: Tensor
    values: Tensor
    source: Tensor | None = None
    """The cached keys that its first slots were copied from."""
    intact: int = 0
    """How many of those slots no walk has written to since."""


class Walk:
    """Keys and values along a depth-first walk of a tree.

    Between passes, slot `i` holds the token at position `i` on the way to the last node that was run.
    """

    def __init__(self, start: KeysValues, slots: int, spare: list[Store]) -> None:
        """The walk takes over `spare`, and leaves its stores there, with its copy of `start`."""
        self._spare = spare
        self._start = start
        self._slots = slots + -slots % SLOT_STEP
        self.layers: KeysValues = []

    def begin(self, positions: Sequence[int], device: torch.device) -> None:
        """Get ready for a pass over nodes at these positions, in depth-first order."""
        self._past = past = positions[0]
        self._positions = new = torch.tensor(positions, device=device)
        self._layer = 0
        self._masks: dict[Rule, Tensor] = {}
        self._kernels: dict[tuple[Rule, torch.device], Kernel] = {}
        self._rows: Tensor | None = None
        # An earlier node is an ancestor unless the walk has since come back to its position or above.
        order = torch.arange(len(new), device=device)
        closed = ((order[:, None] > order) & (new[:, None] <= new)).cumsum(0) > 0
        in_pass = (order[:, None] >= order) & ~closed
        in_past = (new[:, None] <= torch.arange(past, device=device)).cumsum(0) == 0
        self._ancestors = torch.cat([in_past, in_pass], dim=1)

    def narrow(self, rows: Tensor) -> None:
        """For the rest of this pass, only these nodes attend. The others get zeros."""
        self._rows = rows
        self._kernels = {}

    def end(self) -> None:
        """Keep the way to the pass's last node, from which the next pass branches off."""
        way = self._ancestors[-1, self._past :].nonzero()[:, 0]
        sources, targets = way + self._past, self._positions[way]
        for layer in self.layers:
            for store in layer:
                store[:, :, targets.to(store.device)] = store[:, :, sources.to(store.device)]

    def way_to(self, index: int, first: int) -> KeysValues:
        """A copy of the way to a node of this pass, from position `first` on. Call it before `end`."""
        slots = self._ancestors[index].nonzero()[first:, 0]
        return [
            (keys[:, :, slots.to(keys.device)], values[:, :, slots.to(keys.device)])
            for keys, values in self.layers
        ]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: Rule, scale: float, softcap: float | None
    ) -> Tensor:
        keys, values = self._extend(key, value)
        device = query.device
        if (rule, device) not in self._kernels:
            self._kernels[rule, device] = kernel_for(self._allowed(rule).to(device), query, values, softcap)
        kernel = self._kernels[rule, device]
        if self._rows is None:
            return kernel(query, keys, values, scale)
        rows = self._rows.to(device)
        output = kernel(query[:, :, rows], keys, values, scale)
        return output.new_zeros(*query.shape[:3], output.shape[3]).index_copy_(2, rows, output)

    def _extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Store the next layer's new keys and values, and return them after those of the past."""
        if self._layer == len(self.layers):
            self.layers.append(self._stores(key, value))
        keys, values = (store[:, :, : self._past + key.shape[2]] for store in self.layers[self._layer])
        keys[:, :, self._past :] = key
        values[:, :, self._past :] = value
        self._layer += 1
        return keys, values

    def _allowed(self, rule: Rule) -> Tensor:
        """A node sees those of its ancestors that the layer's rule allows."""
        if rule not in self._masks:
            new = self._positions
            zero = new.new_zeros(())
            seen = torch.cat([torch.arange(self._past, device=new.device), new])
            self._masks[rule] = self._ancestors & rule(zero, zero, new[:, None], seen[None, :])
        return self._masks[rule] if self._rows is None else self._masks[rule][self._rows]

    def _stores(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        layer, past = self._layer, self._past
        if layer == len(self._spare) or self._spare[layer].keys.shape[2] < self._slots:
            keys, values = (new.new_empty(1, new.shape[1], self._slots, new.shape[3]) for new in (key, value))
            self._spare[layer : layer + 1] = [Store(keys, values)]
        keys, values, source, intact = self._spare[layer]
        start = self._start[layer] if past else None
        if start and not (source is start[0] and intact >= past):
            keys[:, :, :past], values[:, :, :past] = (each[:, :, :past] for each in start)
        # No pass of this walk writes before the place where its first one starts.
        self._spare[layer] = Store(keys, values, start[0] if start else None, past)
        return keys, values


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


def _keep_rule(*, mask_function: Rule, **_: Any) -> Rule:
    """Hand each layer its rule in place of a mask, so that windows count positions, not slots."""
    return mask_function


AttentionInterface.register(IMPLEMENTATION, _attend)
AttentionMaskInterface.register(IMPLEMENTATION, _keep_rule)
