"""`astray.merge`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from astray.api.reports import Report, report
from astray.errors import UsageError
from astray.runs.manifest import MANIFEST
from astray.runs.merging import Merge
from astray.runs.studies import load_study, runs_in, save_study

log = logging.getLogger(__name__)


def merge(*runs: str | Path, out: str | Path) -> Report:
    """Join the shards of a run or study in `out`, and report on the whole. Needs no model.

    If anything is missing, it is named in a warning and the report's `complete` is false. Merge again
    with more shards, or finish the run by its command with this `out`.
    """
    if not runs:
        raise UsageError("Give at least one run folder.")
    folders, target = [Path(run) for run in runs], Path(out)
    for folder in folders:
        if folder.resolve() in target.resolve().parents:
            raise UsageError(
                f"{target} lies inside {folder}, which must stay as it is. Choose another --out."
            )
    gaps = (
        _merge_studies(folders, target) if any(map(load_study, folders)) else Merge(folders, target).write()
    )
    if gaps:
        log.warning("%s", "\n".join(gaps))
    merged = report(target)
    merged.complete &= not gaps
    return merged


def _merge_studies(folders: Sequence[Path], out: Path) -> list[str]:
    """Every model is checked before anything is written."""
    studies = {folder: study for folder in folders if (study := load_study(folder))}
    first, study = next(iter(studies.items()))
    for folder in folders:
        if folder not in studies:
            raise UsageError(f"{first} is a study, and {folder} is not. Merge only shards of one study.")
        if studies[folder].arms != study.arms:
            raise UsageError(
                f"{first} has other experiments, sizes or factors than {folder}. Merge only shards of one study."
            )
        if any(Path(name).name != name or name == ".." for name in studies[folder].runs):
            raise UsageError(f"The study in {folder} lists a run outside it. Move that run into it.")
    names = list(dict.fromkeys(name for one in studies.values() for name in one.runs))
    started = {name: [one / name for one in folders if (one / name / MANIFEST).exists()] for name in names}
    merges = [Merge(parts, out / name) for name, parts in started.items() if parts]
    save_study(out, study.arms, names)
    gaps = [gap for one in merges for gap in one.write()]
    return gaps + [
        f"No shard has started {run.name}." for run in runs_in(out) if not (run / MANIFEST).exists()
    ]
