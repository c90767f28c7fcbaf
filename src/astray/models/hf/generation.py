"""Greedy decoding: how a token is chosen, and the loop for models that cannot be batched."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from astray.models.hf.selfcheck import not_finite
from astray.models.hf.tokens import EncodedPrompt

Chooser = Callable[[int, Tensor], int | None]
"""Given a row's likeliest token and its logits, the token to feed next, or None when the row is finished."""


class PlainGenerator:
    """Generates one reply at a time with transformers' own loop, which handles every architecture's cache."""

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
            token = None if finished else choose(likeliest(logits)[0], logits[0])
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
    """A chooser that takes the likeliest token. `goes_on` receives it and says whether to continue."""
    return lambda best, _: best if goes_on(best) else None


def likeliest(logits: Tensor) -> list[int]:
    """Each row's likeliest token. All are found at once, because a GPU is slow to give an answer back."""
    best, tokens = logits.max(1)
    if not best.isfinite().all():
        raise not_finite("logit")
    return tokens.tolist()
