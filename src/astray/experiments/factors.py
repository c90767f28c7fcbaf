"""How an experiment declares its factors, and those of wording that most experiments have."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from astray.config.options import Option, Options, T, one_of, path
from astray.errors import UsageError
from astray.files import read_text
from astray.task.domains import DOMAIN_HELP, DOMAINS
from astray.task.remedies import NO_REMEDY, REMEDIES

MOST_SHOTS_BYTES = 1_000_000

Level = str | int | float


@dataclass(frozen=True)
class Factor(Option[T]):
    """A factor is an option whose values `run` crosses, with an arm for each combination."""

    _: KW_ONLY
    changes: Literal["prompt", "wording", "graphs"] = "graphs"
    """This differs between its levels. Arms are paired problem by problem unless their graphs differ."""
    control: Level | None = None
    """This level always runs too."""
    several: Literal["commas", "repeats", None] = "commas"
    study: Literal["key", "factor", None] = "factor"

    def levels(self, name: str, given: object) -> list[dict[str, Any]]:
        """Return the fields of an arm at each given level. A parser may give several fields itself."""
        values = self.value_of(name, given) if self.several else [self.value_of(name, given)]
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


DOMAIN = Factor("apples", "NAME", DOMAIN_HELP, one_of("domain", DOMAINS), changes="wording")
SHOTS = Factor(
    "generated", "FILE|none|short|generated", "Worked examples.", _shots, changes="prompt", several="repeats"
)
_REMEDY = "question-first, ignore-irrelevant or backward. none runs too."
REMEDY = Factor(NO_REMEDY, "NAME", _REMEDY, one_of("remedy", REMEDIES), changes="prompt", control=NO_REMEDY)


class WordingFactors(FactorSet):
    """Most experiments have these factors, which change only the words of a prompt."""

    domain = DOMAIN
    shots = SHOTS
    remedy = REMEDY
