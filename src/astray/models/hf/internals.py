"""This is what `explain` and `train` may use of a local model."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.models.hf.attention import MaskRule, ancestors_in_pass, run_pass, tree_attention
from astray.models.hf.kernel import DenseAttention
from astray.models.hf.rendering import Renderer
from astray.models.hf.tokens import Encoded, Encoder
from astray.models.hf.trie import TrieNode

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
