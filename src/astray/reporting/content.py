"""The parts of a report, which the terminal and the page both show."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from astray.stats.estimates import Estimate

MISSING = "–"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    in_terminal: bool = True
    source: str = ""
    """It corresponds to this table of the paper."""
    groups: Sequence[tuple[str, int]] = ()
    """These headings stand over the header, each with the number of columns that it spans."""
    bold: Collection[tuple[int, int]] = ()
    """These cells, by row and column, are set in bold."""
    minor: Collection[int] = ()
    """These rows only add to the one above."""

    @property
    def heading(self) -> str:
        return f"{self.title} (the paper's {self.source})" if self.source else self.title


@dataclass(frozen=True)
class Picture:
    """This is a figure with its caption. It is drawn only when a file is wanted."""

    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Statement:
    """This is a sentence or two under a short label, with the verdict if it has one."""

    label: str
    words: str
    verdict: str = ""
    command: str = ""

    def __str__(self) -> str:
        verdict = f" [{self.verdict}]" if self.verdict else ""
        return f"{self.label}{verdict}: {self.words} {self.command}".rstrip()


class Content(NamedTuple):
    """These are the parts that go into a section."""

    statements: list[Statement]
    pictures: list[Picture]
    tables: list[Table]


@dataclass(frozen=True)
class Section:
    topic: str
    """This is the title without its model. Exported files are named after it."""
    subtitle: str
    statements: list[Statement]
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    """These go into the captions of its tables and figures, where those stand alone."""
    overview: bool = False
    """This is true if it sums up several others, and so has first call on the page's room."""
    model: str = ""
    name: str = ""
    """This is its place in the page's address. It stays when a run grows or another is added before it."""
    next_step: Statement | None = None

    @property
    def caution(self) -> str:
        return caution(self.caveats)

    @property
    def title(self) -> str:
        return f"{self.topic}: {self.model}" if self.model else self.topic


def caution(caveats: Sequence[str]) -> str:
    return f"Caution: {'; '.join(caveats)}." if caveats else ""


def number(value: float, *, signed: bool = False) -> str:
    rounded = round(value, 2) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:+.2f}" if signed else f"{rounded:.2f}"


def interval(estimate: Estimate | None, *, signed: bool = False) -> str:
    if estimate is None:
        return MISSING
    return f"{number(estimate.value, signed=signed)} [{number(estimate.low)}, {number(estimate.high)}]"


def p_value(estimate: Estimate | None) -> str:
    if estimate is None or estimate.p_holm is None:
        return MISSING
    return "<0.001" if estimate.p_holm < 0.001 else f"{estimate.p_holm:.3f}"


def listed(words: Iterable[object], joint: str = "and") -> str:
    """Write distinct words as a list in prose, such as "a, b and c"."""
    *most, last = dict.fromkeys(map(str, words))
    return f"{', '.join(most)} {joint} {last}" if most else last


def span(distances: Sequence[int]) -> str:
    """Write ascending neighbours as "3" or "3–5"."""
    return f"{distances[0]}–{distances[-1]}" if len(distances) > 1 else str(distances[0])


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def spoken(measure: str) -> str:
    """Return the name of a measure or setting as prose has it."""
    return {"at_fork": "at the fork", "outside": "on no premise"}.get(measure, measure.replace("_", " "))


def rate(estimate: Estimate | None) -> str:
    """Write a share with its interval and its number of problems."""
    return f"{interval(estimate)} n={estimate.n}" if estimate else MISSING


def table_row(*cells: str | int | Estimate | None) -> list[str]:
    """Return a table's row. An estimate is written with its interval, and None as a dash."""
    return [str(cell) if isinstance(cell, str | int) else interval(cell) for cell in cells]


def tested(estimate: Estimate | None) -> tuple[str, str]:
    """Return the two cells of a tested difference: its signed interval, and its corrected p-value."""
    return interval(estimate, signed=True), p_value(estimate)
