"""From saved looks to means over problems, with their intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from astray.analysis.findings import Finding
from astray.mechanisms.saved import ANCESTOR, RANDOM, RIGHT, Look, read_explained
from astray.stats.estimates import Floats, cell_mean, estimate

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
