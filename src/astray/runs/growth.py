"""When one run is a part of another, so that its replies can serve the larger one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.runs.manifest import MANIFEST, Manifest, Settings, load_manifest
from astray.runs.problems import makes_the_same
from astray.runs.results import read_stored
from astray.trials.protocols import protocol_of


def holds(larger: Sequence[Arm], arms: Sequence[Arm]) -> bool:
    return all(any(one.holds(arm) for one in larger) for arm in arms)


def continued(held: Settings, wanted: Settings) -> Settings:
    """A command names only the first round of an adaptive arm. This adds the rounds that a run has reached."""

    def reached(arm: Arm) -> Arm:
        last = next((one for one in held.arms if arm.blocks and one.identity == arm.identity), arm)
        stopping = arm.stopping._replace(window=last.stopping.window)
        return arm.model_copy(update={"n": last.n, "blocks": last.blocks, "stopping": stopping})

    return wanted.model_copy(update={"arms": list(map(reached, wanted.arms))})


def obstacle(held: Settings, wanted: Settings) -> str | None:
    """What keeps the held run ("there") from growing into the wanted one ("here"), if anything."""
    for arm in held.arms:
        nearest = min(wanted.arms, key=lambda one: _differences(arm, one))
        grown: dict[str, object] = {
            "n": min(arm.n, nearest.n),
            "repeats": nearest.repeats if arm.design.adaptive else min(arm.repeats, nearest.repeats),
            "blocks": arm.blocks,
            "stopping": arm.stopping,
        }
        for name in ("conditions", "distances"):
            own, more = getattr(arm, name), getattr(nearest, name)
            grown |= {name: own} if own and set(more) >= set(own) else {}
        there, here = (
            run.model_copy(update={"arms": [one], "protocol": protocol_of(nearest, run.protocol)})
            for run, one in ((held, arm), (wanted, nearest.model_copy(update=grown)))
        )
        if there != here:
            return there.contrast(here)
    return None


def _differences(arm: Arm, other: Arm) -> tuple[bool, int]:
    mine, theirs = arm.identity, other.identity
    return arm.experiment != other.experiment, sum(
        mine.get(name) != theirs.get(name) for name in mine | theirs
    )


def smaller_runs(root: Path, folder: Path, wanted: Settings) -> Iterator[tuple[Path, Manifest]]:
    """The other runs under `root`, those of studies too, that asked only what the wanted run asks."""
    same: dict[tuple[str, str], bool] = {}
    for path in sorted([*root.glob(f"*/{MANIFEST}"), *root.glob(f"*/*/{MANIFEST}")]):
        with suppress(UsageError):  # A damaged folder is no concern of this run.
            manifest = load_manifest(path.parent)
            larger = continued(manifest.settings, wanted)
            if path.parent.resolve() == folder.resolve() or obstacle(manifest.settings, larger):
                continue
            # The key covers the problems, but not the words around them.
            asked = manifest.key, manifest.model_dump_json(include={"plans"})
            if asked not in same:
                same[asked] = makes_the_same(manifest, larger)
            # Raises here, and not during reuse, if its results are damaged.
            read_stored(path.parent, manifest)
            if same[asked]:
                yield path.parent, manifest
