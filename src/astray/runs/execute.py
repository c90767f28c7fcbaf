"""Ask a model all that a run folder still lacks."""

import logging
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from astray.experiments.replies import ask
from astray.experiments.trials import example_sets, preamble_of, trials_of
from astray.models.base import Backend
from astray.runs.folder import create, locked, resumable
from astray.runs.manifest import Settings, load_manifest
from astray.runs.progress import progress_bar
from astray.runs.results import Result, ResultLog, read_results

log = logging.getLogger(__name__)


class Job(NamedTuple):
    settings: Settings
    backend: Backend
    options: Mapping[str, str]
    """The backend's options as the user gave them."""


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    """One unit is a problem with all its twins, so a resumed run makes the calls of an unbroken one."""
    settings, backend, options = job
    arms = settings.arms
    with locked(folder):
        resumed = resumable(folder, settings)
        done = {(result.arm, result.index): len(result.replies) for result in read_results(folder)}
        pending = [
            (place, i) for place, arm in enumerate(arms) for i in range(arm.n) if (place, i) not in done
        ]
        if not pending:
            return
        # Problems that share worked examples go together, so that their cache is filled once.
        pending.sort(key=lambda unit: (unit[1] % example_sets(arms[unit[0]]), preamble_of(arms[unit[0]], 0)))
        trials = (trial for place, index in pending for trial in trials_of(arms[place], index))
        backend.prepare(request for trial in trials for request in trial.known_requests())
        if resumed:
            log.info("Resuming %s: %d of %d problems are done.", folder, len(done), len(done) + len(pending))
        else:
            create(folder, settings, options, backend.details)
        total = sum(plan.trials for plan in load_manifest(folder).plans)
        with (
            closing(ResultLog(folder)) as results,
            progress_bar(total, sum(done.values()), shown=progress) as advance,
        ):
            for place, index in pending:
                replies = ask(backend, trials_of(arms[place], index))
                results.append(Result(arm=place, index=index, replies=replies))
                advance(len(replies))
