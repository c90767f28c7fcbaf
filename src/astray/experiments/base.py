"""What an experiment defines, the registry of experiments, and the arm: an experiment with its settings."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from astray.errors import UsageError
from astray.experiments import factors
from astray.experiments.factors import Factor, Level
from astray.experiments.observations import Seen
from astray.experiments.twins import Data, Twins
from astray.task import prompts
from astray.task.domains import DOMAINS
from astray.task.examples import SETS, example_set
from astray.task.heuristics import BASE
from astray.task.remedies import REMEDIES

if TYPE_CHECKING:
    from astray.experiments.data import DataFile

PAPER_CUES = ("overlap", "position", "negative")


class Block(NamedTuple):
    """Problems that an adaptive experiment has added to an arm."""

    n: int
    distances: tuple[int, ...]
    conditions: tuple[str, ...]


class Arm(BaseModel):
    """One experiment under one level of each factor.

    Its JSON is hashed into run keys and default folder names, so the fields and defaults here are fixed.
    Any other factor is an extra field, which is present only if it is not at its default.
    """

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    experiment: str
    n: int
    seed: int = 0
    conditions: tuple[str, ...] = (BASE, *PAPER_CUES)
    domain: str = "apples"
    shots: Literal["generated", "none", "file"] = "generated"
    shots_text: str = ""
    """The user's worked examples, when `shots` is `file`."""
    rewards: str = "none"
    remedy: str = "none"
    history: int = 1
    branches: int = 2
    max_distance: int = 5
    max_tokens: int | None = None
    data: Data | None = None
    blocks: tuple[Block, ...] = ()
    """In an adaptive experiment, all its `n` problems in order."""

    @property
    def design(self) -> "Experiment":
        if self.experiment not in EXPERIMENTS:
            raise UsageError(
                f"This astray has no experiment {self.experiment!r}. Use the one that made the run."
            )
        return EXPERIMENTS[self.experiment]

    @property
    def free(self) -> bool:
        """Whether the model writes whole solutions, as against picks at forks."""
        return not self.design.at_forks

    @property
    def factors(self) -> dict[str, Level]:
        """The factors that bear on this experiment, as a report shows them."""
        levels = vars(self.design.Factors.of(self))
        if self.shots == "file":
            levels["shots"] = f"file-{hashlib.sha256(self.shots_text.encode()).hexdigest()[:8]}"
        return levels | ({"max_tokens": self.max_tokens} if self.max_tokens else {})

    @property
    def identity(self) -> dict[str, object]:
        """What stays the same while the arm grows: all that decides a trial's prompt and reply."""
        return {name: value for name, value in self if name not in ("n", "conditions", "blocks")}

    @property
    def example_sets(self) -> int:
        """How many sets of worked examples rotate over the problems. Problem `i` has set `i % sets`."""
        return SETS if self.shots == "generated" else 1

    def twins(self, index: int) -> Twins:
        return self.data.twins(index) if self.data else self.design.twins(self, index)

    def preamble(self, index: int) -> str:
        """The instruction and worked examples that open a problem's prompts."""
        return _preamble(self, index % self.example_sets, DOMAINS.get(self.domain))


@lru_cache(maxsize=64)
def _preamble(arm: Arm, number: int, topics: object) -> str:
    """The topics are in the cache's key, because a plugin may define its domain anew."""
    examples = arm.design.examples(arm, number) if arm.shots == "generated" else arm.shots_text
    return prompts.preamble(arm.design.instruction, examples, REMEDIES[arm.remedy])


EXPERIMENTS: dict[str, "Experiment"] = {}
FACTORS: dict[str, Factor[Any]] = {}
"""Those of all experiments, by name."""


class Experiment:
    """Subclass this with a `name`, in a file of this package, to add an experiment. Only `twins` is needed."""

    name: ClassVar[str]
    Factors: ClassVar[type[factors.Factors]] = factors.WordingFactors
    """Command-line options, keywords, study keys, Inspect arguments and tidy columns derive from these."""
    at_forks = True
    """Whether the model picks the next step at forks, or else writes whole solutions."""
    size: int | None = 100
    """The default number of problems. None if they come from a file."""
    cues: Sequence[str] | None = None
    """The only heuristics that it can take, if not all."""
    reads: Sequence[str] = ()
    """The kinds of `--data` file that it can ask. Such a file runs in the experiment that lists it first."""
    rank = 100
    """Among several experiments, a report opens with the lowest."""
    measures_horizon = False
    asks_model = True
    instruction = prompts.INSTRUCTION

    def __init_subclass__(cls) -> None:
        ranked = sorted((EXPERIMENTS | {cls.name: cls()}).items(), key=lambda one: one[1].rank)
        EXPERIMENTS.clear()
        EXPERIMENTS.update(ranked)
        for name, factor in cls.Factors.offered().items():
            FACTORS.setdefault(name, factor)

    def twins(self, arm: Arm, index: int) -> Twins:
        """All twins of one problem. A twin must not depend on `arm.n`, nor on which other conditions run."""
        raise NotImplementedError

    def chance(self, arm: Arm) -> float:
        """How often a guess among the fork's premises takes a distractor."""
        return 0.5

    def pairing(self, arm: Arm) -> tuple[object, ...]:
        """Arms that agree in this can be compared problem by problem."""
        return (
            self.name,
            arm.seed,
            arm.data,
            *(arm.factors[name] for name in self.Factors.changing("graphs")),
        )

    def arms(self, arm: Arm) -> list[Arm]:
        """What runs for one combination of the user's factors. Refuses one that cannot work."""
        if REMEDIES[arm.remedy].searches and arm.shots != "generated":
            raise UsageError("The backward remedy needs our generated examples. Use it without --shots.")
        return [arm]

    def examples(self, arm: Arm, number: int) -> str:
        """One set of worked examples."""
        return prompts.worked(example_set(arm.seed, number, arm.domain), REMEDIES[arm.remedy])

    def default_file(self) -> Path | None:
        """Where the problems come from without `--data`, if they are not generated."""
        return None

    def from_file(
        self, file: "DataFile", conditions: tuple[str, ...], seed: int
    ) -> tuple[Data, tuple[str, ...]]:
        """A file's problems, and the conditions among them."""
        return file.as_given(self)

    def next_round(self, arm: Arm, seen: Sequence[Seen]) -> Sequence[Block]:
        """What an adaptive experiment asks next, given all results so far. Nothing ends the run.

        It is called for arms that have blocks, so `arms` must give the first. It must depend on its arguments alone.
        """
        return ()
