"""How a token is chosen, and the loop for models that cannot be batched."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from astray.errors import UsageError
from astray.models.base import Sampling
from astray.models.hf.tokens import EncodedPrompt

Chooser = Callable[[int, Tensor], int | None]
"""A chooser takes a row's likeliest token and its logits. It returns the token to feed next, or None at the end."""


class PlainGenerator:
    """This generates one reply at a time with transformers' own loop, which handles every architecture's cache."""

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


def chooser(goes_on: Callable[[int], bool], sampling: Sampling | None) -> Chooser:
    """Return the chooser of one reply, greedy without `sampling`.

    `goes_on` takes each token and says whether to go on.
    """
    position = 0

    def choose(best: int, logits: Tensor) -> int | None:
        nonlocal position
        token = sample(logits, sampling, position) if sampling else best
        position += 1
        return token if goes_on(token) else None

    return choose


def sample(logits: Tensor, sampling: Sampling, position: int) -> int:
    """Draw from the softmax by the Gumbel-max trick, with noise that only the seed and the position decide."""
    # The noise needs float64, which MPS lacks: float32's tail is too coarse for a large vocabulary.
    logits = (logits if logits.is_cuda else logits.cpu()).double()
    [seed] = np.random.SeedSequence([sampling.seed, position]).generate_state(1, np.uint64)
    generator = torch.Generator(logits.device).manual_seed(int(seed))
    uniform = torch.rand(logits.shape, generator=generator, dtype=logits.dtype, device=logits.device)
    return int((logits - sampling.temperature * uniform.log_().neg_().log_()).argmax())


def likeliest(logits: Tensor) -> list[int]:
    """Return each row's likeliest token. All are found at once, because a GPU is slow to give an answer back."""
    best, tokens = logits.max(1)
    if not best.isfinite().all():
        raise not_finite("logit")
    return tokens.tolist()


def not_finite(what: str) -> UsageError:
    return UsageError(
        f"The model gave a {what} that is not a finite number. Use --dtype float32; "
        "if that is in use, the checkpoint's weights are damaged."
    )
