"""The tuned path: every token of a call's prefix tree is run once."""

from collections.abc import Sequence

import torch
from transformers import PreTrainedModel

from astray.models.hf.attention import KeysValues, Walk, tree_attention
from astray.models.hf.openings import cache_openings
from astray.models.hf.tokens import Encoded, Ids
from astray.models.hf.trie import Node, passes

PASS_TOKENS = 384
"""Enough for matrix products at full speed. Beyond it, more attention goes to masked branches."""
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
        self._opening = cache_openings(self._run_opening)

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        reused: dict[Ids, int] = {}
        for request in requests:
            reused[request.opening] = min(request.reusable, reused.get(request.opening, len(request.opening)))
        roots = {opening: Node(-1, length - 1) for opening, length in reused.items()}
        places = []
        for request in requests:
            fork = roots[request.opening].extend(request.stem[reused[request.opening] :])
            places.append([fork.ask(ending) for ending in request.endings])
        for opening, root in roots.items():
            self._run(root, self._opening(opening) if reused[opening] else [])
        return [[sum(node.next_scores[token] for node, token in each) for each in row] for row in places]

    def _run_opening(self, opening: Ids) -> KeysValues:
        root = Node(-1, -1)
        root.extend(opening)
        return self._run(root, [])

    def _run(self, root: Node, start: KeysValues) -> KeysValues:
        runs = list(passes(root, PASS_TOKENS))
        walk = Walk(start, slots=max(nodes[0].position + len(nodes) for nodes in runs))
        with tree_attention(self._model):
            for nodes in runs:
                self._forward(nodes, walk)
        return walk.layers

    def _forward(self, nodes: Sequence[Node], walk: Walk) -> None:
        device = self._model.device
        positions = [node.position for node in nodes]
        read = [index for index, node in enumerate(nodes) if node.next_scores]
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        walk.begin(positions, device)
        logits = self._model(
            input_ids=tokens,
            position_ids=torch.tensor([positions], device=device),
            # Without a mask, transformers takes a jump in the positions for the start of a packed text.
            attention_mask=torch.ones_like(tokens),
            logits_to_keep=torch.tensor(read, dtype=torch.long, device=device),
            use_cache=False,
            walk=walk,
        ).logits[0]
        walk.end()
        if len(logits) != len(read):
            raise NotImplementedError("it cannot limit its logits to chosen positions")
        # Row by row, the softmax stays in the processor's cache.
        for index, row in zip(read, logits, strict=True):
            asked = nodes[index].next_scores
            scores = row.float().log_softmax(-1)[list(asked)].tolist()
            asked.update(zip(list(asked), scores, strict=True))
