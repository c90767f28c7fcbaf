"""Attention for replies that grow side by side after the same worked examples."""

from collections.abc import Sequence

import torch
from torch import Tensor

from astray.models.hf.attention import KeysValues, Rule


class Batch:
    """Keys and values of a common start, which is only read, and of each row's own tokens.

    Own tokens are padded on the left, so that all rows write their next token to the same slot.
    """

    def __init__(
        self, start: KeysValues, shared: int, lengths: Sequence[int], room: int, device: torch.device
    ) -> None:
        """Rows have the first `shared` tokens of `start` in common, and these `lengths` in all."""
        self._start = [(keys[0, :, :shared], values[0, :, :shared]) for keys, values in start]
        self._shared = shared
        self._used = max(lengths) - shared
        self._slots = self._used + room
        self._own: KeysValues = []
        self._lengths = torch.tensor(lengths, device=device)

    def fill(self, row: int, layers: KeysValues) -> None:
        """Store the own part of a row's prompt."""
        if not self._own:
            self._own = [(self._allocate(keys), self._allocate(values)) for keys, values in layers]
        for stores, parts in zip(self._own, layers, strict=True):
            for store, part in zip(stores, parts, strict=True):
                store[row, :, self._used - part.shape[2] : self._used] = part[0]

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows, in this order. Only those that change their place are copied."""
        moves = [(place, row) for place, row in enumerate(rows) if place != row]
        if moves:
            places, sources = map(list, zip(*moves, strict=True))
            for layer in self._own:
                for store in layer:
                    store[places, :, : self._used] = store[sources, :, : self._used]
        self._lengths = self._lengths[list(rows)]

    def begin(self) -> Tensor:
        """Get ready for one more token in each row, and return their positions."""
        positions = self._lengths[:, None]
        self._lengths = self._lengths + 1
        self._used += 1
        self._layer = 0
        self._masks: dict[Rule, Tensor] = {}
        return positions

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: Rule, scale: float, softcap: float | None
    ) -> Tensor:
        rows, key_heads = key.shape[:2]
        keys, values = (store[:rows, :, : self._used] for store in self._own[self._layer])
        keys[:, :, -1:], values[:, :, -1:] = key, value
        grouped = query.reshape(rows, key_heads, -1, query.shape[-1]) * scale
        logits = grouped @ keys.mT
        if self._shared:
            shared_keys, shared_values = self._start[self._layer]
            logits = torch.cat([_for_all_rows(grouped, shared_keys.mT), logits], dim=-1)
        if softcap is not None:
            logits = torch.tanh(logits / softcap) * softcap
        weights = logits.masked_fill_(self._hidden(rule), -torch.inf).softmax(-1, dtype=torch.float32)
        weights = weights.to(query.dtype)
        output = weights[..., self._shared :] @ values
        if self._shared:
            output += _for_all_rows(weights[..., : self._shared], shared_values)
        self._layer += 1
        return output.reshape(rows, -1, 1, output.shape[-1])

    def _hidden(self, rule: Rule) -> Tensor:
        """The padding, and whatever the layer's rule hides."""
        if rule not in self._masks:
            lengths = self._lengths[:, None]
            shared = torch.arange(self._shared, device=lengths.device).expand(len(lengths), -1)
            own = lengths + torch.arange(-self._used, 0, device=lengths.device)
            real = torch.cat([shared >= 0, own >= self._shared], dim=1)
            zero = lengths.new_zeros(())
            allowed = real & rule(zero, zero, lengths - 1, torch.cat([shared, own.clamp(min=0)], dim=1))
            self._masks[rule] = ~allowed[:, None, None]
        return self._masks[rule]

    def _allocate(self, like: Tensor) -> Tensor:
        store = like.new_empty(len(self._lengths), like.shape[1], self._slots, like.shape[3])
        # Padding gets no weight, but zero times a stray NaN is NaN.
        store[:, :, : self._used] = 0
        return store


def _for_all_rows(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix` for each key head. Broadcasting would copy the matrix for every row."""
    product = rows.transpose(0, 1).flatten(1, 2) @ matrix
    return torch.unflatten(product, 1, (len(rows), -1)).transpose(0, 1)
