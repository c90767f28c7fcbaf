"""A study folder: a run folder for each model, and `study.json` to give their order."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import replacing
from astray.runs.folder import holds, refuse_foreign
from astray.runs.manifest import MANIFEST, SavedOptions, check_arms, fault_of, load_manifest

STUDY = "study.json"


class ModelRecord(BaseModel):
    """What a command said of one model."""

    model: str
    label: str
    protocol: str
    options: SavedOptions

    def option(self, name: str) -> str | None:
        value = self.options.get(name)
        return value if isinstance(value, str) else None


class Study(BaseModel):
    arms: list[Arm] = Field(min_length=1)
    runs: list[str] = Field(min_length=1)
    models: dict[str, ModelRecord] = {}
    """Each model by the name of its run, so that one which has not begun can start. It is empty before format 3."""


def save_study(
    folder: Path,
    arms: list[Arm],
    runs: list[str],
    *,
    models: Mapping[str, ModelRecord] = {},
    asked: bool = False,
) -> None:
    """A study may gain models and grow, and loses nothing. Larger arms are recorded once they have been `asked`."""
    refuse_foreign(folder, STUDY)
    study = load_study(folder) or Study(arms=arms, runs=runs)
    if holds(arms, study.arms):
        study.arms = arms if asked else study.arms
    elif not holds(study.arms, arms):  # Each run folder judges a smaller command itself.
        raise UsageError(
            f"{folder} holds a study with other experiments, sizes or factors. Choose another --out."
        )
    study.runs = list(dict.fromkeys([*study.runs, *runs]))
    study.models = {**study.models, **models}
    with replacing(folder / STUDY) as file:
        file.write(study.model_dump_json(indent=2).encode() + b"\n")


def runs_in(folder: Path) -> list[Path]:
    """List a study's run folders, or else the folder itself."""
    study = load_study(folder)
    return [folder / name for name in study.runs] if study else [folder]


def lagging(folder: Path) -> list[Path]:
    """List a study's runs that have not started, or have not yet grown as far as another."""
    runs = runs_in(folder)
    started = {
        run: load_manifest(run).settings.arms for run in runs if len(runs) > 1 and (run / MANIFEST).exists()
    }
    asked = [
        arm.model_copy(update={"n": 0}) if arm.blocks else arm for arms in started.values() for arm in arms
    ]
    return [run for run in runs if asked and not holds(started.get(run, ()), asked)]


def load_study(folder: Path) -> Study | None:
    if not (folder / STUDY).is_file():
        return None
    try:
        study = Study.model_validate_json((folder / STUDY).read_bytes())
        check_arms(study.arms)
    except ValueError as error:
        raise UsageError(
            f"{folder / STUDY} is damaged ({fault_of(error)}). Restore it, or report on the run folders beside it."
        ) from None
    return study


def require_runs_inside(folder: Path, study: Study) -> None:
    """Nothing is written to a run that a study lists outside its own folder."""
    if any(Path(name).name != name or name in ("", "..") for name in study.runs):
        raise UsageError(f"The study in {folder} lists a run outside it. Move that run into it.")
