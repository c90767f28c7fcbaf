"""Ask a model all that a run folder still lacks."""

import logging
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from astray.experiments.design import Arm
from astray.experiments.preambles import example_sets, preamble_of
from astray.experiments.protocols import ask, known_requests, protocol_of
from astray.models.base import Backend
from astray.runs.folder import create, locked, resumable
from astray.runs.manifest import Settings, load_manifest
from astray.runs.progress import progress_bar
from astray.runs.results import Result, ResultLog, read_results

WRITTEN_TOGETHER = 32
"""About how many replies are generated in one batch."""

log = logging.getLogger(__name__)


class Job(NamedTuple):
    settings: Settings
    backend: Backend
    options: list[str]


def execute(folder: Path, job: Job, *, progress: bool) -> None:
    """One unit is a problem with all its twins, so a resumed run makes the calls of an unbroken one."""
    settings, backend, options = job
    arms, protocol = settings.arms, settings.protocol
    with locked(folder):
        resumed = resumable(folder, settings)
        key = load_manifest(folder).key if resumed else ""
        done = {(result.arm, result.index): len(result.replies) for result in read_results(folder, key)}
        batches = _batches(settings, done)
        if not batches:
            return
        units = ((arms[place], index) for place, indices in batches for index in indices)
        backend.prepare(request for arm, index in units for request in known_requests(arm, index, protocol))
        if resumed:
            log.info(
                "Resuming %s: %d of %d problems are done.", folder, len(done), sum(arm.n for arm in arms)
            )
        else:
            create(folder, settings, options, backend.details)
        manifest = load_manifest(folder)
        total = sum(plan.trials for plan in manifest.plans)
        with (
            closing(ResultLog(folder)) as results,
            progress_bar(total, sum(done.values()), shown=progress) as advance,
        ):
            for place, indices in batches:
                for index, replies in zip(indices, ask(backend, arms[place], indices, protocol), strict=True):
                    results.append(Result(run=manifest.key, arm=place, index=index, replies=replies))
                    advance(len(replies))


def _batches(settings: Settings, done: Container[tuple[int, int]]) -> list[tuple[int, list[int]]]:
    """An arm's place and problems for each call. Those with the same worked examples come together."""
    batches = [
        (place, pending)
        for place, arm in enumerate(settings.arms)
        for indices in _split(arm, settings.protocol)
        if (pending := [index for index in indices if (place, index) not in done])
    ]

    def examples(batch: tuple[int, list[int]]) -> tuple[int, str]:
        arm = settings.arms[batch[0]]
        number = batch[1][0] % example_sets(arm)
        return number, preamble_of(arm, number)

    return sorted(batches, key=examples)


def _split(arm: Arm, protocol: str) -> Iterator[Sequence[int]]:
    """Scoring gains nothing from several problems in a call. Generation does."""
    requests = len(list(known_requests(arm, 0, protocol)))
    size = 1 if protocol_of(arm, protocol) == "score" else max(1, WRITTEN_TOGETHER // requests)
    for number in range(example_sets(arm)):
        indices = range(number, arm.n, example_sets(arm))
        yield from (indices[start : start + size] for start in range(0, len(indices), size))
