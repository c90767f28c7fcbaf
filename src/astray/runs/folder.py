"""Taking a run folder for one process, and setting it up or checking that it can be resumed."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from astray.errors import UsageError
from astray.files import TEMPORARY, replacing
from astray.runs.manifest import MANIFEST, Manifest, Settings, Shard, load_manifest, now, package_versions
from astray.runs.problems import PROBLEMS, write_problems

_LOCK = ".lock"


@contextmanager
def locked(folder: Path, mark: str = MANIFEST) -> Iterator[None]:
    """Hold the folder. The operating system frees the lock when a process dies, however it dies."""
    existed = folder.exists()
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        refuse_foreign(folder, mark)
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"Another astray process is working in {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot use the folder {folder}: {error.strerror}. Choose another --out.") from None
    try:
        for leftover in folder.glob(f".{PROBLEMS}.*{TEMPORARY}"):
            leftover.unlink()
        yield
    finally:
        if not existed and not (folder / mark).exists():
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()
        lock.release()


def refuse_foreign(folder: Path, mark: str) -> None:
    """Refuse a folder that holds files, but not the one that marks it as ours."""
    if folder.is_file():
        raise UsageError(f"{folder} is a file, not a folder. Choose another --out.")
    if not folder.exists() or (folder / mark).exists():
        return
    if any(not path.name.startswith(".") for path in folder.iterdir()):
        raise UsageError(f"{folder} holds other files, and no {mark}. Choose a new or empty --out.")


def resumable(folder: Path, settings: Settings, shard: Shard | None) -> bool:
    """Whether the folder holds this run already. One that holds another run is refused."""
    if not (folder / MANIFEST).exists():
        return False
    manifest = load_manifest(folder)
    if manifest.settings != settings:
        raise UsageError(
            f"{folder} holds a run with other settings: {manifest.settings.contrast(settings)}. "
            "Use its settings to resume it, or choose another --out."
        )
    if str(manifest.shard) != str(shard):
        there, here = (f"shard {one}" if one else "the whole run" for one in (manifest.shard, shard))
        raise UsageError(
            f"{folder} holds {there}, not {here}. Give each shard its own --out, and join them with `astray merge`."
        )
    made = write_problems(settings, lambda line: None)
    if (*made, shard) != (manifest.plans, manifest.problems_sha256, manifest.shard):
        raise UsageError(
            f"{folder} holds other problems or prompts than these settings give now. Resume it with the code "
            f"that started it (astray {manifest.versions['astray']}), or choose another --out."
        )
    if not (folder / PROBLEMS).exists():
        with replacing(folder / PROBLEMS) as file:
            write_problems(settings, file.write)
    return True


def create(
    folder: Path, settings: Settings, shard: Shard | None, options: list[str], details: Mapping[str, str]
) -> None:
    # The manifest lands first: once any visible file is there, the folder is known to be a run.
    with replacing(folder / PROBLEMS) as file:
        plans, digest = write_problems(settings, file.write)
        Manifest(
            created=now(),
            settings=settings,
            plans=plans,
            problems_sha256=digest,
            key=hashlib.sha256((settings.model_dump_json() + digest).encode()).hexdigest()[:12],
            options=options,
            details=dict(details),
            versions=package_versions(),
            shard=shard,
        ).save(folder)
