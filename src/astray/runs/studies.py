"""A study folder: a run folder for each model, and `study.json` to give their order."""

from pathlib import Path

from pydantic import BaseModel

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import replacing
from astray.runs.folder import refuse_foreign
from astray.runs.growth import holds

STUDY = "study.json"


class Study(BaseModel):
    arms: list[Arm]
    runs: list[str]


def save_study(folder: Path, arms: list[Arm], runs: list[str]) -> None:
    """A study may gain models, problems, conditions and factor values, and loses none. Other settings are refused."""
    refuse_foreign(folder, STUDY)
    study = load_study(folder) or Study(arms=arms, runs=[])
    if all(holds(arms, arm) for arm in study.arms):
        study.arms = arms
    elif not all(holds(study.arms, arm) for arm in arms):  # Each run folder judges a smaller command itself.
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


def load_study(folder: Path) -> Study | None:
    if not (folder / STUDY).is_file():
        return None
    try:
        return Study.model_validate_json((folder / STUDY).read_bytes())
    except ValueError:
        raise UsageError(
            f"{folder / STUDY} is damaged. Restore it, or report on the run folders beside it."
        ) from None
