"""The settings that decide which problems are asked, and in which words."""

import hashlib
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from astray.task.problem import Fork, Problem

HORIZON_FACTORS = ("history", "branches", "max_distance")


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
    remedy: str = "none"
    history: int = 1
    """How many written steps are forced before the fork of `horizon`."""
    branches: int = 2
    max_distance: int = 5

    @property
    def factors(self) -> dict[str, str | int]:
        """The factors that bear on this experiment."""
        names = ("domain", "shots", "remedy", *(HORIZON_FACTORS if self.experiment == "horizon" else ()))
        factors = {name: getattr(self, name) for name in names}
        if self.shots == "file":
            factors["shots"] = f"file-{hashlib.sha256(self.shots_text.encode()).hexdigest()[:8]}"
        return factors

    @property
    def graphs(self) -> tuple[str | int, ...]:
        """Arms that agree in this can be compared problem by problem."""
        return (self.experiment, self.seed, self.branches, self.max_distance)


class Twin(NamedTuple):
    """A problem under one condition, with the forks at which the model is asked."""

    id: str
    condition: str
    problem: Problem
    forks: tuple[Fork, ...]
