"""This module replaces the attention of transformers' models, so that texts can share their keys and values.

A forward pass attends to a `KVCache`. `TreePass` and `BranchPass` serve the scoring of a prefix tree, and
`BatchCache` serves replies that grow side by side.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from astray.models.hf.memory import prefers_onednn, product

IMPLEMENTATION = "astray_tree"

_WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""cuDNN's attention plans anew for each shape, and almost every pass here has a new one."""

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
        with sdpa_kernel(_WITHOUT_CUDNN):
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
            common, common_mass = _unmasked(
                rows, keys[:, :, : self._common], values[:, :, : self._common], scale
            )
            output.lerp_(common, torch.sigmoid(common_mass - mass)[..., None].to(output.dtype))
        by_token = torch.unflatten(output, 2, (query.shape[2], -1)).transpose(1, 2)
        return by_token.flatten(2, 3).transpose(1, 2)


SCORES_AT_ONCE = 1 << 18
"""So many attention scores stay in the processor's cache between their product and their softmax."""
FEWEST_ROWS = 128


def _unmasked(rows: Tensor, keys: Tensor, values: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Return the attention to keys that every row sees, and the log of each softmax's denominator.

    The fused kernel multiplies with MKL. Where oneDNN is the faster of the two, plain products beat it.
    """
    if rows.dtype != torch.float32 or rows.shape[2] < FEWEST_ROWS or not prefers_onednn(rows.dtype):
        output, mass = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
            rows, keys, values, scale=scale
        )
        return output, mass
    output, mass = rows.new_empty(rows.shape), rows.new_empty(rows.shape[:3])
    step = max(FEWEST_ROWS, SCORES_AT_ONCE * torch.get_num_threads() // keys.shape[2])
    for head in range(rows.shape[1]):
        scaled, transposed = keys[0, head] * scale, values[0, head].T.contiguous()
        for start in range(0, rows.shape[2], step):
            part = 0, head, slice(start, start + step)
            scores = product(rows[part].contiguous(), scaled)
            weights = scores.softmax(1)
            output[part], mass[part] = product(weights, transposed), scores.amax(1) - weights.amax(1).log()
    return output, mass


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
