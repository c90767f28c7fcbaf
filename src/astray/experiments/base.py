"""This module says what an experiment defines: its twins, its factors, and the `Experiment` class itself.

An arm is an experiment with one level of each factor, and is what a run asks.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    field_validator,
)

from astray.errors import UsageError, printable
from astray.files import read_text
from astray.observations import Observation
from astray.options.declaring import Option, Options, T, one_of, path
from astray.options.run import MeasureOptions
from astray.stats.levels import ASKED_BRANCHES
from astray.task import text
from astray.task.build import EXAMPLES_A_SET, SETS, example_set, short_examples
from astray.task.domain import DIRECT_PHRASES, Domain
from astray.task.domains import DOMAIN_HELP, DOMAINS, topics_of
from astray.task.domains.tools import TOOLS
from astray.task.heuristics import BASE, DIRECT, cues_in
from astray.task.problem import Fork, Problem, WordProblem
from astray.task.text import NO_REMEDY, REMEDIES

if TYPE_CHECKING:
    from astray.experiments.data import DataFile
    from astray.stats.controls import Control
    from astray.stats.horizons import Horizon
    from astray.stats.panel import Panel, Pick
    from astray.stats.trends import Trend


class Twin(NamedTuple):
    """A twin is a problem under one condition. The model is asked at its forks, if it has any."""

    id: str
    condition: str
    problem: Problem
    forks: tuple[Fork, ...] = ()


class WordTwin(NamedTuple):
    """This is a word problem under one condition."""

    id: str
    condition: str
    problem: WordProblem


Twins = list[Twin] | list[WordTwin]


class Data(BaseModel):
    """These are problems from a file. Only their source is saved with the arm, since `problems.jsonl` holds them."""

    name: str
    sha256: str
    size: int
    left_out: dict[str, int]
    """This counts, for each reason, the file's problems that could not be used."""
    _problems: list[Twins] = PrivateAttr(default_factory=list)

    @classmethod
    def of(cls, name: str, sha256: str, problems: list[Twins], left_out: dict[str, int]) -> "Data":
        data = cls(name=name, sha256=sha256, size=len(problems), left_out=left_out)
        data._problems = problems
        return data

    @property
    def is_gsm8k(self) -> bool:
        """Whether this is GSM8K's test set, which astray can download, and not a file of the user's."""
        from astray.gsm8k.download import GSM8K_SHA256

        return self.sha256 == GSM8K_SHA256

    def twins(self, index: int) -> Twins:
        return self._problems[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)


MOST_SHOTS_BYTES = 1_000_000
NO_SYSTEM = "none"
_LONGEST_SYSTEM_NAME = 40

Level = str | int | float


@dataclass(frozen=True)
class Factor(Option[T]):
    """A factor is an option whose values `run` crosses, with an arm for each combination."""

    _: KW_ONLY
    changes: Literal["prompt", "wording", "graphs"] = "graphs"
    """This differs between its levels. Arms are paired problem by problem unless their graphs differ."""
    control: Level | None = None
    """This level always runs too."""
    first: Level | None = None
    """If this level is given, it comes first."""
    several: Literal["commas", "repeats", None] = "commas"
    study: Literal["key", "factor", None] = "factor"

    def levels(self, name: str, given: object) -> list[dict[str, Any]]:
        """Return the fields of an arm at each given level. A parser may give several fields itself."""
        values = self.value_of(name, given) if self.several else [self.value_of(name, given)]
        values = sorted(values, key=lambda value: value != self.first)
        if self.control is not None:
            values = [self.control, *values]
        levels = [value if isinstance(value, dict) else {name: value} for value in values]
        return [level for place, level in enumerate(levels) if level not in levels[:place]]


class FactorSet(Options):
    """An experiment declares its factors in a subclass of this. An instance holds the levels of one arm."""

    @classmethod
    def of(cls, arm: object) -> Self:
        return cls(**{name: getattr(arm, name, one.default) for name, one in cls.declared().items()})

    @classmethod
    def offered(cls) -> dict[str, Factor[Any]]:
        """Return the factors that a user may give. The experiment sets any other itself."""
        return {name: one for name, one in cls.declared().items() if isinstance(one, Factor)}

    @classmethod
    def changing(cls, what: str) -> list[str]:
        return [name for name, one in cls.offered().items() if one.changes == what]


def _shots(flag: str, given: Any) -> dict[str, object]:
    if given in ("generated", "none", "short"):
        return {"shots": given}
    examples = read_text(path(flag, given) or Path(), "file of worked examples", MOST_SHOTS_BYTES).strip()
    if not examples or "\0" in examples:
        raise UsageError(f"{given} holds no UTF-8 text. Put worked examples in it, or use --shots none.")
    return {"shots": "file", "shots_text": examples}


def _system(flag: str, given: Any) -> str:
    if not isinstance(given, str):
        raise UsageError(f"{flag} takes text, or @FILE.")
    is_file = given.startswith("@")
    words = (
        read_text(path(flag, given[1:]) or Path(), "system prompt", MOST_SHOTS_BYTES) if is_file else given
    )
    if (
        not words.strip()
        or "\0" in words
        or printable(words) != printable(words.encode(errors="replace").decode())
    ):
        raise UsageError(
            f"{flag} {given if is_file else 'TEXT'} holds no text. Give a prompt, or leave it out."
        )
    return "" if given == NO_SYSTEM else words.strip()


DOMAIN = Factor("apples", "NAME", DOMAIN_HELP, one_of("domain", DOMAINS), changes="wording")
SHOTS = Factor(
    "generated", "FILE|none|short|generated", "Worked examples.", _shots, changes="prompt", several="repeats"
)
_REMEDY = "question-first, ignore-irrelevant or backward. none runs too."
REMEDY = Factor(NO_REMEDY, "NAME", _REMEDY, one_of("remedy", REMEDIES), changes="prompt", control=NO_REMEDY)
_SYSTEM = "A system prompt, or @FILE. It is compared with having none, on the same problems."
SYSTEM = Factor("", "TEXT", _SYSTEM, _system, changes="prompt", control="", several="repeats")


class WordingFactors(FactorSet):
    """Most experiments have these factors, which change only the words of a prompt."""

    domain = DOMAIN
    shots = SHOTS
    remedy = REMEDY
    system = SYSTEM


Length = Literal["short", "usual", "long"]
"""This says how soon an adaptive arm settles."""
Stopped = Literal["settled", "window", "max-distance", "most-trials"]
"""This says why a search needs no further round."""
PAPER_CUES = ("overlap", "position", "negative")


Stage = Literal["search", "controls", "fit", "rise", "screen", "disruption", "pull", "paired"]
"""This is what a block's problems are for. Only folders of format 2 have the stage `paired`."""
CUE_STAGES: tuple[Stage, ...] = ("screen", "pull", "disruption")


_FEW_SETS = 8


class Block(NamedTuple):
    """A block is a number of problems that an adaptive experiment has added to an arm."""

    n: int
    distances: tuple[int, ...]
    conditions: tuple[str, ...] = (BASE,)
    stage: Stage = "search"
    depth: int = 0
    """Its contexts are this deep, if that is more than its farthest distance."""
    branches: int = ASKED_BRANCHES
    """Each distance is asked on this many branches."""

    @property
    def deepest(self) -> int:
        return max(self.depth, *self.distances)

    @property
    def questions(self) -> list[tuple[int, str]]:
        """Return each distance with each condition. Beside steps, only the farthest has the direct question."""
        return [
            (distance, condition)
            for distance in self.distances
            for condition in self.conditions
            if condition != DIRECT or len(self.conditions) == 1 or distance == self.distances[-1]
        ]

    @property
    def has_few_sets(self) -> bool:
        """Whether only a few sets of worked examples rotate over its problems, which a local model can keep in memory.

        The search has many, so that the horizon's interval allows for them, but needs no precision next to the goal.
        """
        return self.stage != "search" or self.distances[0] == 1

    @property
    def trials(self) -> int:
        return self.n * self.branches * len(self.questions)


class Circumstances(NamedTuple):
    """This is what a search must know of the run that it is part of."""

    reads_words: bool = True
    """This is false for a small network, whose tokenizer keeps only the names in a problem."""
    asks_directly: bool = False
    """Whether another arm of the run searches under the direct question."""
    runs_controls: bool = True
    """This is false for a run that was begun before format 3."""


class Proposal(NamedTuple):
    """What an experiment would ask next of one arm. With no blocks, the arm is finished."""

    blocks: Sequence[Block] = ()
    status: str = ""
    """The estimate so far and the stage, for the progress line."""
    later: int = 0
    """About this many trials are expected after those of the blocks."""
    has_horizon: bool = False
    """Whether the horizon is found and checked, so that a study may put the blocks off."""


class Stopping(NamedTuple):
    """This says when an adaptive arm ends. It changes no trial, so a run can go on under another."""

    precision: float = MeasureOptions.precision
    farthest: int = MeasureOptions.max_distance
    window: int | None = None
    """Once a round has not fitted the model's window, this is the farthest distance that does."""
    pull: float | None = None
    """Each cue is asked until its pull is shown to be within this, or beyond it."""

    @property
    def cap(self) -> int:
        return min(self.farthest, self.window or self.farthest)


GROWING = ("n", "conditions", "distances", "blocks", "stopping", "repeats")
"""These fields of an arm may change while its stored replies stay valid."""


def _in_brief(block: Block) -> tuple[Any, ...]:
    """Write a block of the search without its defaults. The first one is part of the default folder's name."""
    return block[:3] if block == Block(*block[:3]) else tuple(block)


class Arm(BaseModel):
    """An arm is one experiment under one level of each factor.

    Its JSON is hashed into run keys and default folder names, so a change to the order of its fields keeps saved
    runs from resuming. A factor that is not declared here is stored as an extra field.
    """

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    experiment: str
    n: int = Field(ge=0, lt=2**31)
    seed: int = Field(default=0, ge=0, lt=2**63)
    conditions: tuple[str, ...] = Field(default=(BASE, *PAPER_CUES), min_length=1)
    domain: str = "apples"
    shots: Literal["generated", "short", "none", "file"] = "generated"
    shots_text: str = ""
    """These are the user's worked examples, when `shots` is `file`."""
    rewards: str = "none"
    remedy: str = "none"
    history: int = Field(default=1, ge=0, lt=2**31)
    branches: int = Field(default=2, ge=2, lt=2**31)
    max_distance: int = Field(default=5, ge=1, lt=2**31)
    max_tokens: int | None = Field(default=None, ge=1, lt=2**31)
    data: Data | None = None
    distances: tuple[int, ...] = ()
    """If there are any, a sweep asks only at these distances."""
    blocks: tuple[Annotated[Block, PlainSerializer(_in_brief)], ...] = ()
    """In an adaptive experiment, these hold all `n` problems in order."""
    stopping: Stopping = Stopping()
    temperature: float | None = Field(default=None, gt=0, le=100)
    repeats: int = Field(default=1, ge=1, lt=2**31)
    question: Literal["step", "direct"] = "step"
    max_turns: int | None = Field(default=None, ge=1, lt=2**31)
    system: str = ""
    like: tuple[Annotated[Block, PlainSerializer(_in_brief)], ...] = ()
    """These are the blocks of an earlier search, which this one asks first."""

    @field_validator("remedy")
    @classmethod
    def _known(cls, remedy: str) -> str:
        if remedy not in REMEDIES:
            raise ValueError("unknown remedy")
        return remedy

    def extended(self, blocks: Sequence[Block]) -> "Arm":
        return self.model_copy(
            update={"n": self.n + sum(one.n for one in blocks), "blocks": (*self.blocks, *blocks)}
        )

    def placed_blocks(self) -> Iterator[tuple[Block, range]]:
        """Yield each block with the indices of its problems."""
        start = 0
        for block in self.blocks:
            yield block, range(start, start + block.n)
            start += block.n

    @property
    def asked_conditions(self) -> set[str]:
        """Return every condition that a trial may have. A search combines its cues, and asks the direct question."""
        return {*self.conditions, *(name for block in self.blocks for name in block.conditions)}

    @property
    def design(self) -> "Experiment":
        """This is the arm's experiment. The field `experiment` holds only its name."""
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
    def topic(self) -> Domain:
        """This is the first topic of its domain. All of them have the same instruction and cues."""
        return topics_of(self.domain)[0]

    @property
    def has_tools(self) -> bool:
        return self.domain == TOOLS.name

    @property
    def has_episodes(self) -> bool:
        return self.free and self.has_tools

    @property
    def factors(self) -> dict[str, Level]:
        """These are the levels of the factors that bear on this experiment, as a report shows them."""
        levels = vars(self.design.Factors.of(self))
        if self.shots == "file":
            levels["shots"] = f"file-{hashlib.sha256(self.shots_text.encode()).hexdigest()[:8]}"
        if levels.pop("system", ""):
            levels["system"] = _system_name(self.system)
        if self.max_tokens:
            levels["max_tokens"] = self.max_tokens
        if self.max_turns:
            levels["max_turns"] = self.max_turns
        if self.temperature:
            levels["temperature"] = self.temperature
        if self.repeats > 1:
            levels["repeats"] = self.repeats
        return levels

    @property
    def samples(self) -> bool:
        """Whether its replies must be written, so that they can differ."""
        return bool(self.temperature) or self.repeats > 1

    @property
    def identity(self) -> dict[str, object]:
        """This stays the same while the arm grows. It has all that decides a trial's prompt and reply."""
        # More repeats would have led a search elsewhere.
        fixed = {"sparse": bool(self.distances), "repeats": self.repeats if self.design.adaptive else 0}
        return {name: value for name, value in self if name not in GROWING} | fixed

    def holds(self, other: "Arm") -> bool:
        """Whether this arm asks all that the other does."""
        return (
            set(self.conditions) >= set(other.conditions)
            and set(self.distances) >= set(other.distances)
            and self.n >= other.n
            and self.repeats >= other.repeats
            and self.identity == other.identity
        )

    @property
    def example_sets(self) -> int:
        """This many sets of worked examples rotate over the problems."""
        return self.design.example_sets if self.shots == "generated" else 1

    def example_set(self, index: int, sets: int | None = None) -> int:
        """Return the number of a problem's worked examples. A report gives the `sets` that its run had."""
        sets = sets or self.example_sets
        block = next((block for block, own in self.placed_blocks() if index in own), None)
        return index % (min(sets, _FEW_SETS) if block and block.has_few_sets else sets)

    def worked_examples(self, number: int) -> str:
        """Return the instruction with one set of worked examples."""
        worded = self.model_copy(update={"n": 0, "blocks": (), "like": ()}) if self.blocks else self
        return _preamble(worded, number, DOMAINS.get(self.domain))

    def twins(self, index: int) -> Twins:
        return self.data.twins(index) if self.data else self.design.twins(self, index)

    def spoiling_cues(self) -> list[str]:
        """Return the cues, built in or not, that add a denial. A search asks its cues only in later blocks."""
        # A denial cannot mark the right premise, so it is always asked beside `base`.
        firsts = {block.conditions: own[0] for block, own in self.placed_blocks() if BASE in block.conditions}
        denials: dict[str, int] = {}
        for index in firsts.values() or [0]:
            for twin in self.twins(index):
                if isinstance(twin, Twin):
                    denials[twin.condition] = sum(premise.negated for premise in twin.problem.premises)
                else:  # A word problem has no graph, and only the built-in cues.
                    denials[twin.condition] = int(twin.condition == "negative")
        return [cue for cue in cues_in(self.conditions) if denials.get(cue, 0) > denials.get(BASE, 0)]

    def preamble(self, index: int) -> str:
        """Return the instruction and the worked examples that open a problem's prompts."""
        return self.worked_examples(self.example_set(index))


def _system_name(system: str) -> str:
    """Return a short prompt itself, and of a longer one its start and a hash."""
    if len(system) <= _LONGEST_SYSTEM_NAME and system.isprintable():
        return system
    start = " ".join(system.split())[: _LONGEST_SYSTEM_NAME - 10].rstrip()
    return f"{start}… {hashlib.sha256(system.encode()).hexdigest()[:8]}"


def short_set(arm: Arm, number: int) -> str:
    """Write one set of the short worked examples."""
    return text.worked(short_examples(arm.seed, number, arm.domain), REMEDIES[arm.remedy])


@lru_cache(maxsize=512)
def _preamble(arm: Arm, number: int, topics: object) -> str:
    """Write a preamble. `topics` is only for the cache's key, because a plugin may define its domain anew."""
    if arm.shots == "short":
        examples = short_set(arm, number)
    elif arm.shots == "generated":
        examples = arm.design.examples(arm, number)
    else:
        examples = arm.shots_text
    domain = arm.topic
    return text.preamble(
        arm.design.instruction or domain.instruction, examples, REMEDIES[arm.remedy], domain.words
    )


def _with_tools(arm: Arm) -> Arm:
    """Tools come with no worked examples but the user's own. Refuse whatever needs written steps."""
    remedy = REMEDIES[arm.remedy]
    unsuited = {
        "--question direct": arm.question == "direct",
        "--shots short": arm.shots == "short",
        f"--remedy {arm.remedy}": remedy.searches or remedy.question_first,
        "--data": arm.data is not None,
    }
    for words, is_given in unsuited.items():
        if is_given:
            raise UsageError(f"{words} does not apply to the domain tools. Leave it out.")
    return arm if arm.shots == "file" else arm.model_copy(update={"shots": "none"})


EXPERIMENTS: dict[str, "Experiment"] = {}
FACTORS: dict[str, Factor[Any]] = dict(WordingFactors.offered())
"""These are the factors of all experiments, by name."""


class Experiment:
    """Subclass this with a `name`, in a file of this package, to add an experiment. Only `twins` is needed."""

    name: ClassVar[str]
    Factors: ClassVar[type[FactorSet]] = WordingFactors
    """Command-line options, keywords, study keys, Inspect arguments and tidy columns derive from these."""
    at_forks = True
    """Whether the model picks the next step at forks, or else writes whole solutions."""
    size: int | None = 100
    """This is the default number of problems, or None if they come from a file."""
    cues: Sequence[str] | None = None
    """If this is set, the experiment takes only these cues."""
    reads: Sequence[str] = ()
    """It can ask these kinds of `--data` file. A file runs in the experiment that lists its kind earliest."""
    rank = 100
    """Among several experiments, a report opens with the lowest."""
    usual_cues: Sequence[str] = PAPER_CUES
    measures_horizon = False
    """Whether only the distance differs between its questions. Such a design takes `--distances` and `--cue-on`."""
    adaptive = False
    """Whether it plans its rounds from its results. It then has a command of its own, and is never paired."""
    asks_model = True
    in_paper = False
    instruction = ""
    """If this is set, it replaces the domain's instruction."""
    example_sets = SETS
    examples_a_set = EXAMPLES_A_SET

    def __init_subclass__(cls) -> None:
        ranked = sorted((EXPERIMENTS | {cls.name: cls()}).items(), key=lambda one: one[1].rank)
        EXPERIMENTS.clear()
        EXPERIMENTS.update(ranked)
        for name, factor in cls.Factors.offered().items():
            FACTORS.setdefault(name, factor)

    def twins(self, arm: Arm, index: int) -> Twins:
        """Return all twins of one problem. A twin must not depend on `arm.n`, nor on which other conditions run."""
        raise NotImplementedError

    def chance(self, arm: Arm) -> float:
        """Return how often a guess among the fork's premises takes a distractor."""
        return 0.5

    def usual_cues_in(self, domain: str) -> Sequence[str]:
        """Return the cues that run by default. No tool can be a denial, so there the aside stands in."""
        if domain != TOOLS.name:
            return self.usual_cues
        return ["negation" if cue == "negative" else cue for cue in self.usual_cues]

    def training_forks(self, arm: Arm) -> list[tuple[int, int]]:
        """Return the steps before the fork and its distance, for each kind of problem in its training data."""
        return []

    def pairing(self, arm: Arm) -> tuple[object, ...]:
        """Return what two arms must agree in to be compared problem by problem."""
        return (
            self.name,
            arm.distances,
            arm.seed,
            arm.data,
            *(arm.factors[name] for name in self.Factors.changing("graphs")),
        )

    def arms(self, arm: Arm) -> list[Arm]:
        """Return the arms that run for one combination of the user's factors, or refuse one that cannot work."""
        if arm.question == "direct" and not (arm.has_tools or arm.topic.has_direct_question):
            raise UsageError(
                f"The domain {arm.domain} has no words for the direct question. "
                f"Add {', '.join(DIRECT_PHRASES)} to its phrases, or use --question step."
            )
        if arm.has_tools:
            return [_with_tools(arm)]
        if REMEDIES[arm.remedy].searches and arm.shots in ("none", "file"):
            raise UsageError("The backward remedy needs our generated examples. Use it without --shots.")
        return [arm]

    def examples(self, arm: Arm, number: int) -> str:
        """Write one set of worked examples."""
        return text.worked(example_set(arm.seed, number, arm.domain), REMEDIES[arm.remedy])

    def default_file(self) -> Path | None:
        """Return the file that the problems come from without `--data`, or None if they are generated."""
        return None

    def from_file(
        self, file: "DataFile", conditions: tuple[str, ...], seed: int
    ) -> tuple[Data, tuple[str, ...]]:
        """Return a file's problems, and the conditions among them."""
        return file.as_given(self)

    def horizon(self, arm: Arm, seen: Sequence[Observation], panel: "Panel") -> "Horizon | None":
        from astray.stats.horizons import horizon_of

        return (
            horizon_of(panel, sets=list(map(arm.example_set, panel.problems)))
            if self.measures_horizon
            else None
        )

    def trend(self, arm: Arm, seen: Sequence["Pick"], panel: "Panel", cue: str, *, repels: bool) -> "Trend":
        """Estimate what a cue does. `panel` is the sum of `seen`."""
        from astray.stats.trends import trend_of

        return trend_of(panel, cue, repels=repels, shows_planning=self.measures_horizon)

    def controls(
        self, arm: Arm, seen: Sequence[Observation], circumstances: Circumstances
    ) -> list["Control"]:
        """Return the checks of the horizon, if the experiment makes any."""
        return []

    def split(self, arm: Arm, seen: Sequence[Observation]) -> tuple[Sequence[Observation], list[Observation]]:
        """Return the arm's own observations, and those of a second search that it made under the direct question."""
        return seen, []

    def propose(self, arm: Arm, seen: Sequence[Observation], circumstances: Circumstances) -> Proposal:
        """Propose the next round from all observations so far. A sweep has proposed everything in `arms`.

        A proposal must depend on the arguments alone, or a resumed run would differ from an unbroken one.
        """
        return Proposal()

    def why_stopped(self, arm: Arm, seen: Sequence[Observation]) -> Stopped | None:
        """Say why a search proposes nothing more. This must make no problem, since a report may lack the plugins."""
        return None

    def typical(
        self, arm: Arm, seen: Sequence[Observation], length: Length, circumstances: Circumstances
    ) -> tuple[Arm, str]:
        """Guess, for a dry run, how an adaptive arm will end. Return that arm, and the assumptions in words."""
        return arm, "one round"


class Graded(Experiment):
    """This stands for outputs that were made elsewhere, which a report treats as the results of an experiment."""

    name = "grade"
    rank = 1000
    size = None
    at_forks = False
    asks_model = False
    Factors = FactorSet
