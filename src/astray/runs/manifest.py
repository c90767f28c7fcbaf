"""`run.json`: what was asked of which model."""

import hashlib
import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from astray.config.models import FUNCTION
from astray.config.run import PROTOCOLS
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import replacing
from astray.runs import format_2
from astray.runs.consistency import check_arms
from astray.task.remedies import REMEDIES

FORMAT = 3
MANIFEST = "run.json"
PROBLEMS = "problems.jsonl"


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
    spoiling: list[str] = ["negative"]
    """The cues that turn their premise into a denial, which cannot be used."""
    matched_overlap: bool = False
    """Whether `overlap` has a stranger's relative on the other branch. Before format 3 it never had."""
    trials: int = Field(ge=0, lt=2**63)
    fingerprints: dict[str, str] = {}
    """For each condition, a hash of the first problem's text: two runs that agree in it asked the same."""
    asking: dict[str, str] = {}
    """Under `ask`, the phrases that request a step, by their names in `Phrases`."""
    short_steps: bool = False
    """Whether replies at forks end where they did before format 3, which is sooner."""
    generator: str = ""
    """A hash of the experiment's first problem under default settings. Empty before format 3.

    Two arms of different wording have the same problems only if they agree in it.
    """

    def asks_as(self, other: "Plan") -> bool:
        """Whether the same problems make the same requests under both."""
        fields = {"preambles", "asking", "short_steps", "repelling"}
        return self.model_dump(include=fields) == other.model_dump(include=fields)


def phrases_in_use(arm: Arm, protocol: str) -> list[str]:
    """The names in `Phrases` of those that request a step in this arm."""
    if arm.free or protocol != "ask":
        return []
    names = ["first_step", "next_step"]
    if arm.design.measures_horizon:
        names = ["next_step" if arm.history else "first_step"]
    return [f"search_{name}" for name in names] if REMEDIES[arm.remedy].searches else names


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

    def doubt_about_weights(self, identity: Mapping[str, str]) -> str | None:
        """If the hash of the weights differs, and the run's own may be of samples, a sentence about its folder."""
        own = self.settings.identity
        hashed = [name for name, value in own.items() if value.startswith(("sha256:", "sample "))]
        if self.format >= 3 or all(own[name] == identity.get(name, own[name]) for name in hashed):
            return None
        return (
            "has other weights than this model, or has large ones that an earlier astray hashed only by samples, "
            "so they cannot be shown to be the same."
        )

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
        _check_consistent(manifest)
        # The log of a harness may be of an older release than the folder that was made from it.
        if manifest.format < 3 or (manifest.harness and not manifest.plans[0].generator):
            _migrate(manifest, folder)
        return manifest
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(
            f"{folder} is not a run folder: it has no {MANIFEST}. Give a folder that `astray run` wrote."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Fix its permissions.") from None
    except ValueError as error:
        raise UsageError(
            f"{path} is damaged or not from astray ({fault_of(error)}). Restore it from a copy."
        ) from None


def fault_of(error: ValueError) -> str:
    """What is wrong with a file, in a few words."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}".removeprefix(": ")


def _check_consistent(manifest: Manifest) -> None:
    """Raise a `ValueError` if the parts of a manifest contradict each other."""
    arms = manifest.settings.arms
    check_arms(arms)
    if len(manifest.plans) != len(arms):
        raise ValueError("each arm needs one plan")
    for arm, plan in zip(arms, manifest.plans, strict=True):
        if plan.fingerprints and set(plan.fingerprints) != set(arm.conditions):
            raise ValueError("a plan has other conditions than its arm")
        if not set(plan.asking) <= set(phrases_in_use(arm, manifest.settings.protocol)):
            raise ValueError("a plan has a phrase that its arm does not use")
    if manifest.settings.protocol not in PROTOCOLS and not all(arm.free for arm in arms):
        raise ValueError("its protocol is unknown")
    identities = [arm.identity for arm in arms]
    if any(arm.identity not in identities for smaller in manifest.earlier.values() for arm in smaller):
        raise ValueError("it lacks an arm that it once had")
    if manifest.shard and not 1 <= manifest.shard.number <= manifest.shard.count:
        raise ValueError(f"there is no shard {manifest.shard}")
    if len(manifest.options) % 2:
        raise ValueError("an option has no value")


def _migrate(manifest: Manifest, folder: Path) -> None:
    """Give the plans of format 1 or 2 what was then the same for all runs, and so was not saved."""
    protocol = manifest.settings.protocol
    for place, (arm, plan) in enumerate(zip(manifest.settings.arms, manifest.plans, strict=True)):
        if arm.free or protocol == "score":
            continue
        first = format_2.first_problem(folder / PROBLEMS, place)
        sent = format_2.phrases_sent(arm, first)
        plan.asking = {name: sent[name] for name in phrases_in_use(arm, protocol)}
        plan.short_steps = format_2.had_short_steps(arm, protocol, first)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def package_versions() -> dict[str, str]:
    packages = ("astray", "numpy", "pandas", "scipy", "statsmodels")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def _brief(value: object) -> str:
    words = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return repr(words if len(words) <= 60 else words[:57] + "...")
