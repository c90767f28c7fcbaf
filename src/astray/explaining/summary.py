"""This module stores the measures in a run's `explain/` folder, and averages them over problems. It needs no torch."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError
from scipy.special import expit

from astray.analysis.findings import Finding
from astray.files import EXPLANATIONS, inside, replacing
from astray.runs.manifest import Manifest
from astray.stats.estimates import Floats, cell_mean, estimate

GOAL, RIGHT, DISTRACTOR, RANDOM = "goal", "right", "distractor", "random"
CUE, LINK, LATER, DECIDING = "cue", "link", "later", "deciding"
ANCESTOR = "ancestor"

log = logging.getLogger(__name__)


class Patching(BaseModel):
    """This holds the margins, in nats, of a trial, of its twin, and with each token group patched."""

    own: float
    twin: float
    layers: list[int]
    """The states are those after these layers, counted from 1."""
    groups: dict[str, list[float]]


class Look(BaseModel):
    """This holds the measures of one trial. A margin is the log-odds of the right premise against the distractors."""

    id: str
    condition: str
    distance: int
    lens: dict[str, list[float]]
    """This is the margin after each layer, for `right` and for `random`."""
    ancestors: list[list[float]] = []
    """This holds the share of the goal, and of each ancestor up to the right premise, after each layer."""
    attention: dict[str, list[list[float]]]
    """This holds the attention to each place, by layer and head."""
    knockouts: dict[str, float] = {}
    """This is the margin with each place cut off."""
    patching: Patching | None = None
    error: float | None = None
    """This is the largest gap between the last layer's lens and the run's scores, if it has any."""


class Explained(BaseModel):
    run: str
    arm: int
    index: int
    cells: int
    looks: list[Look]

    def save(self, folder: Path, manifest: Manifest) -> None:
        """Write this problem's file. Once a run has grown, arms may have moved, so the name has the run's key."""
        name = f"{self.arm}-{self.index}"
        if len(manifest.places()) > 1:
            name += f"-{self.run}"
        with replacing(inside(folder, EXPLANATIONS) / f"{name}.json") as file:
            file.write(self.model_dump_json().encode() + b"\n")


def read_explained(folder: Path, manifest: Manifest) -> list[dict[int, Explained]]:
    """Return the saved measures for each arm, by problem, in order. If the run has grown, a problem's latest counts."""
    places, saved = manifest.places(), []
    for path in (folder / EXPLANATIONS).glob("*-*.json"):
        try:
            one = Explained.model_validate_json(path.read_bytes())
        except ValidationError:
            one = None
        if one and 0 <= one.arm < len(places.get(one.run, ())):
            saved.append(one)
        else:
            log.warning("%s is damaged or from another run, and is left out. Explain the run again.", path)
    found: list[dict[int, Explained]] = [{} for _ in manifest.settings.arms]
    for one in sorted(saved, key=lambda one: (one.index, list(places).index(one.run), one.cells)):
        found[places[one.run][one.arm]][one.index] = one
    return found


Probe = Literal["lens", "ancestors", "attention", "head", "patching", "knockout"]
TWIN = "twin"
_LIMITS = {"ancestors": (0, 1), "attention": (0, 1), "head": (0, 1), "knockout": (-1, 1)}


class Point(NamedTuple):
    """This is a mean over `n` problems. One problem gives no interval."""

    measure: Probe
    condition: str
    distance: int
    place: str
    layer: int | None
    head: int | None
    value: float
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Explanation:
    finding: Finding
    problems: int
    points: list[Point]
    heads: dict[tuple[str, int, str], Floats]
    """This holds the mean attention by layer and head, for each condition, distance and place."""
    error: float | None


_LayerValues = tuple[Probe, str, Sequence[int | None], Sequence[float]]


def explanations_of(findings: Sequence[Finding]) -> list[Explanation]:
    made, manifests = [], {one.folder: one.manifest for one in findings}
    saved = {folder: read_explained(folder, manifest) for folder, manifest in manifests.items()}
    for finding in findings:
        problems = saved[finding.folder][finding.manifest.settings.arms.index(finding.arm)]
        if looks := [look for one in problems.values() for look in one.looks]:
            made.append(_explanation(finding, len(problems), looks))
    return made


def _explanation(finding: Finding, problems: int, looks: list[Look]) -> Explanation:
    """Average the looks in each cell. A problem has at most one there, so they are independent."""
    cells: dict[tuple[str, int], list[Look]] = {}
    for look in sorted(looks, key=lambda one: (finding.arm.conditions.index(one.condition), one.distance)):
        cells.setdefault((look.condition, look.distance), []).append(look)
    points, heads = [], {}
    for cell, group in cells.items():
        values: dict[tuple[Probe, str, int | None], list[float]] = {}
        for measure, place, layers, series in (each for look in group for each in _series(look)):
            for layer, value in zip(layers, series, strict=True):
                values.setdefault((measure, place, layer), []).append(value)
        points += [
            _point(measure, cell, place, at, None, each) for (measure, place, at), each in values.items()
        ]
        for place in group[0].attention:
            weights = np.array([look.attention[place] for look in group])
            heads[*cell, place] = means = weights.mean(0)
            at, head = divmod(int(means.argmax()), means.shape[1])
            points.append(_point("head", cell, place, at + 1, head + 1, weights[:, at, head].tolist()))
    errors = [look.error for look in looks if look.error is not None]
    return Explanation(finding, problems, points, heads, max(errors, default=None))


def _series(look: Look) -> Iterator[_LayerValues]:
    layers = range(1, len(look.lens[RIGHT]) + 1)
    for place in (RIGHT, RANDOM):
        yield "lens", place, layers, look.lens[place]
    for hops, shares in enumerate(look.ancestors):
        yield "ancestors", f"{ANCESTOR} {hops}", layers, shares
    for place, weights in look.attention.items():
        yield "attention", place, layers, np.mean(weights, axis=1).tolist()
    for place, margin in look.knockouts.items():
        yield "knockout", place, [None], [float(expit(-margin) - expit(-look.lens[RIGHT][-1]))]
    if patching := look.patching:
        yield "patching", TWIN, [None], [patching.twin - patching.own]
        for place, margins in patching.groups.items():
            yield "patching", place, patching.layers, [margin - patching.own for margin in margins]


def _point(
    measure: Probe,
    cell: tuple[str, int],
    place: str,
    layer: int | None,
    head: int | None,
    values: list[float],
) -> Point:
    term = cell_mean(np.array(values), np.ones(len(values)))
    found = estimate(term, _LIMITS.get(measure, (-math.inf, math.inf))) if term.error > 1e-9 else None
    low, high = (found.low, found.high) if found else (None, None)
    return Point(measure, *cell, place, layer, head, term.value, low, high, term.n)
