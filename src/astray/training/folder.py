"""This module defines a training folder: its recipe, its log, and a folder for each checkpoint.

The recipe holds every setting that decides a training's result.

A line of the log has a step's `loss`, and in `wrong` each question's preference for a wrong branch, by kind and
distance. Under `link` and `open`, `wrong` holds all the probability that is on no right premise.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from astray.errors import UsageError
from astray.files import TEMPORARY, cannot_write, read_text, replacing
from astray.models.hf.checkpoints import STEP_FILE, own_step
from astray.options.side_commands import NETWORK_STEPS, TrainOptions

Phase = Literal["link", "short", "near", "full"]


class NetworkRecipe(BaseModel):
    """This holds the settings of a network that is trained from scratch."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = NETWORK_STEPS
    layers: int = TrainOptions.layers
    reliability: float = TrainOptions.reliability
    helper: float = TrainOptions.helper
    seed: int = TrainOptions.seed

    def in_words(self) -> str:
        return (
            f"{self.layers} layers, overlap right {self.reliability * 100:g}% of the time, "
            f"helper loss {self.helper:g}, seed {self.seed}"
        )


class Recipe(BaseModel):
    """This holds the settings of a fine-tuning."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = TrainOptions.steps
    link_steps: int = 50
    """This is the length of the first phase, which teaches only which premise can come next."""
    short_steps: int = 60
    """This is the length of the second phase.

    It has many short branches, on which the goal's parent is learned sooner.
    """
    near_steps: int = 30
    """This is the length of the third phase.

    It has longer branches, so that the goal is no leaf, but no far questions.
    """
    contexts: int = TrainOptions.contexts
    """This is the number of contexts in each step."""
    distances: tuple[int, ...] = TrainOptions.distances
    """These are the distances at which every branch is asked without a cue. At distance 1, only one branch is asked."""
    open_weight: float = TrainOptions.open_weight
    """This is the weight in the loss of each open question, and of the link that follows them. Others have 1."""
    cue: str | None = None
    cued: tuple[int, ...] = ()
    """These are the distances at which each context is also asked once with the cue. They may repeat."""
    cue_right: dict[int, float] = {}
    """For each cued distance, this holds how often the cue is on the right premise."""
    domain: str = TrainOptions.domain
    learning_rate: float = TrainOptions.learning_rate
    seed: int = TrainOptions.seed

    def phase_at(self, step: int) -> Phase:
        """Return the phase of a step, counted from 0."""
        if step < self.link_steps:
            return "link"
        if step < self.link_steps + self.short_steps:
            return "short"
        return "near" if step < self.link_steps + self.short_steps + self.near_steps else "full"

    def rate_at(self, step: int) -> float:
        """Return the learning rate at a step. It rises over the first ten steps, and falls over the second half."""
        return self.learning_rate * min(1, (step + 1) / 10, (self.steps - step) / (self.steps / 2))


FORMAT = 2
"""A fine-tuning of format 1 drew its contexts from an earlier generator."""
MANIFEST = "training.json"
LOG = "log.jsonl"
OPTIMIZER = "optimizer.state"


class TrainingManifest(BaseModel):
    format: int = FORMAT
    model: str
    identity: dict[str, str]
    earlier_steps: int
    """astray trained the starting model for this many steps. New checkpoints are numbered on from there."""
    recipe: Recipe | NetworkRecipe

    def flat(self) -> dict[str, object]:
        """Return the settings that must match on resume.

        The model's name is left out, because its revision identifies it.
        """
        return {**self.identity, **self.recipe.model_dump(mode="json")}

    def keywords(self) -> dict[str, object]:
        """Return the options of `train` that give this training."""
        keywords = self.recipe.model_dump()
        if isinstance(self.recipe, NetworkRecipe):
            return keywords
        if self.recipe.cue:
            keywords["cue_right"] = [share for _, share in sorted(self.recipe.cue_right.items())]
        else:
            del keywords["cue_right"], keywords["cued"]
        # A recorded format may add how thinking was switched off, as in chat+empty-think.
        return keywords | {"prompt_format": self.identity.get("prompt_format", "auto").partition("+")[0]}


def steps_of(model: Path) -> int:
    """Return how many steps of `astray train` made the model in this folder."""
    return own_step(model) or 0


def checkpoints_in(folder: Path) -> list[Path]:
    found = [
        path for path in folder.glob("step-*") if re.fullmatch(r"step-[0-9]+", path.name) and steps_of(path)
    ]
    return sorted(found, key=steps_of)


def load_training(folder: Path) -> TrainingManifest | None:
    """Return the folder's manifest, or None if the folder holds no training."""
    path = folder / MANIFEST
    if not path.exists():
        return None
    try:
        return TrainingManifest.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise UsageError(f"{path} is damaged or from a newer astray. Choose another --out.") from None


def check_resumable(folder: Path, saved: TrainingManifest, wanted: TrainingManifest) -> None:
    there, here = saved.flat(), wanted.flat()
    if differing := [
        f"{key} is {there.get(key)} there and {here[key]} here" for key in here if there.get(key) != here[key]
    ]:
        raise UsageError(
            f"{folder} holds a training with other settings: {'; '.join(differing)}. Use its settings to resume "
            f"it, or choose another --out. To train it further, give --model hf:{folder} and another --out."
        )


def begin_training(folder: Path, manifest: TrainingManifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(manifest.model_dump_json(indent=2).encode() + b"\n")
    for leftover in folder.glob(f".step-*{TEMPORARY}"):
        shutil.rmtree(leftover)


def read_log(checkpoint: Path) -> list[str]:
    return read_text(checkpoint / LOG, "training log", 1 << 32).splitlines()


def save_checkpoint(folder: Path, step: int, log: Sequence[str], write: Callable[[Path], None]) -> Path:
    """Save a checkpoint, whole or not at all. Only the newest keeps the optimizer's state."""
    older, target = checkpoints_in(folder), folder / f"step-{step:05d}"
    temporary = target.with_name(f".{target.name}{TEMPORARY}")
    try:
        temporary.mkdir()
        write(temporary)
        (temporary / LOG).write_text("".join(f"{line}\n" for line in log))
        (temporary / STEP_FILE).write_text(json.dumps({"step": step}) + "\n")
        for path in temporary.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.rename(target)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    for checkpoint in older:
        (checkpoint / OPTIMIZER).unlink(missing_ok=True)
    return target


def publish(folder: Path, last: Path) -> None:
    """Make the folder itself load as its last checkpoint. The config comes last, since it marks a model."""
    for source in sorted(last.iterdir(), key=lambda path: path.name == "config.json"):
        if source.name == OPTIMIZER or (target := folder / source.name).exists():
            continue
        try:
            target.hardlink_to(source)
        except OSError:
            with source.open("rb") as original, replacing(target) as file:
                shutil.copyfileobj(original, file)
