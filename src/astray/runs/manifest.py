"""`run.json`: what was asked of which model."""

import hashlib
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from astray.config.models import FUNCTION
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import replacing

FORMAT = 2
MANIFEST = "run.json"


class Settings(BaseModel):
    """All that must be the same for a run to resume."""

    model: str
    identity: dict[str, str]
    """The backend's account of the model, such as revision and dtype."""
    protocol: str
    arms: list[Arm] = Field(min_length=1)

    def key(self, problems_sha256: str) -> str:
        """The fields that format 1 lacks are left out, unless the problems' hash misses what they change."""
        covered = {"distances", "blocks", "stopping"}
        arms = {
            place: covered if arm.samples else covered | {"temperature", "repeats"}
            for place, arm in enumerate(self.arms)
        }
        settings = self.model_dump_json(exclude={"arms": arms})
        return hashlib.sha256((settings + problems_sha256).encode()).hexdigest()[:12]

    def contrast(self, other: "Settings") -> str:
        """How these ("there") differ from the others ("here"), in words."""
        mine, theirs = self._flat(), other._flat()
        differences = [
            f"{key.split('/')[-1]} is {_brief(mine.get(key))} there and {_brief(theirs.get(key))} here"
            for key in mine | theirs
            if mine.get(key) != theirs.get(key) and ((key in mine) == (key in theirs) or key.startswith("0/"))
        ]
        return "; ".join(dict.fromkeys(differences)) or "the model differs"

    def _flat(self) -> dict[str, Any]:
        flat: dict[str, Any] = {"model": self.model, "protocol": self.protocol, **self.identity}
        flat["the number of experiments and factor values"] = len(self.arms)
        for place, arm in enumerate(self.arms):
            flat |= {
                f"{place}/{key}": value
                for key, value in arm.model_dump(mode="json", exclude={"blocks", "stopping"}).items()
            }
            flat[f"{place}/data"] = arm.data and f"{arm.data.sha256[:8]} (the file's hash)"
        return flat


class Plan(BaseModel):
    """What one arm's settings came to, so that a report needs neither the generator nor the cues."""

    preambles: list[str] = Field(min_length=1)
    """The instruction and each set of worked examples. Problem `i` has set `i % len(preambles)`."""
    repelling: list[str]
    """The conditions whose cue pushes a model away from the distractor."""
    trials: int = Field(ge=0, lt=2**63)
    fingerprints: dict[str, str] = {}
    """For each condition, a hash of the first problem's text: two runs that agree in it asked the same."""


class Shard(BaseModel):
    number: int
    count: int
    trials: int = Field(ge=0, lt=2**63)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


class Manifest(BaseModel):
    format: int = FORMAT
    created: str
    settings: Settings
    label: str = ""
    """The user's name for the model. It may change, as it is no part of the settings."""
    plans: list[Plan]
    problems_sha256: str
    """Of the problems and their text. It leaves out the graphs of scored problems, as format 1 did."""
    file_sha256: str | None = None
    """Of `problems.jsonl`, where that differs."""
    key: str
    """Stands on every line of results, so that those of another run are never taken for ours."""
    options: list[str]
    """The words of the command that are not in the settings."""
    details: dict[str, str]
    versions: dict[str, str]
    shard: Shard | None = None
    """The part of the run that this folder is for. All else here is of the whole run."""
    earlier: dict[str, list[Arm]] = {}
    """The key and the arms of each smaller run that this one grew from. Their results still count."""
    ended: Literal["settled", "budget", "window"] | None = None
    """Why an adaptive run asked no further round. None if it was interrupted, or is not adaptive."""

    def places(self) -> dict[str, list[int]]:
        """For each key that results may have, where the arms that they name stand now."""
        now = [arm.identity for arm in self.settings.arms]
        grown = {key: [now.index(arm.identity) for arm in arms] for key, arms in self.earlier.items()}
        return grown | {self.key: list(range(len(now)))}

    def grown_to(self, settings: Settings) -> "Manifest":
        """A draft of the larger run's manifest: it reads this one's results, but has no key or plans of its own."""
        arms = [arm.model_copy(update={"blocks": ()}) for arm in self.settings.arms]
        earlier = self.earlier | ({self.key: arms} if self.key else {})
        return self.model_copy(update={"settings": settings, "key": "", "ended": None, "earlier": earlier})

    @property
    def trials(self) -> int:
        """How many the folder holds when it is finished."""
        return self.shard.trials if self.shard else sum(plan.trials for plan in self.plans)

    @property
    def harness(self) -> str | None:
        """What asked the model, if astray did not."""
        return self.settings.identity.get("harness")

    @property
    def way_to_finish(self) -> str:
        if self.settings.model.startswith(FUNCTION):
            return "A function's run cannot be resumed. Call it again, with a new folder."
        return (
            "Finish the evaluation, and grade its log." if self.harness else "Run its command again to go on."
        )

    def save(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(self.model_dump_json(indent=2).encode() + b"\n")


class _Format(BaseModel):
    format: int = Field(lt=2**31)


def load_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if (number := _Format.model_validate_json(content).format) > FORMAT:
            raise UsageError(f"{folder} has format {number}, from a newer astray. Upgrade astray.")
        manifest = Manifest.model_validate_json(content)
        if len(manifest.plans) != len(manifest.places()[manifest.key]):
            raise ValueError("an arm has no plan")
        return manifest
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(
            f"{folder} is not a run folder: it has no {MANIFEST}. Give a folder that `astray run` wrote."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Fix its permissions.") from None
    except ValueError:
        raise UsageError(f"{path} is damaged or not from astray. Restore it from a copy.") from None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def package_versions() -> dict[str, str]:
    packages = ("astray", "numpy", "pandas", "scipy", "statsmodels")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def _brief(value: object) -> str:
    words = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return repr(words if len(words) <= 60 else words[:57] + "...")
