"""The key-value cache for batched decoding, where replies share worked examples and differ in length."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from astray.models.hf.attention import KeysValues, MaskRule
from astray.models.hf.kernel import VECTOR_WIDTH, suits_cpu_kernel

READING_QUERIES = 4
"""This is the cost of fetching a key from memory, as a number of query-key products."""
CALL_PAIRS = 1 << 11
GPU_CALL_PAIRS = 1 << 18
"""This is the overhead of one kernel call, as a number of query-key pairs."""


class RowSpan(NamedTuple):
    """This holds the tokens that one row contributes to a forward pass."""

    place: int
    first: int
    """This is the index of its first token in the pass."""
    width: int
    slots: int
    """This says how many slots it uses with these tokens."""


class Band(NamedTuple):
    """This is a group of neighbouring rows that attend in one call, padded to the same numbers of queries and keys."""

    places: slice
    slots: int
    queries: list[list[int]]
    """For each place, this holds indices into the pass. Padding repeats a real token."""


class PassIndices(NamedTuple):
    """This is a pass's indices, on the device of the layers that use them."""

    places: Tensor
    slots: Tensor
    padded: Tensor
    """These are the queries of all bands, one after another."""
    real: Tensor
    """This says where each token of the pass is among those."""


class BatchCache:
    """This holds the keys and values of a common start, which is only read, and those of each row's own tokens.

    A pass holds the new tokens of all rows end to end, so only attention sees any padding.
    """

    def __init__(self, start: KeysValues, shared: int, places: int, slots: int, device: torch.device) -> None:
        """Start a batch whose rows share the first `shared` tokens of `start`. `device` is the input's."""
        self._start = [(keys[:, :, :shared], values[:, :, :shared]) for keys, values in start]
        self._shared = shared
        self._size = places, _round_up(slots)
        self._device = device
        self._own: KeysValues = []
        self._cleared = 0

    def fill(self, place: int, layers: KeysValues) -> None:
        """Copy a prompt's unshared keys and values into a place, replacing the row that was there."""
        if not self._own:
            self._own = [(self._allocate(keys), self._allocate(values)) for keys, values in layers]
        length = layers[0][0].shape[2]
        self._clear_to(length)
        for stores, parts in zip(self._own, layers, strict=True):
            for store, part in zip(stores, parts, strict=True):
                store[place, :, :length] = part[0]

    def begin(self, spans: Mapping[int, range]) -> Tensor:
        """Get ready for a pass with tokens at these positions in these places, and return the positions.

        Places must ascend. What a row holds beyond its span, such as a wrong draft, is not seen.
        """
        rows: list[RowSpan] = []
        for place, span in spans.items():
            first = rows[-1].first + rows[-1].width if rows else 0
            rows.append(RowSpan(place, first, len(span), span.stop - self._shared))
        self._clear_to(max(row.slots for row in rows))
        groups = list(_neighbours(rows, CALL_PAIRS if self._device.type == "cpu" else GPU_CALL_PAIRS))
        self._bands = [_band(group) for group in groups]
        padded = [index for band in self._bands for queries in band.queries for index in queries]
        places = [row.place for row in rows for _ in range(row.width)]
        slots = [slot for row in rows for slot in range(row.slots - row.width, row.slots)]
        # Padding comes after the token that it repeats.
        real = {index: at for at, index in reversed(list(enumerate(padded)))}
        self._indices = places, slots, padded, [real[index] for index in range(len(slots))]
        self._positions = torch.tensor(slots, device=self._device) + self._shared
        self._plans: dict[torch.device, PassIndices] = {}
        self._masks: dict[tuple[MaskRule, torch.device], tuple[Tensor | None, list[Tensor]]] = {}
        self._layer = 0
        return self._positions[None]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        plan = self._plan(query.device)
        keys, values = self._own[self._layer]
        keys[plan.places, :, plan.slots] = key[0].transpose(0, 1)
        values[plan.places, :, plan.slots] = value[0].transpose(0, 1)
        # The query heads that share a key head become the rows of one product, token by token.
        grouped = torch.unflatten(query[0], 0, (key.shape[1], -1)).transpose(1, 2)
        heads, tokens, groups, size = grouped.shape
        if (rule, query.device) not in self._masks:
            self._masks[rule, query.device] = self._masks_for(rule, groups, query)
        shared_mask, masks = self._masks[rule, query.device]

        parts = []
        by_band = grouped[:, plan.padded].split([len(mask) * mask.shape[2] // groups for mask in masks], 1)
        for (places, slots, _), mask, queries in zip(self._bands, masks, by_band, strict=True):
            rows = queries.reshape(heads, len(mask), -1, size).transpose(0, 1)
            part = _attention(rows, keys[places, :, :slots], values[places, :, :slots], mask, scale, softcap)
            parts.append([each.transpose(0, 1).reshape(heads, -1, groups, each.shape[3]) for each in part])
        output, mass = (torch.cat(each, 1)[:, plan.real] for each in zip(*parts, strict=True))

        if self._shared:
            rows = grouped.reshape(1, heads, -1, size)
            common, common_mass = _attention(rows, *self._start[self._layer], shared_mask, scale, softcap)
            share = torch.sigmoid(common_mass.reshape(mass.shape) - mass)
            output = output.float().lerp_(common.reshape(output.shape).float(), share).to(query.dtype)
        self._layer += 1
        return output.transpose(1, 2).reshape(1, heads * groups, tokens, -1)

    def _plan(self, device: torch.device) -> PassIndices:
        if device not in self._plans:
            self._plans[device] = PassIndices(*(torch.tensor(each, device=device) for each in self._indices))
        return self._plans[device]

    def _masks_for(self, rule: MaskRule, groups: int, like: Tensor) -> tuple[Tensor | None, list[Tensor]]:
        """Return the mask for the common start, or None if all of it is seen, and one for each band."""
        zero = self._positions.new_zeros(())

        def allowed(queries: Tensor, first: int, count: int) -> Tensor:
            seen = torch.arange(first, first + count, device=self._device)
            return (seen <= queries[..., None]) & rule(zero, zero, queries[..., None], seen)

        def additive(allowed: Tensor) -> Tensor:
            # Finite, because a window may hide the whole start, whose softmax must still be a number.
            mask = like.new_zeros(allowed.shape).masked_fill_(
                ~allowed.to(like.device), _min_logit(like.dtype)
            )
            return mask.repeat_interleave(groups, dim=1)[:, None]

        shared = allowed(self._positions[None], 0, self._shared)
        own = [
            allowed(self._positions[torch.tensor(band.queries)], self._shared, band.slots)
            for band in self._bands
        ]
        return None if shared.all() else additive(shared), [additive(each) for each in own]

    def _allocate(self, like: Tensor) -> Tensor:
        places, slots = self._size
        return like.new_empty(places, like.shape[1], slots, like.shape[3])

    def _clear_to(self, slots: int) -> None:
        """Zero the cache up to `slots`, on demand. Padding gets no weight, but zero times a stray NaN is NaN."""
        if slots > self._cleared:
            first, self._cleared = self._cleared, _round_up(slots)
            for layer in self._own:
                for store in layer:
                    store[:, :, first : self._cleared] = 0


def _round_up(slots: int) -> int:
    return slots + -slots % VECTOR_WIDTH


def _min_logit(dtype: torch.dtype) -> float:
    return max(torch.finfo(dtype).min, -1e30)


def _neighbours(rows: Sequence[RowSpan], call_pairs: int) -> Iterator[Sequence[RowSpan]]:
    """Group adjacent rows into one kernel call wherever the padding costs less than a separate call."""
    first = width = slots = cost = 0
    for index, row in enumerate(rows):
        alone = (row.width + READING_QUERIES) * row.slots
        width, slots = max(width, row.width), max(slots, row.slots)
        joined = (row.place - rows[first].place + 1) * (width + READING_QUERIES) * slots
        if joined > cost + alone + call_pairs:
            yield rows[first:index]
            first, width, slots, joined = index, row.width, row.slots, alone
        cost = joined
    yield rows[first:]


def _band(rows: Sequence[RowSpan]) -> Band:
    width = max(row.width for row in rows)
    queries: list[list[int]] = []
    for row in rows:
        while len(queries) < row.place - rows[0].place:  # An empty place.
            queries.append(queries[-1])
        queries.append([row.first + min(index, row.width - 1) for index in range(width)])
    slots = _round_up(max(row.slots for row in rows))
    return Band(slice(rows[0].place, rows[-1].place + 1), slots, queries)


def _attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float, softcap: float | None
) -> tuple[Tensor, Tensor]:
    """Return the attention to a part of the keys, and the log of each softmax's denominator, which joins the parts."""
    if suits_cpu_kernel(query, values, softcap):
        kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        output, mass = kernel(query, keys, values, attn_mask=mask, scale=scale)
        return output, mass[..., None]
    logits = query.float() * scale @ keys.float().mT
    if softcap is not None:
        logits = torch.tanh(logits / softcap) * softcap
    if mask is not None:
        logits += mask
    return logits.softmax(-1).to(values.dtype) @ values, logits.logsumexp(-1, keepdim=True)
