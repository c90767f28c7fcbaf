"""The tuned path: every token of a call's prefix tree is run once."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.models.hf.attention import KeysValues, Walk, tree_attention
from astray.models.hf.batch import Batch
from astray.models.hf.openings import cache_openings
from astray.models.hf.pruning import last_layer_only_at
from astray.models.hf.tokens import Encoded, EncodedPrompt, Ids
from astray.models.hf.trie import Node, passes

PASS_TOKENS = 640
"""Enough for matrix products at full speed. Beyond it, activations outgrow the processor's cache."""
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
        self._spare: KeysValues = []
        # glibc keeps freed memory up to twice the largest block it has seen freed, if that is under 32 MiB.
        # Without this one, it hands each layer's activations back to the system and faults them in again.
        torch.empty(31 << 20, dtype=torch.uint8)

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
            start = self._opening(opening) if reused[opening] else []
            for node, logits, _, _ in self._read(root, start):
                asked = list(node.next_scores)
                # Row by row, the softmax stays in the processor's cache.
                scores = logits.float().log_softmax(-1)[asked].tolist()
                node.next_scores.update(zip(asked, scores, strict=True))
        return [[sum(node.next_scores[token] for node, token in each) for each in row] for row in places]

    def start(self, prompts: Sequence[EncodedPrompt]) -> tuple[Batch, list[Tensor]]:
        """Run prompts that have the same opening. Returns their batch, and each one's next logits."""
        shared = min(prompt.reusable for prompt in prompts)
        start = self._opening(prompts[0].opening) if shared else []
        root = Node(-1, shared - 1)
        ends = [root.extend(prompt.stem[shared:]) for prompt in prompts]
        for end in ends:
            end.read = True
        room = max(prompt.max_tokens for prompt in prompts)
        batch = Batch(start, shared, [len(prompt.stem) for prompt in prompts], room, self._model.device)
        logits = {}
        for node, after, walk, index in self._read(root, start):
            logits[node] = after
            own = walk.way_to(index, shared)
            for row, end in enumerate(ends):
                if end is node:
                    batch.fill(row, own)
        return batch, [logits[end] for end in ends]

    def _run_opening(self, opening: Ids) -> KeysValues:
        root = Node(-1, -1)
        root.extend(opening)
        walk = Walk([], slots=len(opening), spare=[])
        for nodes in passes(root, PASS_TOKENS):
            self._forward(nodes, walk)
        return walk.layers

    def _read(self, root: Node, start: KeysValues) -> Iterator[tuple[Node, Tensor, Walk, int]]:
        """Run the tree. Yields each node that is read, its logits, the walk and its index in the pass."""
        runs = list(passes(root, PASS_TOKENS))
        walk = Walk(start, slots=max(nodes[0].position + len(nodes) for nodes in runs), spare=self._spare)
        for nodes in runs:
            for index, logits in self._forward(nodes, walk):
                yield nodes[index], logits, walk, index
            walk.end()

    def _forward(self, nodes: Sequence[Node], walk: Walk) -> list[tuple[int, Tensor]]:
        device = self._model.device
        positions = [node.position for node in nodes]
        read = [index for index, node in enumerate(nodes) if node.read]
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        walk.begin(positions, device)
        # Not every kernel takes an empty input.
        rows = torch.tensor(read or [0], device=device)
        with (
            tree_attention(self._model),
            last_layer_only_at(self._model, rows, len(nodes), lambda: walk.narrow(rows)),
        ):
            logits = self._model(
                input_ids=tokens,
                position_ids=torch.tensor([positions], device=device),
                # Without a mask, transformers takes a jump in the positions for the start of a packed text.
                attention_mask=torch.ones_like(tokens),
                logits_to_keep=torch.tensor(read, dtype=torch.long, device=device),
                use_cache=False,
                memory=walk,
            ).logits[0]
        if len(logits) != len(read):
            raise NotImplementedError("it cannot limit its logits to chosen positions")
        return list(zip(read, logits, strict=True))
