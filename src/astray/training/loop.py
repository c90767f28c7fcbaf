"""Run the steps that a training folder still lacks."""

import json
import logging
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from astray.models.hf.backend import HFBackend
from astray.runs.folder import locked
from astray.runs.progress import progress_bar
from astray.training import folder as saved
from astray.training.curriculum import lessons_of
from astray.training.trainer import LessonResult, Trainer

log = logging.getLogger(__name__)

ErrorsByLabel = dict[str, list[float]]
"""For each lesson label, the `wrong` of its results."""


def fine_tune(
    folder: Path,
    manifest: saved.TrainingManifest,
    backend_of: Callable[[Path | None], HFBackend],
    every: int,
    progress: bool,
) -> list[Path]:
    """Train or resume, and return the checkpoints. `backend_of` opens a checkpoint, or with None the base model."""
    with locked(folder, saved.MANIFEST):
        saved.check_resumable(folder, manifest)
        last = next(reversed(saved.checkpoints_in(folder)), None)
        done = saved.steps_of(last) - manifest.earlier_steps if last else 0
        if done < manifest.recipe.steps:
            if last:
                log.info("Resuming %s: %d of %d steps are done.", folder, done, manifest.recipe.steps)
            _run_steps(folder, manifest, backend_of(last), last, done, every, progress)
        checkpoints = saved.checkpoints_in(folder)
        saved.publish(folder, checkpoints[-1])
        return checkpoints


def _run_steps(
    folder: Path,
    manifest: saved.TrainingManifest,
    backend: HFBackend,
    last: Path | None,
    done: int,
    every: int,
    shown: bool,
) -> None:
    recipe, earlier = manifest.recipe, manifest.earlier_steps
    ends = (lessons_of(recipe, step, earlier) for step in {done, recipe.steps - 1})
    with backend.opened(
        lesson.request() for step in ends for context in step for lesson in context
    ) as opened:
        trainer = Trainer(opened)
        lines = saved.read_log(last) if last else []
        if last:
            trainer.resume(last)
        saved.start(folder, manifest)
        with progress_bar(recipe.steps, done, shown=shown, unit="Steps") as advance:
            for step in range(done + 1, recipe.steps + 1):
                results = trainer.step(lessons_of(recipe, step - 1, earlier), recipe.rate_at(step - 1))
                lines.append(_line(earlier + step, results))
                advance(1)
                if step % every == 0 or step == recipe.steps:
                    write = partial(trainer.save, resumable=step < recipe.steps)
                    checkpoint = saved.save_checkpoint(folder, earlier + step, lines, write)
                    log.info("Saved %s. %s", checkpoint, _summary(lines[-min(every, 20) :]))


def _line(step: int, results: Sequence[LessonResult]) -> str:
    wrong: ErrorsByLabel = {}
    for result in results:
        wrong.setdefault(result.label, []).append(round(result.wrong, 4))
    loss = round(statistics.mean(result.loss for result in results), 4)
    return json.dumps({"step": step, "loss": loss, "wrong": wrong})


def _summary(lines: Sequence[str]) -> str:
    wrong: ErrorsByLabel = {}
    for line in lines:
        for key, values in json.loads(line)["wrong"].items():
            wrong.setdefault(key, []).extend(values)
    figures = ", ".join(f"{key}: {statistics.mean(values):.2f}" for key, values in sorted(wrong.items()))
    return f"Probability on a wrong premise in the last {len(lines)} steps, by kind and distance: {figures}"
