"""What an existing `--out` folder says of its run or study, for a command that leaves settings out."""

from pathlib import Path
from typing import NamedTuple

from astray.backends.registry import kind_of
from astray.experiments.base import Arm
from astray.runs.folder import holds
from astray.runs.manifest import MANIFEST, Manifest, load_manifest
from astray.runs.studies import ModelRecord, load_study, require_runs_inside, runs_in


class Held(NamedTuple):
    folder: Path
    is_study: bool
    arms: list[Arm]
    """The arms as a command names them, so those of a search have only their first round."""
    models: dict[str, ModelRecord | None]
    """Each model by the name of its run folder. It is None where a study of format 1 or 2 has not begun a model."""
    begun: dict[Path, Manifest]
    caps: list[str]
    """The values of `--max-cost` that its models were last given."""

    @property
    def is_search(self) -> bool:
        return any(arm.design.adaptive for arm in self.arms)


def held_in(folder: Path) -> Held | None:
    """Return None if the folder holds no run or study that astray asked."""
    if study := load_study(folder):
        require_runs_inside(folder, study)
    begun = {run: load_manifest(run) for run in runs_in(folder) if (run / MANIFEST).is_file()}
    if not (study or begun) or any(manifest.harness for manifest in begun.values()):
        return None
    asked = {run.name: _record_of(manifest) for run, manifest in begun.items()}
    planned = study.models if study else {}
    models = {name: asked.get(name) or planned.get(name) for name in (study.runs if study else asked)}
    caps = [cap for record in (asked | planned).values() if (cap := record.option("max_cost"))]
    choices = [manifest.settings.arms for manifest in begun.values()]
    if study:
        choices.append(study.arms)
    return Held(folder, study is not None, _largest(choices), models, begun, caps)


def _record_of(manifest: Manifest) -> ModelRecord:
    """A remote run that has begun keeps its protocol without being told to."""
    model = manifest.settings.model
    protocol = "auto" if kind_of(model).remote else manifest.settings.protocol
    return ModelRecord(model=model, label=manifest.label, protocol=protocol, options=manifest.options)


def _largest(choices: list[list[Arm]]) -> list[Arm]:
    """The runs of a study differ if it was stopped while it grew."""
    named = [list(map(as_named, arms)) for arms in choices]
    return next((arms for arms in named if all(holds(arms, other) for other in named)), named[0])


def as_named(arm: Arm) -> Arm:
    """Return the arm as its experiment would start it. Refuses a combination of factors that cannot work."""
    start = arm.model_copy(update={"blocks": (), "stopping": arm.stopping._replace(window=None)})
    return arm.design.arms(start)[0]
