"""The settings that decide which problems are asked, and in which words."""

import hashlib
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, PrivateAttr

from astray.task.problem import Fork, Problem
from astray.task.words import WordProblem

_WORDING = ("domain", "shots", "remedy")
FACTORS_OF = {
    "stepwise": _WORDING,
    "horizon": (*_WORDING, "history", "branches", "max_distance"),
    "crowded": _WORDING,
    "chain": _WORDING,
    "shots": ("domain", "remedy", "rewards"),
    "gsm8k": ("shots", "remedy"),
}
GRADE = "grade"
"""Stands for the experiment of outputs that were made elsewhere."""
_AT_FORKS = ("stepwise", "horizon", "crowded")


class Twin(NamedTuple):
    """A problem under one condition, with the forks at which the model is asked, if any."""

    id: str
    condition: str
    problem: Problem
    forks: tuple[Fork, ...] = ()


class WordTwin(NamedTuple):
    id: str
    condition: str
    problem: WordProblem


Twins = list[Twin] | list[WordTwin]


class Data(BaseModel):
    """Problems from a file. A run folder holds them in `problems.jsonl`, and here only their source."""

    name: str
    sha256: str
    size: int
    left_out: dict[str, int]
    """How many of the file's problems could not be used, for each reason."""
    _problems: list[Twins] = PrivateAttr(default_factory=list)

    @classmethod
    def of(cls, name: str, sha256: str, problems: list[Twins], left_out: dict[str, int]) -> "Data":
        data = cls(name=name, sha256=sha256, size=len(problems), left_out=left_out)
        data._problems = problems
        return data

    def twins(self, index: int) -> Twins:
        return self._problems[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)


class Arm(BaseModel):
    """One experiment under one value of each factor."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    experiment: str
    n: int
    seed: int = 0
    conditions: tuple[str, ...] = ("base", "overlap", "position", "negative")
    domain: str = "apples"
    shots: Literal["generated", "none", "file"] = "generated"
    shots_text: str = ""
    """The user's worked examples, when `shots` is `file`."""
    rewards: str = "none"
    """The heuristic that the worked examples of `shots` reward."""
    remedy: str = "none"
    history: int = 1
    """How many written steps are forced before the fork of `horizon`."""
    branches: int = 2
    max_distance: int = 5
    max_tokens: int | None = None
    data: Data | None = None

    @property
    def free(self) -> bool:
        """Whether the model writes whole solutions, as against picks at forks."""
        return self.experiment not in _AT_FORKS

    @property
    def graded(self) -> bool:
        return self.experiment == GRADE

    @property
    def factors(self) -> dict[str, str | int]:
        """The factors that bear on this experiment."""
        factors = {name: getattr(self, name) for name in FACTORS_OF.get(self.experiment, ())}
        if self.shots == "file":
            factors["shots"] = f"file-{hashlib.sha256(self.shots_text.encode()).hexdigest()[:8]}"
        if self.max_tokens:
            factors["max_tokens"] = self.max_tokens
        return factors

    @property
    def graphs(self) -> tuple[object, ...]:
        """Arms that agree in this can be compared problem by problem."""
        return (self.experiment, self.seed, self.branches, self.max_distance, self.data)
