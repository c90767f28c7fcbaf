"""This is what `train` and `explain` may use of a local model: scores with gradients, and its hidden states.

In the `Inspector`, every token that was run has a slot, which holds its keys, its values and its state before
each layer. Parts of a text can then be run again with changes.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import common_length
from astray.models.hf.attention import (
    DenseAttention,
    Kernel,
    MaskRule,
    ancestors_in_pass,
    kernel_for,
    run_pass,
    tree_attention,
)
from astray.models.hf.tokens import Encoded, Encoder, Ids, Renderer
from astray.models.hf.tree import TrieNode

TRAINING_BLOCK_QUERIES = 128


class ModelInternals(NamedTuple):
    """This is a loaded model in evaluation mode that has passed the self-check on the tree path."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    renderer: Renderer
    encoder: Encoder


def differentiable_scores(model: PreTrainedModel, requests: Sequence[Encoded]) -> list[Tensor]:
    """Return each request's scores, from one pass over the prefix tree of them all."""
    root = TrieNode(-1, -1)
    forks = [root.extend(request.stem) for request in requests]
    places = [
        [fork.ask(each) for each in request.endings] for fork, request in zip(forks, requests, strict=True)
    ]
    nodes = list(root.descendants())
    read = {node: index for index, node in enumerate(nodes) if node.read}
    tokens = torch.tensor([[node.token for node in nodes]], device=model.device)
    positions = torch.tensor([node.position for node in nodes], device=model.device)
    memory, kept = _WholeTree(positions), list(read.values())
    with tree_attention(model):
        logits = run_pass(model, tokens, positions[None], memory, logits_to_keep=kept).logits[0]
    logs, rows = logits.float().log_softmax(-1), {node: row for row, node in enumerate(read)}
    flat = [(rows[node], token) for request in places for ending in request for node, token in ending]
    # One look-up for all, because the gradient of each is as large as the logits.
    found = logs[tuple(map(list, zip(*flat, strict=True)))]
    endings = found.split([len(ending) for request in places for ending in request])
    return list(torch.stack([each.sum() for each in endings]).split([len(each) for each in places]))


class _WholeTree:
    """This attends within one pass. Each block of queries is given only the keys that one of them sees."""

    def __init__(self, positions: Tensor) -> None:
        self._positions = positions
        self._masks: dict[MaskRule, Tensor] = {}

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        if rule not in self._masks:
            at, zero = self._positions, self._positions.new_zeros(())
            self._masks[rule] = ancestors_in_pass(at) & rule(zero, zero, at[:, None], at[None, :])
        blocks = self._masks[rule].to(query.device).split(TRAINING_BLOCK_QUERIES)
        outputs = []
        for queries, allowed in zip(query.split(TRAINING_BLOCK_QUERIES, dim=2), blocks, strict=True):
            seen = allowed.any(0).nonzero()[:, 0]
            attention = DenseAttention(allowed[:, seen], query.dtype, softcap)
            outputs.append(attention(queries, key.index_select(2, seen), value.index_select(2, seen), scale))
        return torch.cat(outputs, dim=2)


_USUAL = ("layers", "norm")
LAYOUTS = {"llama": _USUAL, "qwen2": _USUAL, "qwen3": _USUAL, "gpt2": ("h", "ln_f")}
"""For each architecture, this holds the names of its layers and of the norm between them and the output."""
LOGIT_ROWS = 256
_ROOT = -1


class Trace(NamedTuple):
    """This holds the slots of a request's tokens, after it was run."""

    stem: list[int]
    endings: tuple[Ids, ...]
    readers: list[list[int]]
    """For each token of each ending, this holds the slot that predicts it."""


class Edit(NamedTuple):
    """This is a text put together from slots. It is run again from position `first` on."""

    stem: list[int]
    ending: Trace
    """This is the trace that supplies the endings' states."""
    first: int
    hidden: Sequence[int] = ()
    """The other tokens that are run again cannot attend to these positions."""


class _Tree:
    """This holds the tokens of one pass, whose slots follow the `start` stored ones."""

    def __init__(self, parents: list[int], positions: list[int]) -> None:
        self.start = len(parents)
        self.parents, self.positions = list(parents), list(positions)
        self.inputs: list[int] = []
        """These are token ids, or the slots to take states from."""
        self._children: dict[tuple[int, int], int] = {}

    def extend(self, slot: int, inputs: Sequence[int], *, shared: bool = True) -> list[int]:
        """Return the slots of a chain after `slot`. If `shared`, equal chains get equal slots."""
        chain = []
        for one in inputs:
            if not shared or (slot, one) not in self._children:
                self._children[slot, one] = len(self.parents)
                self.parents.append(slot)
                self.positions.append(0 if slot == _ROOT else self.positions[slot] + 1)
                self.inputs.append(one)
            chain.append(slot := self._children[slot, one])
        return chain

    def ancestors(self) -> Tensor:
        """For each new token, return whether each slot is itself or comes before it in its text."""
        mask = torch.zeros(len(self.inputs), len(self.parents), dtype=torch.bool)
        seen = mask.numpy()
        for row, slot in enumerate(range(self.start, len(self.parents))):
            seen[row, slot] = True
            above = self.parents[slot]
            if above >= self.start:
                seen[row] |= seen[above - self.start]
            while _ROOT < above < self.start:
                seen[row, above] = True
                above = self.parents[above]
        return mask


class _MaskedPass:
    """This attends to the stored slots and to the pass's own, under any mask."""

    def __init__(
        self, past: list[tuple[Tensor, Tensor]], tree: _Tree, seen: Tensor, watched: list[int], keeps: bool
    ) -> None:
        self._past, self._seen, self._watched, self._keeps = iter(past), seen, watched, keeps
        self._positions = torch.tensor(tree.positions)
        self._kernels: dict[tuple[MaskRule, torch.device], tuple[Kernel, Tensor]] = {}
        self.stored: list[tuple[Tensor, Tensor]] = []
        self.weights: list[Tensor] = []

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, rule: MaskRule, scale: float, softcap: float | None
    ) -> Tensor:
        if past := next(self._past, None):
            key, value = torch.cat([past[0], key], dim=2), torch.cat([past[1], value], dim=2)
        if (rule, query.device) not in self._kernels:
            at, zero = self._positions, self._positions.new_zeros(())
            allowed = (self._seen & rule(zero, zero, at[-len(self._seen) :, None], at[None])).to(query.device)
            self._kernels[rule, query.device] = kernel_for(allowed, query, value, softcap), allowed
        kernel, allowed = self._kernels[rule, query.device]
        if self._keeps:
            self.stored.append((key, value))
        if self._watched:
            keys = key[0].repeat_interleave(query.shape[1] // key.shape[1], dim=0)
            logits = query[0, :, self._watched].float() @ keys.float().mT * scale
            self.weights.append(logits.masked_fill(~allowed[self._watched], -torch.inf).softmax(-1).cpu())
        return kernel(query, key, value, scale)


class Inspector:
    """This reads and edits a model's hidden states. Call `trace` first: the other methods use its latest result."""

    def __init__(self, model: PreTrainedModel) -> None:
        if (kind := model.config.model_type) not in LAYOUTS:
            raise UsageError(
                f"astray cannot look inside the architecture {kind}. "
                f"Choose a run of a model that is one of: {', '.join(LAYOUTS)}."
            )
        self._model = model
        self._layers, self._norm = (getattr(model.base_model, name) for name in LAYOUTS[kind])
        self.depth = len(self._layers)
        self._opening: Ids = ()
        self._opened: list[tuple[Tensor, Tensor]] = []

    def trace(self, requests: Sequence[Encoded]) -> list[Trace]:
        """Run the requests and record their states. They must share an opening, which is cached for the next call."""
        self._open(requests[0].opening)
        size = len(self._opening)
        self._tree = tree = _Tree(list(range(_ROOT, size - 1)), list(range(size)))
        traces = []
        for request in requests:
            kept = common_length(self._opening, request.stem[:-1])
            stem = [*range(kept), *tree.extend(kept - 1, request.stem[kept:])]
            readers = [[stem[-1], *tree.extend(stem[-1], ending[:-1])] for ending in request.endings]
            traces.append(Trace(stem, request.endings, readers))
        self._watched = sorted({trace.stem[-1] - tree.start for trace in traces})
        memory = _MaskedPass(self._opened, tree, tree.ancestors(), self._watched, keeps=True)
        self._states = self._run(tree, memory, range(self.depth + 1))
        self._stored, self._weights = memory.stored, torch.stack(memory.weights)
        return traces

    def lens(self, trace: Trace) -> Tensor:
        """Return each ending's log-probability if the model stopped after each layer: (layers, endings)."""
        return self._scores(self._states[1:], self._tree.start, trace.readers, trace.endings)

    def scores(self, trace: Trace) -> Tensor:
        return self._scores(self._states[-1:], self._tree.start, trace.readers, trace.endings)[0]

    def attention(self, trace: Trace) -> Tensor:
        """Return the attention weights from the stem's last token: (layers, heads, positions)."""
        return self._weights[:, :, self._watched.index(trace.stem[-1] - self._tree.start), trace.stem]

    def rerun(self, edits: Sequence[Edit], layer: int) -> list[Tensor]:
        """Return each edit's scores, when its tokens enter this layer (from 0) with their slots' states."""
        tree = _Tree(self._tree.parents, self._tree.positions)
        readers, cuts = [], []
        for stem, ending, first, hidden in edits:
            low = len(tree.inputs)
            slots = [*stem[:first], *tree.extend(stem[first - 1], stem[first:], shared=False)]
            readers += [[slots[-1], *tree.extend(slots[-1], each[1:])] for each in ending.readers]
            cut = [slots[position] for position in hidden]
            cuts.append(([row for row in range(low, len(tree.inputs)) if row + tree.start not in cut], cut))
        seen = tree.ancestors()
        for rows, cut in cuts:
            seen[torch.tensor(rows)[:, None], torch.tensor(cut, dtype=torch.long)] = False
        states = self._states[layer][[slot - self._tree.start for slot in tree.inputs]]
        with self._starting_at(layer, states):
            memory = _MaskedPass(self._stored[layer:], tree, seen, [], keeps=False)
            last = self._run(tree, memory, [self.depth], tokens=[0] * len(states))
        endings = [each for edit in edits for each in edit.ending.endings]
        scores = self._scores(last, tree.start, readers, endings)[0]
        return list(scores.split([len(edit.ending.endings) for edit in edits]))

    def _open(self, opening: Ids) -> None:
        if opening != self._opening:
            self._opening, self._opened = (), []
            if opening:
                tree = _Tree([], [])
                tree.extend(_ROOT, opening)
                self._run(tree, memory := _MaskedPass([], tree, tree.ancestors(), [], keeps=True), [])
                self._opening, self._opened = opening, memory.stored

    def _run(
        self, tree: _Tree, memory: _MaskedPass, layers: Sequence[int], tokens: list[int] | None = None
    ) -> list[Tensor]:
        """Return the states that enter these layers, of which the one after the last is the final norm."""
        states: list[Tensor] = []
        ids = torch.tensor([tokens or tree.inputs], device=self._model.device)
        parts = [*self._layers, self._norm]
        with ExitStack() as hooks, tree_attention(self._model):
            for layer in layers:
                hook = parts[layer].register_forward_pre_hook(lambda _, given: states.append(given[0][0]))
                hooks.enter_context(hook)
            positions = torch.tensor([tree.positions[tree.start :]], device=ids.device)
            run_pass(self._model.base_model, ids, positions, memory)
        return states

    @contextmanager
    def _starting_at(self, layer: int, states: Tensor) -> Iterator[None]:
        """Skip the layers before this one and feed it these states, for the length of the block."""

        def enter(_: nn.Module, given: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return (states[None], *given[1:])

        skipped = [(each, each.forward) for each in self._layers[:layer]]
        try:
            for each, _ in skipped:
                each.forward = lambda given, *_, **__: given
            with self._layers[layer].register_forward_pre_hook(enter):
                yield
        finally:
            for each, forward in skipped:
                each.forward = forward

    def _scores(
        self, states: Sequence[Tensor], start: int, readers: list[list[int]], endings: Sequence[Ids]
    ) -> Tensor:
        slots = {slot: row for row, slot in enumerate(dict.fromkeys(s for each in readers for s in each))}
        rows = [slots[slot] for each in readers for slot in each]
        tokens = [token for ending in endings for token in ending]
        device, head = self._norm.weight.device, self._model.get_output_embeddings()
        read = torch.stack([layer[[slot - start for slot in slots]].to(device) for layer in states])
        logs = torch.cat(
            [
                head(self._norm(part)).float().log_softmax(-1)[:, rows, tokens]
                for part in read.split(max(1, LOGIT_ROWS // len(slots)))
            ]
        )
        return torch.stack([each.sum(1) for each in logs.split([*map(len, endings)], dim=1)], dim=1).cpu()
