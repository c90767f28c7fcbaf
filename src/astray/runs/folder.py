"""Taking a run folder for one process, and setting it up or checking that it can be resumed."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic_core import to_json

from astray.errors import UsageError
from astray.experiments.catalog import twins_of
from astray.experiments.records import record_of
from astray.experiments.trials import example_sets, preamble_of
from astray.files import TEMPORARY, replacing
from astray.runs.manifest import MANIFEST, Manifest, Plan, Settings, load_manifest, package_versions
from astray.task import prompts
from astray.task.heuristics import HEURISTICS

PROBLEMS = "problems.jsonl"
_LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder. The operating system frees the lock when a process dies, however it dies."""
    existed = folder.exists()
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        refuse_foreign(folder, MANIFEST)
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"Another astray process is working in {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise UsageError(
            f"Cannot use {folder} as a run folder: {error.strerror}. Choose another --out."
        ) from None
    try:
        for leftover in folder.glob(f".{PROBLEMS}.*{TEMPORARY}"):
            leftover.unlink()
        yield
    finally:
        if not existed and not (folder / MANIFEST).exists():
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()
        lock.release()


def refuse_foreign(folder: Path, mark: str) -> None:
    """Refuse a folder that holds files, but not the one that marks it as ours."""
    if not (folder / mark).exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise UsageError(f"{folder} holds other files, and no {mark}. Choose a new or empty --out.")


def resumable(folder: Path, settings: Settings) -> bool:
    """Whether the folder holds this run already. One that holds another run is refused."""
    if not (folder / MANIFEST).exists():
        return False
    manifest = load_manifest(folder)
    if manifest.settings != settings:
        differences = "; ".join(dict.fromkeys(manifest.settings.differences(settings))) or "the model differs"
        raise UsageError(
            f"{folder} holds a run with other settings: {differences}. "
            "Use its settings to resume it, or choose another --out."
        )
    if _problems(settings, lambda line: None) != (manifest.plans, manifest.problems_sha256):
        raise UsageError(
            f"{folder} holds other problems or prompts than these settings give now. Resume it with the code "
            f"that started it (astray {manifest.versions['astray']}), or choose another --out."
        )
    if not (folder / PROBLEMS).exists():
        with replacing(folder / PROBLEMS) as file:
            _problems(settings, file.write)
    return True


def create(folder: Path, settings: Settings, options: Mapping[str, str], details: Mapping[str, str]) -> None:
    # The manifest lands first: once any visible file is there, the folder is known to be a run.
    with replacing(folder / PROBLEMS) as file:
        plans, digest = _problems(settings, file.write)
        Manifest(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            settings=settings,
            plans=plans,
            problems_sha256=digest,
            options=dict(options),
            details=dict(details),
            versions=package_versions(),
        ).save(folder)


def _problems(settings: Settings, write: Callable[[bytes], object]) -> tuple[list[Plan], str]:
    """Write every line of `problems.jsonl`, and give each arm's plan and the lines' digest."""
    digest, plans = hashlib.sha256(), []
    for place, arm in enumerate(settings.arms):
        trials = 0
        for index in range(arm.n):
            for twin in twins_of(arm, index):
                forks = [
                    fork._asdict() | {"forced": "".join(prompts.forced(twin.problem, fork))}
                    for fork in twin.forks
                ]
                line = to_json({"arm": place, "index": index, **record_of(twin), "forks": forks}) + b"\n"
                digest.update(line)
                write(line)
                trials += len(forks)
        preambles = [preamble_of(arm, number) for number in range(example_sets(arm))]
        repelling = [name for name in arm.conditions if name in HEURISTICS and HEURISTICS[name].repels]
        plans.append(Plan(preambles=preambles, repelling=repelling, trials=trials))
    return plans, digest.hexdigest()
