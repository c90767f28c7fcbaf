"""A study folder: a run folder for each model, and `study.json` to give their order."""

from pathlib import Path

from pydantic import BaseModel

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import replacing
from astray.runs.folder import refuse_foreign
from astray.runs.growth import holds
from astray.runs.manifest import MANIFEST, load_manifest

STUDY = "study.json"


class Study(BaseModel):
    arms: list[Arm]
    runs: list[str]


def save_study(folder: Path, arms: list[Arm], runs: list[str], *, asked: bool = False) -> None:
    """A study may gain models and grow, and loses nothing. Larger arms are recorded once they have been `asked`."""
    refuse_foreign(folder, STUDY)
    study = load_study(folder) or Study(arms=arms, runs=[])
    if holds(arms, study.arms):
        study.arms = arms if asked else study.arms
    elif not holds(study.arms, arms):  # Each run folder judges a smaller command itself.
        raise UsageError(
            f"{folder} holds a study with other experiments, sizes or factors. Choose another --out."
        )
    study.runs = list(dict.fromkeys([*study.runs, *runs]))
    with replacing(folder / STUDY) as file:
        file.write(study.model_dump_json(indent=2).encode() + b"\n")


def runs_in(folder: Path) -> list[Path]:
    """A study's run folders, or else the folder itself."""
    study = load_study(folder)
    return [folder / name for name in study.runs] if study else [folder]


def lagging(folder: Path) -> list[Path]:
    """A study's runs that have not started, or have not yet grown as far as another."""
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
        return Study.model_validate_json((folder / STUDY).read_bytes())
    except ValueError:
        raise UsageError(
            f"{folder / STUDY} is damaged. Restore it, or report on the run folders beside it."
        ) from None
