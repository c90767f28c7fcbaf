"""A training folder: its settings, its log, and a folder for each checkpoint."""

import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from astray.errors import UsageError
from astray.files import TEMPORARY, cannot_write, read_text, replacing
from astray.models.hf.checkpoints import STEP_FILE, own_step
from astray.training.recipe import NetworkRecipe, Recipe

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
