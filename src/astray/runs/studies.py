"""A study folder: a run folder for each model, and `study.json` to give their order."""

from pathlib import Path

from pydantic import BaseModel

from astray.errors import UsageError
from astray.files import replacing
from astray.runs.folder import refuse_foreign

STUDY = "study.json"


class _Study(BaseModel):
    runs: list[str]


def save_study(folder: Path, runs: list[str]) -> None:
    if folder.exists():
        refuse_foreign(folder, STUDY)
    with replacing(folder / STUDY) as file:
        file.write(_Study(runs=runs).model_dump_json(indent=2).encode() + b"\n")


def runs_in(folder: Path) -> list[Path]:
    """A study's run folders, or else the folder itself."""
    if not (folder / STUDY).is_file():
        return [folder]
    try:
        return [folder / name for name in _Study.model_validate_json((folder / STUDY).read_bytes()).runs]
    except ValueError:
        raise UsageError(f"{folder / STUDY} is damaged. Run the study again, which mends it.") from None
