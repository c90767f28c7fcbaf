"""Findings on the checkpoints of one training, in step order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from astray.analysis.findings import Finding
from astray.experiments.base import Level
from astray.models.hf.checkpoints import Checkpoint, checkpoint_of
from astray.options.models import is_object

_PERHAPS_A_MODEL = re.compile(r"[:/]step-?[0-9]/?$", re.IGNORECASE)


@dataclass(frozen=True)
class Series:
    """These findings may be joined in one line, since they are of one training and were asked in the same way."""

    labels: dict[str, Level]
    points: dict[int, Finding]

    @property
    def last(self) -> Finding:
        return self.points[max(self.points)]


def checkpoints_of(findings: Sequence[Finding]) -> dict[str, Checkpoint]:
    """Return the training and step of each run that is of a checkpoint, by the run's key."""
    placed = [(one, found) for one in findings if (found := checkpoint_of(_name(one), _stated(one)))]

    def is_sure(finding: Finding, found: Checkpoint) -> bool:
        """Say whether a step is one. `step3` is also a model's name, so it needs another step beside it."""
        if _stated(finding) is not None or not _PERHAPS_A_MODEL.search(_name(finding)):
            return True
        return (finding.spec.startswith("hf:") or is_object(finding.spec)) and any(
            other.training == found.training and other.step != found.step for _, other in placed
        )

    return {one.manifest.key: found for one, found in placed if one.manifest.key and is_sure(one, found)}


def _name(finding: Finding) -> str:
    """Return the name that may hold a step. A loaded model may have been trained on, so only its label counts."""
    return finding.manifest.label if is_object(finding.spec) else finding.spec


def _stated(finding: Finding) -> int | None:
    step = finding.manifest.details.get("step", "")
    return int(step) if step.isdecimal() else None


def series_of(findings: Iterable[Finding], checkpoints: dict[str, Checkpoint]) -> list[Series]:
    """Return the series, or none unless some training was measured at several steps.

    Of two runs of the same weights, such as OUT and its last checkpoint, the larger counts.
    """
    lines: dict[tuple[tuple[str, Level], ...], dict[int, Finding]] = {}
    for finding in findings:
        if found := checkpoints.get(finding.manifest.key):
            labels = tuple(_labels(finding, found).items())
            if _revision(lines.get(labels, {}).get(found.step, finding)) != _revision(finding):
                labels += (("folder", str(finding.folder)),)
            points = lines.setdefault(labels, {})
            points[found.step] = max(points.get(found.step, finding), finding, key=lambda one: one.problems)
    if all(len(points) == 1 for points in lines.values()):
        return []
    return [Series(dict(labels), dict(sorted(points.items()))) for labels, points in lines.items()]


def _revision(finding: Finding) -> str | None:
    return finding.manifest.settings.identity.get("revision")


def _labels(finding: Finding, found: Checkpoint) -> dict[str, Level]:
    arm, identity = finding.arm, finding.manifest.settings.identity
    return {
        "training": found.training,
        "experiment": arm.experiment,
        "protocol": finding.protocol,
        **finding.factors,
        "seed": arm.seed,
        "conditions": "+".join(arm.conditions),
        **({"data": arm.data.sha256[:8]} if arm.data else {}),
        **{key: identity[key] for key in ("dtype", "prompt_format") if key in identity},
    }
