"""The tuned path: every token of a call's prefix tree is run once."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.models.hf.attention import KeysValues, Store, Walk, tree_attention
from astray.models.hf.memory import budget_for
from astray.models.hf.openings import cache_openings
from astray.models.hf.pruning import last_layer_only_at
from astray.models.hf.tokens import Encoded, EncodedPrompt, Ids
from astray.models.hf.trie import Node, passes

SOFTMAX_ROWS = 8
"""So few rows of logits stay in the processor's cache."""
LAYER_TYPES = {"full_attention", "sliding_attention", "chunked_attention"}


class TreeScorer:
    """For models in which tokens meet only in attention."""

    name = "tree"

    def __init__(self, model: PreTrainedModel) -> None:
        layer_types = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
        if layer_types - LAYER_TYPES:
            raise NotImplementedError("it has recurrent or other special layers")
        if not model.is_backend_compatible():
            raise NotImplementedError("its attention cannot be replaced")
        self._model = model
        self.budget = budget_for(model)
        self.opening = cache_openings(self._run_opening)
        self._spare: list[Store] = []
        # glibc keeps freed memory up to twice the largest block it has seen freed, if that is under 32 MiB.
        # Without this one, it hands each layer's activations back to the system and faults them in again.
        torch.empty(31 << 20, dtype=torch.uint8)

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        while True:
            try:
                return self._score(requests)
            except torch.OutOfMemoryError:
                self._spare.clear()
                if not self.budget.shrink():
                    raise

    def _score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        reused: dict[Ids, int] = {}
        for request in requests:
            reused[request.opening] = min(request.reusable, reused.get(request.opening, len(request.opening)))
        roots = {opening: Node(-1, length - 1) for opening, length in reused.items()}
        places = []
        for request in requests:
            fork = roots[request.opening].extend(request.stem[reused[request.opening] :])
            places.append([fork.ask(ending) for ending in request.endings])
        for opening, root in roots.items():
            start = self.opening(opening) if reused[opening] else []
            for read, logits, _ in self._read(root, start):
                _fill_in(list(read.values()), logits)
        return [[sum(node.next_scores[token] for node, token in each) for each in row] for row in places]

    def prefill(
        self, prompts: Sequence[EncodedPrompt], shared: int
    ) -> Iterator[tuple[int, Tensor, KeysValues]]:
        """Run prompts that start with the same `shared` tokens of their opening.

        Yields each one's index, its next logits, and a copy of its own keys and values.
        """
        start = self.opening(prompts[0].opening) if shared else []
        root = Node(-1, shared - 1)
        ends = [root.extend(prompt.stem[shared:]) for prompt in prompts]
        for end in ends:
            end.read = True
        for read, logits, walk in self._read(root, start):
            for (index, node), after in zip(read.items(), logits, strict=True):
                own = walk.way_to(index, shared)
                yield from ((row, after, own) for row, end in enumerate(ends) if end is node)

    def _run_opening(self, opening: Ids) -> KeysValues:
        root = Node(-1, -1)
        root.extend(opening)
        walk = Walk([], slots=len(opening), spare=[])
        for nodes in passes(root, self.budget.tokens):
            self._forward(nodes, walk)
        return walk.layers

    def _read(self, root: Node, start: KeysValues) -> Iterator[tuple[dict[int, Node], Tensor, Walk]]:
        """Run the tree. For each pass, yields the nodes that are read by their index, their logits and the walk."""
        runs = list(passes(root, self.budget.tokens))
        walk = Walk(start, slots=max(nodes[0].position + len(nodes) for nodes in runs), spare=self._spare)
        for nodes in runs:
            yield *self._forward(nodes, walk), walk
            walk.end()

    def _forward(self, nodes: Sequence[Node], walk: Walk) -> tuple[dict[int, Node], Tensor]:
        device = self._model.device
        positions = [node.position for node in nodes]
        read = {index: node for index, node in enumerate(nodes) if node.read}
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        walk.begin(positions, device)
        # Not every kernel takes an empty input.
        rows = torch.tensor(list(read) or [0], device=device)
        with (
            tree_attention(self._model),
            last_layer_only_at(self._model, rows, len(nodes), lambda: walk.narrow(rows)),
        ):
            logits = self._model(
                input_ids=tokens,
                position_ids=torch.tensor([positions], device=device),
                # Without a mask, transformers takes a jump in the positions for the start of a packed text.
                attention_mask=torch.ones_like(tokens),
                # A list, because the last layer may be on another device.
                logits_to_keep=list(read),
                use_cache=False,
                memory=walk,
            ).logits[0]
        if len(logits) != len(read):
            raise NotImplementedError("it cannot limit its logits to chosen positions")
        return read, logits


def _fill_in(nodes: Sequence[Node], logits: Tensor) -> None:
    """Give each node the scores that it asks for. A GPU is waited for once."""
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
