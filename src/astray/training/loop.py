"""Run the steps that a training folder still lacks."""

import json
import logging
import statistics
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Protocol

from astray.runs.folder import locked
from astray.runs.progress import progress_bar
from astray.training import folder as saved
from astray.training.recipe import Recipe
from astray.training.trainer import LessonResult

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
