"""This module takes the gradient steps that a training folder still lacks, and saves checkpoints on the way."""

import json
import logging
import math
import pickle
import statistics
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from safetensors import SafetensorError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import AstrayError, UsageError
from astray.models.hf.internals import ModelInternals, differentiable_scores
from astray.models.hf.loading import quietly
from astray.runs.folder import locked
from astray.runs.progress import progress_bar
from astray.training import folder as saved
from astray.training.curriculum import Lesson, LinkLesson, lessons_of
from astray.training.folder import OPTIMIZER, Recipe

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


log = logging.getLogger(__name__)

ErrorsByLabel = dict[str, list[float]]
"""For each lesson label, this holds the `wrong` of its results."""


class Learner(Protocol):
    def learn(self, step: int) -> Sequence[LessonResult]:
        """Take this step, counted from 0, and tell how its lessons went before it."""

    def save(self, folder: Path, *, resumable: bool) -> None: ...

    def resume(self, checkpoint: Path) -> None: ...


Opener = Callable[[Path | None, int], AbstractContextManager[Learner]]
"""This opens a learner, given the newest checkpoint, if any, and the number of steps that are done."""


def train(
    folder: Path, manifest: saved.TrainingManifest, opener: Opener, every: int, progress: bool
) -> list[Path]:
    """Train or resume, and return the checkpoints."""
    with locked(folder, saved.MANIFEST):
        if held := saved.load_training(folder):
            saved.check_resumable(folder, held, manifest)
        last = next(reversed(saved.checkpoints_in(folder)), None)
        done = saved.steps_of(last) - manifest.earlier_steps if last else 0
        if done < manifest.recipe.steps:
            if last:
                log.info("Resuming %s: %d of %d steps are done.", folder, done, manifest.recipe.steps)
            if last and held and held.format == 1 and isinstance(held.recipe, Recipe):
                log.warning(
                    "%s was begun by an earlier astray, and its steps after %d get today's problems. "
                    "For a training on one kind alone, give another --out.",
                    folder,
                    done,
                )
            with opener(last, done) as learner:
                _run_steps(folder, manifest, learner, last, done, every, progress)
        checkpoints = saved.checkpoints_in(folder)
        saved.publish(folder, checkpoints[-1])
        return checkpoints


def _run_steps(
    folder: Path,
    manifest: saved.TrainingManifest,
    learner: Learner,
    last: Path | None,
    done: int,
    every: int,
    shown: bool,
) -> None:
    steps, earlier = manifest.recipe.steps, manifest.earlier_steps
    lines = saved.read_log(last) if last else []
    if last:
        learner.resume(last)
    saved.begin_training(folder, manifest)
    with progress_bar(steps, done, shown=shown, unit="Steps") as advance:
        for step in range(done + 1, steps + 1):
            lines.append(_log_line(earlier + step, learner.learn(step - 1)))
            advance(1)
            if step % every == 0 or step == steps:
                write = partial(learner.save, resumable=step < steps)
                checkpoint = saved.save_checkpoint(folder, earlier + step, lines, write)
                log.info("Saved %s. %s", checkpoint, _progress_note(lines[-min(every, 20) :]))


def _log_line(step: int, results: Sequence[LessonResult]) -> str:
    wrong: ErrorsByLabel = {}
    for result in results:
        wrong.setdefault(result.label, []).append(round(result.wrong, 4))
    loss = round(statistics.mean(result.loss for result in results), 4)
    return json.dumps({"step": step, "loss": loss, "wrong": wrong})


def _progress_note(lines: Sequence[str]) -> str:
    wrong: ErrorsByLabel = {}
    for line in lines:
        for key, values in json.loads(line)["wrong"].items():
            wrong.setdefault(key, []).extend(values)
    figures = ", ".join(
        f"{key}: {statistics.mean(values):.2f}" for key, values in sorted(wrong.items(), key=_in_order)
    )
    return f"Probability on a wrong premise in the last {len(lines)} steps, by kind and distance: {figures}"


def _in_order(entry: tuple[str, object]) -> tuple[str, int]:
    kind, _, distance = entry[0].partition(" ")
    return kind, int(distance or 0)
