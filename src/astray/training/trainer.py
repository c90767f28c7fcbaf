"""Gradient steps on a model, and saving and resuming its optimizer."""

import math
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError

from astray.errors import AstrayError, UsageError
from astray.models.hf.internals import ModelInternals, differentiable_scores
from astray.models.hf.loading import quietly
from astray.training.curriculum import Lesson, Link
from astray.training.folder import OPTIMIZER

LARGEST_GRADIENT = 1.0
CONTEXTS_A_PASS = 2


class LessonResult(NamedTuple):
    label: str
    loss: float
    wrong: float
    """The distractors' share of the fork's probability. If every candidate is right, the probability of none."""


def _loss(lesson: Lesson | Link, scores: torch.Tensor) -> torch.Tensor:
    return -lesson.weight * (scores.mean() if lesson.any_is_right else scores[0])


def _error(lesson: Lesson | Link, scores: torch.Tensor) -> float:
    return 1 - float(scores.exp().sum() if lesson.any_is_right else scores.softmax(0)[0])


class Trainer:
    """Trains all but the embeddings with AdamW. There is no dropout, so a resumed training equals an unbroken one."""

    def __init__(self, opened: ModelInternals) -> None:
        self._opened, model = opened, opened.model
        for embeddings in (model.get_input_embeddings(), model.get_output_embeddings()):
            embeddings.requires_grad_(False)
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimizer = torch.optim.AdamW(self._weights, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def step(self, contexts: Sequence[Sequence[Lesson | Link]], rate: float) -> list[LessonResult]:
        """Take one gradient step toward the right candidates. Returns each lesson's result before the step."""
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
        if not math.isfinite(torch.nn.utils.clip_grad_norm_(self._weights, LARGEST_GRADIENT)):
            raise AstrayError(
                "The training diverged. Start again with a lower --learning-rate and another --out."
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return results

    def save(self, folder: Path, *, resumable: bool) -> None:
        try:
            with quietly():
                self._opened.model.save_pretrained(folder)
                self._opened.tokenizer.save_pretrained(folder)
            if resumable:
                torch.save(self._optimizer.state_dict(), folder / OPTIMIZER)
        except (SafetensorError, RuntimeError) as error:  # What the two writers make of a full disk.
            raise OSError(0, str(error).partition("\n")[0]) from error

    def resume(self, checkpoint: Path) -> None:
        try:
            self._optimizer.load_state_dict(torch.load(checkpoint / OPTIMIZER, "cpu", weights_only=True))
        except (OSError, EOFError, RuntimeError, ValueError, pickle.UnpicklingError):
            raise UsageError(
                f"{checkpoint / OPTIMIZER} is missing or damaged, so this training cannot be resumed. "
                f"Train on from its weights with --model hf:{checkpoint} and another --out."
            ) from None
