"""The key-value cache for a depth-first walk of a prefix tree."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from astray.models.hf.attention import KeysValues, MaskRule, ancestors_in_pass
from astray.models.hf.kernel import Kernel, kernel_for

SLOT_STEP = 256
"""Stores grow in multiples of this, so that most walks can reuse those of the walk before."""


class KVStore(NamedTuple):
    """This is one layer's buffers for keys and values, reused from one walk to the next."""

    keys: Tensor
    values: Tensor
    source: Tensor | None = None
    """These are the cached keys that its first slots were copied from."""
    intact: int = 0
    """This says how many of those slots no walk has written to since."""


class TreeCache:
    """This holds the keys and values on the path to the last node run. Between passes, slot `i` holds position `i`."""

    def __init__(self, start: KeysValues, first: int, slots: int, spare: list[KVStore]) -> None:
        """Continue from `first` tokens of `start`. Buffers are taken from `spare`, and left there for reuse."""
        self.first = first
        self._start = start
        self._slots = slots + -slots % SLOT_STEP
        self._spare = spare
        self.layers: KeysValues = []

    def stores(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return a layer's key and value buffers. The first pass to reach the layer sets them up, shaped like these."""
        if layer < len(self.layers):
            return self.layers[layer]
        if layer == len(self._spare) or self._spare[layer].keys.shape[2] < self._slots:
            keys, values = (new.new_empty(1, new.shape[1], self._slots, new.shape[3]) for new in (key, value))
            self._spare[layer : layer + 1] = [KVStore(keys, values)]
        keys, values, source, intact = self._spare[layer]
        first, start = self.first, self._start[layer] if self.first else None
        if start and not (source is start[0] and intact >= first):
            keys[:, :, :first], values[:, :, :first] = (each[:, :, :first] for each in start)
        self._spare[layer] = KVStore(keys, values, start[0] if start else None, first)
        self.layers.append((keys, values))
        return keys, values


class TreePass:
    """This is the view of a `TreeCache` for one forward pass, over nodes at these positions in depth-first order."""

    def __init__(
        self,
        cache: TreeCache,
        positions: Tensor,
        copied: Sequence[int],
        kept: KeysValues | None = None,
    ) -> None:
        """Set up the pass. `copies` gets the keys and values on the path to each node in `copied`.

        `kept`, if given, gets those of all the pass's own nodes.
        """
        self._kept = kept
        self._cache, self._positions = cache, positions
        self._past = past = int(positions[0])
        in_past = (positions[:, None] <= torch.arange(past, device=positions.device)).cumsum(0) == 0
        self._ancestors = torch.cat([in_past, ancestors_in_pass(positions)], dim=1)
        way = self._ancestors[-1, past:].nonzero()[:, 0]
        self._moves = torch.stack([way + past, positions[way]])
        self._ways = [self._ancestors[index].nonzero()[cache.first :, 0] for index in copied]
        self.copies: list[KeysValues] = [[] for _ in copied]
        self._layer = 0
        self._kernels: dict[tuple[MaskRule, torch.device], Kernel] = {}

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        device, past = query.device, self._past
        if (rule, device) not in self._kernels:
            self._kernels[rule, device] = kernel_for(self._allowed(rule).to(device), query, value, softcap)
        keys, values = (
            each[:, :, : past + key.shape[2]] for each in self._cache.stores(self._layer, key, value)
        )
        keys[:, :, past:], values[:, :, past:] = key, value
        output = self._kernels[rule, device](query, keys, values, scale)
        for copy, way in zip(self.copies, self._ways, strict=True):
            copy.append((keys[:, :, way.to(device)], values[:, :, way.to(device)]))
        # The next pass branches off the way to the last node.
        sources, targets = self._moves.to(device)
        keys[:, :, targets], values[:, :, targets] = keys[:, :, sources], values[:, :, sources]
        if self._kept is not None:
            self._kept.append((key.clone(), value.clone()))
        self._layer += 1
        return output

    def _allowed(self, rule: MaskRule) -> Tensor:
        """Return the attention mask: each node sees those of its ancestors that the layer's rule allows."""
        new = self._positions
        zero, seen = new.new_zeros(()), torch.cat([torch.arange(self._past, device=new.device), new])
        return self._ancestors & rule(zero, zero, new[:, None], seen[None, :])


class BranchPass:
    """This is the cache of a pass over branches that grow anywhere on a tree whose keys and values were all kept."""

    def __init__(self, kept: Sequence[KeysValues], positions: Tensor, ancestors: Tensor) -> None:
        """Set up the pass.

        `positions` and the columns of `ancestors` cover the kept tokens, and then the pass's own.
        """
        self._kept, self._positions, self._ancestors = kept, positions, ancestors
        self._layer = 0
        self._kernels: dict[tuple[MaskRule, torch.device], Kernel] = {}

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        device, seen = query.device, self._positions
        if (rule, device) not in self._kernels:
            zero, new = seen.new_zeros(()), seen[-len(self._ancestors) :]
            allowed = self._ancestors & rule(zero, zero, new[:, None], seen[None, :])
            self._kernels[rule, device] = kernel_for(allowed.to(device), query, value, softcap)
        parts = [*(each[self._layer] for each in self._kept), (key, value)]
        keys, values = (torch.cat(each, dim=2) for each in zip(*parts, strict=True))
        self._layer += 1
        return self._kernels[rule, device](query, keys, values, scale)
