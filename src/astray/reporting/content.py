"""The parts that a report is made of, and how numbers and the names of results are written in them.

A `Section` holds statements, pictures and tables. The terminal, the page and the export all show these same parts.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.measurements import LabelledName
from astray.experiments.base import DOMAIN, NO_SYSTEM, Level
from astray.models.hf.checkpoints import step_in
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


def whole_per_cent(share: float) -> str:
    """Write a share so that a small one does not read as none."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def per_cent(share: Estimate, of_what: str = "") -> str:
    """Write a share with its interval, as prose has it."""
    return f"{share.value:.0%}{of_what} ({share.low:.0%} to {share.high:.0%})"


def rate(estimate: Estimate | None) -> str:
    """Write a share with its interval and its number of problems."""
    return f"{interval(estimate)} n={estimate.n}" if estimate else MISSING


def table_row(*cells: str | int | Estimate | None) -> list[str]:
    """Return a table's row. An estimate is written with its interval, and None as a dash."""
    return [str(cell) if isinstance(cell, str | int) else interval(cell) for cell in cells]


def tested(estimate: Estimate | None) -> tuple[str, str]:
    """Return the two cells of a tested difference: its signed interval, and its corrected p-value."""
    return interval(estimate, signed=True), p_value(estimate)


_PATH = re.compile(r"[^\s,]*/[^\s,]+")
_OPTIONAL = ("reasoning_effort", "max_tokens", "max_turns", "temperature", "repeats", "data", "system")
"""Any run may have these, so a run without one differs from a run with it."""


def own_data(finding: Finding) -> str:
    """Return the name of the file that a finding's problems are from, unless that is GSM8K itself."""
    data = finding.arm.data
    return data.name if data and not data.is_gsm8k else ""


class RunNames:
    """This gives names that hold only what differs among the report's findings."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        labels = [self._labels(finding) for finding in findings]
        keys = dict.fromkeys(key for one in labels for key in one)
        self.varying = [
            key for key in keys if len({one.get(key) for one in labels if key in one or key in _OPTIONAL}) > 1
        ]
        if len({tuple(one.items()) for one in labels}) < len(labels):
            self.varying.append("folder")

    @staticmethod
    def _labels(finding: Finding) -> dict[str, Level]:
        data = {"data": name} if (name := own_data(finding)) else {}
        return {"experiment": finding.arm.experiment, **finding.labels, **data, "seed": finding.arm.seed}

    def of(self, finding: Finding, keys: Sequence[str] | None = None) -> str:
        labels = {"system": NO_SYSTEM} | self._labels(finding) | {"folder": str(finding.folder)}
        words = [
            str(labels[key]) if key in ("model", "experiment", "folder") else f"{key} {labels[key]}"
            for key in (self.varying if keys is None else keys)
            if key in labels
        ]
        return LabelledName.around(finding.manifest.label, ", ".join(words))

    def without(self, finding: Finding, *keys: str) -> str:
        """Return a finding's name without these labels."""
        return self.of(finding, [key for key in self.varying if key not in keys])

    def row(self, finding: Finding, *left_out: str) -> str:
        """Return a finding's name without some labels, but always with its model."""
        return self.of(finding, ["model", *(key for key in self.varying if key not in ("model", *left_out))])

    def against(self, comparison: Comparison) -> str:
        return self.of(comparison.reference, comparison.changed or ["folder"])


def names_of(findings: Sequence[Finding]) -> list[str]:
    """Return for each finding what tells it from the others."""
    names = RunNames(findings)
    full = [names.of(one) or f"{one.arm.experiment}: {one.model}" for one in findings]
    cut = [name if len(name) <= 200 else f"{name[:100]}…{name[-100:]}" for name in full]
    return [LabelledName.around(one.manifest.label, name) for one, name in zip(findings, cut, strict=True)]


def findings_by_row(findings: Sequence[Finding], *across: str) -> dict[str, list[Finding]]:
    """Group the findings that differ only in the labels `across`, under short names that start with the model."""
    names, rows = RunNames(findings), dict[str, list[Finding]]()
    for finding in findings:
        rows.setdefault(names.row(finding, *across), []).append(finding)
    brief = [short(name, 100, list(rows)) for name in rows]
    return dict(zip(brief, rows.values(), strict=True)) if len(set(brief)) == len(brief) else rows


def row_names(findings: Sequence[Finding]) -> dict[int, str]:
    """Return the name of each finding's row, by the finding's `id`."""
    return {id(one): name for name, own in findings_by_row(findings).items() for one in own}


def slug(words: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", words.lower()))[:120]


def title_of(finding: Finding, problems: object = None) -> str:
    """Return a figure's title. `problems` is how many the figure rests on, if not all."""
    domain = "" if finding.arm.domain == DOMAIN.default else f", {short(finding.arm.domain)}"
    return f"{short(finding.model)}{domain}, n = {problems or finding.problems}"


def short(name: str, length: int = 44, among: Sequence[str] = ()) -> str:
    """Return a name without the folders and owners in it, cut to fit a label.

    A checkpoint keeps its step and its training's folder. A path keeps what tells it from those of `among`.
    A user's label keeps its slashes. What is still too long loses its middle.
    """
    paths = {path for other in among for path in _PATH.findall(other)}
    label = name.label if isinstance(name, LabelledName) else ""
    parts = name.split(label, 1) if label else [name]
    name = label.join(_PATH.sub(lambda path: _end_of(path[0], paths), part) for part in parts)
    if len(name) <= length:
        return name
    tail = length // 2
    return f"{name[: length - tail - 1]}…{name[len(name) - tail :]}"


def _end_of(path: str, paths: set[str]) -> str:
    parts, *others = (one.removeprefix("hf:").rstrip("/").split("/") for one in (path, *paths))
    kept = 1
    if step := step_in(path):
        kept += path[step.start() :].rstrip("/").count("/")
        if path[: step.start()].endswith("/"):
            kept += 1  # The step is a folder of its own, so the one above it names the training.
    while any(other != parts and other[-kept:] == parts[-kept:] for other in others):
        kept += 1
    return "/".join(parts[-kept:])
