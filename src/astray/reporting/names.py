"""What a report calls a set of results, in full and cut to fit a label."""

import re
from collections.abc import Sequence

from astray.analysis.comparisons import Comparison
from astray.analysis.findings import Finding
from astray.analysis.measurements import LabelledName
from astray.experiments.factors import Level
from astray.experiments.gsm8k_source import GSM8K_SHA256
from astray.models.hf.checkpoints import step_in

_PATH = re.compile(r"[^\s,]*/[^\s,]+")
_OPTIONAL = ("reasoning_effort", "max_tokens", "temperature", "repeats", "data")
"""Any run may have these, so a run without one differs from a run with it."""


def own_data(finding: Finding) -> str:
    """Return the name of the file that a finding's problems are from, unless that is GSM8K itself."""
    data = finding.arm.data
    return data.name if data and data.sha256 != GSM8K_SHA256 else ""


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
        labels = self._labels(finding) | {"folder": str(finding.folder)}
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
    return f"{short(finding.model)}, n = {problems or finding.problems}"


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
