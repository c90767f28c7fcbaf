"""The fastest scoring path: it runs each token of a call's prefix tree once."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.models.hf.attention import KeysValues, run_pass, tree_attention
from astray.models.hf.memory import budget_for, out_of_memory
from astray.models.hf.pipelining import LANES, LayerGate, run_pipelined
from astray.models.hf.prefix_cache import prefix_cached
from astray.models.hf.pruning import NEEDED_ROWS, NeededRows, pruned_last_layer
from astray.models.hf.tokens import Encoded, EncodedPrompt, Ids
from astray.models.hf.tree_cache import KVStore, TreeCache, TreePass
from astray.models.hf.trie import TrieNode, passes

SOFTMAX_ROWS = 8
"""Rows of logits in one softmax: few enough to stay in the processor's cache."""
LAYER_TYPES = {"full_attention", "sliding_attention", "chunked_attention"}

Collect = Callable[[Sequence[TrieNode], Tensor, Sequence[KeysValues]], None]
"""Receives a pass's read nodes, their logits and, if asked for, the keys and values on the path to each."""


class TreeScorer:
    """Scores requests as a prefix tree. It needs a model in which tokens interact only through attention."""

    name = "tree"

    def __init__(self, model: PreTrainedModel) -> None:
        layer_types = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
        if layer_types - LAYER_TYPES:
            raise NotImplementedError("it has recurrent or other special layers")
        if not model.is_backend_compatible():
            raise NotImplementedError("its attention cannot be replaced")
        self._model = model
        self.budget = budget_for(model)
        self.opening = prefix_cached(self._run_opening)
        self._spare: list[KVStore] = []
        # glibc keeps freed memory up to twice the largest block it has seen freed, if that is under 32 MiB.
        # Without this one, it hands each layer's activations back to the system and faults them in again.
        torch.empty(31 << 20, dtype=torch.uint8)

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        while True:
            try:
                return self._score(requests)
            except Exception as error:
                if not (out_of_memory(error) and self.shrink()):
                    raise

    def shrink(self) -> bool:
        """Use less memory from now on. False if the budget cannot shrink further."""
        self._spare.clear()
        return self.budget.shrink()

    def _score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        reused: dict[Ids, int] = {}
        for request in requests:
            reused[request.opening] = min(request.reusable, reused.get(request.opening, len(request.opening)))
        roots = {opening: TrieNode(-1, length - 1) for opening, length in reused.items()}
        places = []
        for request in requests:
            fork = roots[request.opening].extend(request.stem[reused[request.opening] :])
            places.append([fork.ask(ending) for ending in request.endings])
        for opening, root in roots.items():
            start = self.opening(opening) if reused[opening] else []
            self._run(root, start, self._spare, _record_scores)
        return [[sum(node.next_scores[token] for node, token in each) for each in row] for row in places]

    def prefill(self, prompts: Sequence[EncodedPrompt], shared: int) -> list[tuple[int, Tensor, KeysValues]]:
        """Run prompts that start with the same `shared` tokens of their opening.

        Gives each one's index, its next logits, and a copy of its own keys and values.
        """
        start = self.opening(prompts[0].opening) if shared else []
        root = TrieNode(-1, shared - 1)
        ends = [root.extend(prompt.stem[shared:]) for prompt in prompts]
        for end in ends:
            end.read = True
        found: dict[TrieNode, tuple[Tensor, KeysValues]] = {}

        def keep(nodes: Sequence[TrieNode], logits: Tensor, copies: Sequence[KeysValues]) -> None:
            found.update(zip(nodes, zip(logits, copies, strict=True), strict=True))

        self._run(root, start, self._spare, keep, copying=True)
        return [(row, *found[end]) for row, end in enumerate(ends)]

    def _run_opening(self, opening: Ids) -> KeysValues:
        root = TrieNode(-1, -1)
        root.extend(opening)
        return self._run(root, [], [], _record_scores).layers

    def _run(
        self, root: TrieNode, start: KeysValues, spare: list[KVStore], take: Collect, *, copying: bool = False
    ) -> TreeCache:
        device = self._model.device
        runs = list(passes(root, self.budget.tokens, LANES if device.type == "cpu" else 1))
        slots = max(nodes[0].position + len(nodes) for nodes in runs)
        cache = TreeCache(start, root.position + 1, slots, spare)
        with tree_attention(self._model), pruned_last_layer(self._model):
            run_pipelined([partial(self._forward, nodes, cache, take, copying) for nodes in runs], device)
        return cache

    def _forward(
        self, nodes: Sequence[TrieNode], cache: TreeCache, take: Collect, copying: bool, gate: LayerGate
    ) -> None:
        device = self._model.device
        read = [index for index, node in enumerate(nodes) if node.read]
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        positions = torch.tensor([node.position for node in nodes], device=device)
        memory = TreePass(cache, positions, gate, read if copying else ())
        # Not every kernel takes an empty input.
        rows = torch.tensor(read or [0], device=device)
        wanted = NEEDED_ROWS.set(NeededRows(rows, len(nodes), lambda: memory.narrow(rows)))
        try:
            # `read` is a list, because the last layer may be on another device.
            logits = run_pass(self._model, tokens, positions[None], memory, logits_to_keep=read).logits[0]
        finally:
            NEEDED_ROWS.reset(wanted)
        if len(logits) != len(read):
            raise NotImplementedError("it cannot limit its logits to chosen positions")
        take([nodes[index] for index in read], logits, memory.copies)


def _record_scores(nodes: Sequence[TrieNode], logits: Tensor, _: Sequence[KeysValues]) -> None:
    """Store in each node the log-probabilities that it asks for, with one transfer from the GPU."""
    if not nodes:
        return
    most = max(len(node.next_scores) for node in nodes)
    asked = [[*node.next_scores, *[0] * (most - len(node.next_scores))] for node in nodes]
    parts = zip(
        logits.split(SOFTMAX_ROWS), torch.tensor(asked).to(logits.device).split(SOFTMAX_ROWS), strict=True
    )
    scores = torch.cat([rows.float().log_softmax(-1).gather(1, tokens) for rows, tokens in parts])
    for node, row in zip(nodes, scores.tolist(), strict=True):
        node.next_scores.update(zip(list(node.next_scores), row, strict=False))
