"""Greedy decoding: in batches on the tree path, or one prompt at a time by transformers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from astray.errors import UsageError
from astray.models.hf.attention import tree_attention
from astray.models.hf.batch import Batch
from astray.models.hf.tokens import EncodedPrompt, Ids
from astray.models.hf.tree import TreeScorer

BATCH_ROWS = 32
BATCH_TOKENS = 24_576
"""The most keys and values that a batch may come to hold beside the worked examples."""

Chooser = Callable[[Tensor], int | None]
"""Given a row's logits, the token to feed next, or None when the row is finished."""


class BatchGenerator:
    """Runs the prompts as one prefix tree, then all unfinished rows one token at a time."""

    name = "batch"

    def __init__(self, model: PreTrainedModel, tree: TreeScorer) -> None:
        self._model = model
        self._tree = tree

    def generate(self, prompts: Sequence[EncodedPrompt], choosers: Sequence[Chooser]) -> None:
        for rows in _batches(prompts):
            self._run([prompts[row] for row in rows], [choosers[row] for row in rows])

    def _run(self, prompts: Sequence[EncodedPrompt], choosers: Sequence[Chooser]) -> None:
        batch, logits = self._tree.start(prompts)
        while True:
            tokens = [choose(row) for choose, row in zip(choosers, logits, strict=True)]
            going = _close_gaps([token is not None for token in tokens])
            if not going:
                return
            batch.keep(going)
            choosers = [choosers[row] for row in going]
            logits = self._step(batch, [[tokens[row]] for row in going])

    def _step(self, batch: Batch, tokens: list[list[int | None]]) -> list[Tensor]:
        ids = torch.tensor(tokens, device=self._model.device)
        with tree_attention(self._model):
            output = self._model(
                input_ids=ids,
                position_ids=batch.begin(),
                attention_mask=torch.ones_like(ids),
                use_cache=False,
                memory=batch,
            )
        return list(output.logits[:, 0])


class PlainGenerator:
    """transformers' own loop, which knows how to feed each architecture's cache."""

    name = "plain"

    def __init__(self, model: PreTrainedModel) -> None:
        self._model: Any = model

    def generate(self, prompts: Sequence[EncodedPrompt], choosers: Sequence[Chooser]) -> None:
        # Settings that a call leaves out are taken from the model's own, which may sample or penalize.
        usual, self._model.generation_config = self._model.generation_config, GenerationConfig()
        try:
            for prompt, choose in zip(prompts, choosers, strict=True):
                self._run(prompt, choose)
        finally:
            self._model.generation_config = usual

    def _run(self, prompt: EncodedPrompt, choose: Chooser) -> None:
        finished = False

        def force(_: Tensor, logits: Tensor) -> Tensor:
            nonlocal finished
            token = None if finished else choose(logits[0])
            finished = token is None
            forced = torch.full_like(logits, -torch.inf)
            forced[0, token or 0] = 0
            return forced

        ids = torch.tensor([prompt.stem], device=self._model.device)
        self._model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=prompt.max_tokens,
            do_sample=False,
            logits_processor=[force],
            stopping_criteria=[lambda *_, **__: ids.new_full((1,), finished, dtype=torch.bool)],
        )


def greedy(goes_on: Callable[[int], bool]) -> Chooser:
    """Hands the likeliest token to `goes_on`, which says whether to continue."""

    def choose(logits: Tensor) -> int | None:
        best, index = logits.max(0)
        if not best.isfinite():
            raise UsageError(
                "The model gave a logit that is not a finite number. Use --dtype float32; "
                "if that is in use, the checkpoint's weights are damaged."
            )
        return int(index) if goes_on(int(index)) else None

    return choose


def _batches(prompts: Sequence[EncodedPrompt]) -> Iterator[list[int]]:
    """The indices of prompts with the same opening, as many at a time as the limits allow."""
    groups: dict[Ids, list[int]] = {}
    for index, prompt in enumerate(prompts):
        groups.setdefault(prompt.opening, []).append(index)
    for indices in groups.values():
        group = [prompts[index] for index in indices]
        own = max(len(each.stem) for each in group) - min(each.reusable for each in group)
        slots = own + max(each.max_tokens for each in group)
        count = -(-len(group) // max(1, min(BATCH_ROWS, BATCH_TOKENS // slots)))
        for part in range(count):
            yield indices[part * len(group) // count : (part + 1) * len(group) // count]


def _close_gaps(going: Sequence[bool]) -> list[int]:
    """The rows that go on. The last ones take the places of finished ones, so the others need not move."""
    count = sum(going)
    spare = (row for row in range(count, len(going)) if going[row])
    return [row if going[row] else next(spare) for row in range(count)]
