"""`run.json`: what was asked of which model, and the checks that a saved one could be a real run's."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from astray.errors import UsageError
from astray.experiments.base import Arm, Circumstances, Stopped
from astray.files import replacing
from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.options.declaring import Whole
from astray.options.models import FUNCTION
from astray.options.run import FARTHEST, PROTOCOLS, SIZE, MeasureOptions, RunOptions
from astray.task.domain import DIRECT_PHRASES
from astray.task.heuristics import BASE, DIRECT, parts_of
from astray.task.text import REMEDIES

FORMAT = 3
MANIFEST = "run.json"
PROBLEMS = "problems.jsonl"

Ended = Literal["settled", "budget", "window"]
"""Why a search asked no further round."""
SavedOptions = dict[str, str | list[str]]
"""Options by their names in Python. Only `plugins` is a list."""

_DISTANCE = Whole(1, FARTHEST)


class Settings(BaseModel):
    """All that must be the same for a run to resume."""

    model: str
    identity: dict[str, str]
    """The backend's account of the model, such as revision and dtype."""
    protocol: str
    arms: list[Arm] = Field(min_length=1)

    @property
    def is_search(self) -> bool:
        """Whether its experiment proposes problems round by round."""
        return any(arm.design.adaptive for arm in self.arms)

    def with_arms(self, arms: Sequence[Arm]) -> Self:
        return self.model_copy(update={"arms": list(arms)})

    def continues(self, earlier: "Settings") -> bool:
        """Whether these are the earlier settings, or the same search in a later round."""
        if not (self.is_search and len(self.arms) == len(earlier.arms)):
            return self == earlier
        rewound = [
            arm.model_copy(
                update={"n": then.n, "blocks": arm.blocks[: len(then.blocks)], "stopping": then.stopping}
            )
            for arm, then in zip(self.arms, earlier.arms, strict=True)
        ]
        return self.with_arms(rewound) == earlier

    def contrast(self, other: "Settings") -> str:
        """Say in words how these settings ("there") differ from the others ("here")."""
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
            fields = arm.model_dump(mode="json", exclude={"blocks", "stopping"})
            fields["like"] = f"a run of {sum(block.n for block in arm.like)} problems" if arm.like else None
            flat |= {f"{place}/{name}": value for name, value in fields.items()}
            flat[f"{place}/data"] = arm.data and f"{arm.data.sha256[:8]} (the file's hash)"
        return flat


class Plan(BaseModel):
    """What one arm's settings came to, so that a report needs neither the generator nor the cues."""

    preambles: list[str] = Field(min_length=1)
    """The instruction with each set of worked examples. `Arm.example_set` says which a problem has."""
    repelling: list[str]
    """The conditions whose cue pushes a model away from the distractor."""
    spoiling: list[str] = ["negative"]
    """The cues that turn their premise into a denial, which cannot be used."""
    matched_overlap: bool = False
    """Whether `overlap` has a stranger's relative on the other branch. Before format 3 it never had."""
    trials: int = Field(ge=0, lt=2**63)
    fingerprints: dict[str, str] = {}
    """For each condition, a hash of the first problem's text. Two runs that agree in it asked the same."""
    asking: dict[str, str] = {}
    """The phrases that request a step under `ask`, and those of the direct question, by their names in `Phrases`."""
    short_steps: bool = False
    """Whether replies at forks end where they did before format 3, which is sooner."""
    generator: str = ""
    """A hash of the experiment's first problem under default settings. It is empty before format 3.

    Two arms of different wording have the same problems only if they agree in it.
    """
    stopped: Stopped | None = None
    """Why the experiment proposed nothing more, once a search has settled."""

    def asks_as(self, other: "Plan") -> bool:
        """Whether the same problems make the same requests under both."""
        fields = {"preambles", "asking", "short_steps", "repelling"}
        return self.model_dump(include=fields) == other.model_dump(include=fields)


def phrases_in_use(arm: Arm, protocol: str) -> list[str]:
    """Return the names in `Phrases` of those that request a step in this arm, or ask its direct question."""
    if arm.question == "direct":
        return list(DIRECT_PHRASES)
    direct = list(DIRECT_PHRASES) if DIRECT in arm.asked_conditions else []
    if arm.free or arm.has_tools or protocol != "ask":
        return direct
    names = ["first_step", "next_step"]
    if arm.design.measures_horizon:
        names = ["next_step" if arm.history else "first_step"]
    return ([f"search_{name}" for name in names] if REMEDIES[arm.remedy].searches else names) + direct


class Shard(BaseModel):
    number: int
    count: int
    trials: int = Field(ge=0, lt=2**63)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


class Manifest(BaseModel):
    format: int = FORMAT
    first_format: int = FORMAT
    """The format that the run was begun in. Its replies may be that old."""
    created: str
    settings: Settings
    label: str = ""
    """The user's name for the model. It may change, as it is no part of the settings."""
    plans: list[Plan]
    problems_sha256: str = ""
    rounds: list[list[int]] = []
    """The size of each arm after each write to `problems.jsonl`, which gives the order of its lines."""
    key: str = ""
    """This stands on every line of results, so that those of another run are never taken for ours."""
    options: SavedOptions = {}
    """The options of the command that are not in the settings."""
    details: dict[str, str] = {}
    versions: dict[str, str]
    shard: Shard | None = None
    """The part of the run that this folder is for. All else here is of the whole run."""
    earlier: dict[str, list[Arm]] = {}
    """The key and the arms of each smaller run that this one grew from. Their results still count."""
    ended: Ended | None = None
    """This is None for a sweep, and for a search that was interrupted."""

    @classmethod
    def new(cls, settings: Settings, **fields: Any) -> Self:
        """Describe a run that starts now. It gets its plans and its key when its problems are written."""
        usual = {"created": _now(), "settings": settings, "plans": [], "versions": package_versions()}
        return cls.model_validate(usual | fields)

    def grown_to(
        self, settings: Settings, plans: list[Plan], digest: str, details: Mapping[str, str]
    ) -> Self:
        """Describe the run once its problems are written whole. Its arms may have moved, so it gets a new key."""
        key = hashlib.sha256((settings.model_dump_json() + digest).encode()).hexdigest()[:12]
        earlier = dict(self.earlier)
        if self.key:
            earlier[self.key] = [arm.model_copy(update={"blocks": ()}) for arm in self.settings.arms]
        earlier.pop(key, None)
        return self.model_copy(
            update={
                "settings": settings,
                "plans": plans,
                "problems_sha256": digest,
                "rounds": [[arm.n for arm in settings.arms]],
                "key": key,
                "earlier": earlier,
                "details": {**details, **self.details},
                "ended": None,
            }
        )

    def with_ending(self, ended: Ended, stopped: Sequence[Stopped | None] = ()) -> Self:
        reasons = stopped or [None] * len(self.plans)
        plans = [
            plan.model_copy(update={"stopped": why}) for plan, why in zip(self.plans, reasons, strict=True)
        ]
        return self.model_copy(update={"ended": ended, "plans": plans})

    def place_of(self, arm: Arm) -> int | None:
        """Find where this arm, or a smaller or larger form of it, stands in the settings."""
        wanted = arm.identity
        return next((place for place, own in enumerate(self.settings.arms) if own.identity == wanted), None)

    def places(self) -> dict[str, list[int]]:
        """For each key that results may have, list where the arms that they name stand now."""
        now = [arm.identity for arm in self.settings.arms]
        grown = {key: [now.index(arm.identity) for arm in arms] for key, arms in self.earlier.items()}
        return grown | {self.key: list(range(len(now)))}

    def doubt_about_weights(self, identity: Mapping[str, str]) -> str | None:
        """If the hash of the weights differs, and the run's own may be of samples, return a sentence about that."""
        own = self.settings.identity
        hashed = [name for name, value in own.items() if value.startswith(("sha256:", "sample "))]
        if self.first_format >= 3 or all(own[name] == identity.get(name, own[name]) for name in hashed):
            return None
        return (
            "has other weights than this model, or has large ones that an earlier astray hashed only by samples, "
            "so they cannot be shown to be the same."
        )

    @property
    def trials(self) -> int:
        """How many the folder holds when it is finished."""
        return self.shard.trials if self.shard else sum(plan.trials for plan in self.plans)

    def circumstances(self, arms: Sequence[Arm]) -> Circumstances:
        """Return what a search among these arms must know of the run."""
        return Circumstances(
            reads_words=FROM_SCRATCH not in self.settings.identity,
            asks_directly=any(arm.question == "direct" for arm in arms),
            runs_controls=self.first_format >= 3,
        )

    @property
    def harness(self) -> str | None:
        """What asked the model, if astray did not."""
        return self.settings.identity.get("harness")

    @property
    def way_to_finish(self) -> str:
        if self.settings.model.startswith(FUNCTION):
            return "A function's run cannot be resumed. Call it again, with a new folder."
        if "opening" in self.settings.identity:
            return "An agent's run can be resumed only if it has a version, as in astray.Agent(act, version='1')."
        if self.harness:
            return "Finish the evaluation, and grade its log."
        return "Run its command again to go on."

    def save(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as file:
            file.write(self.model_dump_json(indent=2).encode() + b"\n")


class _Format(BaseModel):
    format: int = Field(lt=2**31)


def load_manifest(folder: Path) -> Manifest:
    """Read a folder's manifest. One of an earlier format is migrated in memory."""
    path = folder / MANIFEST
    try:
        content = path.read_text("utf-8-sig")
        if (number := _Format.model_validate_json(content).format) > FORMAT:
            raise UsageError(f"{folder} has format {number}, from a newer astray. Upgrade astray.")
        if number < FORMAT:
            from astray.runs.migration import migrated_manifest

            return migrated_manifest(content, folder)
        return consistent(Manifest.model_validate_json(content))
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
    """Say in a few words what is wrong with a file."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}".removeprefix(": ")


def consistent(manifest: Manifest) -> Manifest:
    """Return the manifest, or raise a `ValueError` if its parts contradict each other."""
    arms = manifest.settings.arms
    check_arms(arms)
    if not (manifest.key and manifest.problems_sha256):
        raise ValueError("it has no key, or no hash of its problems")
    if len(manifest.plans) != len(arms):
        raise ValueError("each arm needs one plan")
    for arm, plan in zip(arms, manifest.plans, strict=True):
        if plan.fingerprints and set(plan.fingerprints) != set(arm.conditions):
            raise ValueError("a plan has other conditions than its arm")
        if not set(plan.asking) <= set(phrases_in_use(arm, manifest.settings.protocol)):
            raise ValueError("a plan has a phrase that its arm does not use")
    sizes = [arm.n for arm in arms]
    if manifest.rounds[-1:] != [sizes] or any(len(one) != len(arms) for one in manifest.rounds):
        raise ValueError("its rounds do not end with the sizes of its arms")
    if not all(0 <= size <= most for one in manifest.rounds for size, most in zip(one, sizes, strict=True)):
        raise ValueError("a round is larger than its arm")
    if manifest.settings.protocol not in PROTOCOLS and not all(arm.free for arm in arms):
        raise ValueError("its protocol is unknown")
    if any(manifest.place_of(arm) is None for smaller in manifest.earlier.values() for arm in smaller):
        raise ValueError("it lacks an arm that it once had")
    if manifest.shard and not 1 <= manifest.shard.number <= manifest.shard.count:
        raise ValueError(f"there is no shard {manifest.shard}")
    return manifest


def check_arms(arms: Sequence[Arm]) -> None:
    """Raise a `ValueError` that names the first reason why no command could have made these arms."""
    identities = [arm.identity for arm in arms]
    if any(identities.count(identity) > 1 for identity in identities):
        raise ValueError("an arm is listed twice")
    for arm in arms:
        try:
            _check_ranges(arm)
        except UsageError as error:
            raise ValueError(str(error).rstrip(".")) from None
        _check_parts(arm)


def _check_ranges(arm: Arm) -> None:
    """Check that each number lies within the bounds of the option that sets it."""
    SIZE("n", arm.n)
    RunOptions.declared()["repeats"].parse("repeats", arm.repeats)
    for name, factor in arm.design.Factors.offered().items():
        if isinstance(factor.parse, Whole):
            factor.parse(name, getattr(arm, name, factor.default))
    for distance in arm.distances:
        Whole(1, arm.max_distance)("a distance", distance)
    for block in (*arm.blocks, *arm.like):
        SIZE("a block's size", block.n)
        for distance in block.distances:
            _DISTANCE("a distance", distance)
        Whole(0, FARTHEST)("a block's depth", block.depth)
        Whole(1, arm.branches)("a block's branches", block.branches)
    MeasureOptions.declared()["precision"].parse("precision", arm.stopping.precision)
    MeasureOptions.declared()["max_distance"].parse("farthest", arm.stopping.farthest)
    if arm.stopping.window is not None:
        _DISTANCE("window", arm.stopping.window)


def _check_parts(arm: Arm) -> None:
    if len(set(arm.conditions)) < len(arm.conditions):
        raise ValueError("a condition is listed twice")
    if arm.design.measures_horizon and arm.conditions[0] != BASE:
        raise ValueError(f"the conditions do not start with {BASE}")
    if arm.design.size is None and arm.data is None:
        raise ValueError(f"{arm.experiment} has no data")
    if arm.data and arm.n > arm.data.size:
        raise ValueError("n is larger than the data")
    if sum(block.n for block in arm.blocks) != (arm.n if arm.design.adaptive else 0):
        raise ValueError("the blocks do not add up to the problems of a search")
    for block in (*arm.blocks, *arm.like):
        parts = {part for condition in block.conditions for part in parts_of(condition)}
        if not (block.distances and parts and parts <= {*arm.conditions, DIRECT}):
            raise ValueError("a block has no distance or no condition, or has a condition that its arm lacks")


def package_versions() -> dict[str, str]:
    packages = ("astray", "numpy", "pandas", "scipy")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _brief(value: object) -> str:
    words = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return repr(words if len(words) <= 60 else words[:57] + "...")
