"""A run folder, read for analysis."""

from dataclasses import dataclass
from pathlib import Path

from astray.errors import UsageError
from astray.experiments.observations import Observation, observe
from astray.runs.manifest import Manifest, load_manifest
from astray.runs.results import RESULTS, read_results


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    manifest: Manifest
    observations: list[list[Observation]]
    """For each arm."""

    @property
    def complete(self) -> bool:
        answered = sum(one.outcome != "failed" for arm in self.observations for one in arm)
        return answered == sum(plan.trials for plan in self.manifest.plans)


def load_run(folder: Path) -> SavedRun:
    """A unit that is stored twice counts once."""
    manifest = load_manifest(folder)
    arms = manifest.settings.arms
    units: list[dict[int, list[Observation]]] = [{} for _ in arms]
    for result in read_results(folder):
        if not (0 <= result.arm < len(arms) and 0 <= result.index < arms[result.arm].n):
            raise UsageError(f"{folder / RESULTS} holds results of another run. Restore it from a copy.")
        units[result.arm].setdefault(result.index, [observe(result.index, reply) for reply in result.replies])
    observations = [[one for index in sorted(unit) for one in unit[index]] for unit in units]
    return SavedRun(folder, manifest, observations)
