"""Gradient steps on a model, and saving and resuming its optimizer."""

import math
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import AstrayError, UsageError
from astray.models.hf.internals import ModelInternals, differentiable_scores
from astray.models.hf.loading import quietly
from astray.training.curriculum import Lesson, LinkLesson, lessons_of
from astray.training.folder import OPTIMIZER
from astray.training.recipe import Recipe

LARGEST_GRADIENT = 1.0
CONTEXTS_A_PASS = 2


class LessonResult(NamedTuple):
    label: str
    loss: float
    wrong: float
    """This is the distractors' share of the fork's probability.

    If every candidate is right, it is the probability of none.
    """


def _loss(lesson: Lesson | LinkLesson, scores: torch.Tensor) -> torch.Tensor:
    return -lesson.weight * (scores.mean() if lesson.any_is_right else scores[0])


def _error(lesson: Lesson | LinkLesson, scores: torch.Tensor) -> float:
    return 1 - float(scores.exp().sum() if lesson.any_is_right else scores.softmax(0)[0])


class Trainer:
    """This trains all but the embeddings with AdamW. Without dropout, a resumed training equals an unbroken one."""

    def __init__(self, opened: ModelInternals) -> None:
        self._opened, model = opened, opened.model
        for embeddings in (model.get_input_embeddings(), model.get_output_embeddings()):
            embeddings.requires_grad_(False)
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def step(self, contexts: Sequence[Sequence[Lesson | LinkLesson]], rate: float) -> list[LessonResult]:
        """Take one gradient step toward the right candidates. Return each lesson's result before the step."""
        results = []
        for first in range(0, len(contexts), CONTEXTS_A_PASS):
            lessons = [lesson for context in contexts[first : first + CONTEXTS_A_PASS] for lesson in context]
            encoded = [self._opened.encoder.encode(lesson.request()) for lesson in lessons]
            rows = differentiable_scores(self._opened.model, encoded)
            losses = torch.stack([_loss(*each) for each in zip(lessons, rows, strict=True)])
            (losses.sum() / sum(map(len, contexts))).backward()
            results += [
                LessonResult(lesson.label, loss, _error(lesson, row.detach()))
                for lesson, loss, row in zip(lessons, losses.tolist(), rows, strict=True)
            ]
        clip_gradients(self._weights)
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return results

    def save(self, folder: Path, *, resumable: bool) -> None:
        state = self._optimizer.state_dict() if resumable else None
        save_model(folder, self._opened.model, self._opened.tokenizer, state)

    def resume(self, checkpoint: Path) -> None:
        resume_from(checkpoint, self._optimizer.load_state_dict)


class FineTuner(Trainer):
    """This follows a recipe's curriculum."""

    def __init__(self, opened: ModelInternals, recipe: Recipe, earlier_steps: int) -> None:
        super().__init__(opened)
        self._recipe, self._earlier = recipe, earlier_steps

    def learn(self, step: int) -> list[LessonResult]:
        return self.step(lessons_of(self._recipe, step, self._earlier), self._recipe.rate_at(step))


def clip_gradients(weights: Sequence[torch.Tensor]) -> None:
    if not math.isfinite(torch.nn.utils.clip_grad_norm_(weights, LARGEST_GRADIENT)):
        raise AstrayError(
            "The training diverged. Start again with a lower --learning-rate, or another --seed, and another --out."
        )


def save_model(
    folder: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, state: object
) -> None:
    """Save a model with its tokenizer. `state` is what resuming needs, or None after the last step."""
    try:
        with quietly():
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        if state is not None:
            torch.save(state, folder / OPTIMIZER)
    except (SafetensorError, RuntimeError) as error:  # What the two writers make of a full disk.
        raise OSError(0, str(error).partition("\n")[0]) from error


def resume_from(checkpoint: Path, restore: Callable[[Any], None]) -> None:
    try:
        restore(torch.load(checkpoint / OPTIMIZER, "cpu", weights_only=True))
    except (OSError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError):
        raise UsageError(
            f"{checkpoint / OPTIMIZER} is missing or damaged, so this training cannot be resumed. "
            f"Train on from its weights with --model hf:{checkpoint} and another --out."
        ) from None
