"""When one run is a part of another, so that its replies can serve the larger one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.runs.manifest import MANIFEST, Manifest, Settings, load_manifest
from astray.runs.problems import makes_the_same
from astray.trials.protocols import protocol_of


def holds(larger: Sequence[Arm], arm: Arm) -> bool:
    return any(
        one.identity == arm.identity and one.n >= arm.n and set(one.conditions) >= set(arm.conditions)
        for one in larger
    )


def continued(held: Settings, wanted: Settings) -> Settings:
    """A command names only the first round of an adaptive arm. This adds the rounds that a run has reached."""

    def reached(arm: Arm) -> Arm:
        own = (one for one in held.arms if one.experiment == arm.experiment and one.identity == arm.identity)
        last = next(own, arm) if arm.blocks else arm
        return arm.model_copy(update={"n": last.n, "blocks": last.blocks})

    return wanted.model_copy(update={"arms": list(map(reached, wanted.arms))})


def obstacle(held: Settings, wanted: Settings) -> str | None:
    """What keeps the held run ("there") from growing into the wanted one ("here"), if anything."""
    for arm in held.arms:
        nearest = min(wanted.arms, key=lambda one: _differences(arm, one))
        grown = {"n": min(arm.n, nearest.n), "blocks": arm.blocks}
        grown |= {"conditions": arm.conditions} if set(nearest.conditions) >= set(arm.conditions) else {}
        there, here = (
            run.model_copy(update={"arms": [one], "protocol": protocol_of(nearest, run.protocol)})
            for run, one in ((held, arm), (wanted, nearest.model_copy(update=grown)))
        )
        if there != here:
            return there.contrast(here)
    return None


def _differences(arm: Arm, other: Arm) -> tuple[bool, int]:
    mine, theirs = dict(arm), dict(other)
    names = (mine | theirs).keys() - {"n", "conditions", "blocks"}
    return arm.experiment != other.experiment, sum(mine.get(name) != theirs.get(name) for name in names)


def smaller_runs(root: Path, folder: Path, wanted: Settings) -> Iterator[tuple[Path, Manifest]]:
    """The other runs under `root`, those of studies too, that asked only what the wanted run asks."""
    same: dict[str, bool] = {}
    for path in sorted([*root.glob(f"*/{MANIFEST}"), *root.glob(f"*/*/{MANIFEST}")]):
        with suppress(UsageError):  # A damaged folder is no concern of this run.
            manifest = load_manifest(path.parent)
            larger = continued(manifest.settings, wanted)
            if path.parent.resolve() == folder.resolve() or obstacle(manifest.settings, larger):
                continue
            if manifest.key not in same:
                same[manifest.key] = makes_the_same(manifest, larger)
            if same[manifest.key]:
                yield path.parent, manifest
