"""The settings that decide which problems are asked, and in which words."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from astray.task.problem import Fork, Problem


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

    @property
    def factors(self) -> dict[str, str | int]:
        return {"domain": self.domain, "shots": self.shots}


class Twin(NamedTuple):
    """A problem under one condition, with the forks at which the model is asked."""

    id: str
    condition: str
    problem: Problem
    forks: tuple[Fork, ...]
