"""`explain/` in a run folder: a file for each problem that was looked into."""

import logging
from pathlib import Path

from pydantic import BaseModel, ValidationError

from astray.files import EXPLANATIONS, inside, replacing
from astray.runs.manifest import Manifest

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
