"""Taking a run folder for one process, and setting it up, resuming it or growing it."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from astray.config.models import is_object
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.files import TEMPORARY, replacing
from astray.runs.growth import continued, obstacle
from astray.runs.manifest import (
    FORMAT,
    MANIFEST,
    Manifest,
    Settings,
    Shard,
    load_manifest,
    now,
    package_versions,
)
from astray.runs.problems import PROBLEMS, Unit, is_intact, makes_the_same, write_problems
from astray.runs.results import ResultLog, read_results, read_stored

_LOCK = ".lock"

log = logging.getLogger(__name__)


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


class RunFolder:
    """A locked folder, and the run that it is to hold. One that holds anything but a part of that run is refused."""

    def __init__(
        self, path: Path, settings: Settings, shard: Shard | None, options: list[str], label: str = ""
    ) -> None:
        self.path, self.exists = path, (path / MANIFEST).exists()
        self._last_round: tuple[Path, Manifest] | None = None
        if not self.exists:
            self.manifest = Manifest(
                created=now(),
                settings=settings,
                label=label,
                plans=[],
                problems_sha256="",
                key="",
                options=options,
                details={},
                versions=package_versions(),
                shard=shard,
            )
            return
        held = load_manifest(path)
        self._require_part(held, settings := continued(held.settings, settings), shard)
        if (held.label, held.options) != (label, options):  # Reports and their commands follow the latest.
            held = held.model_copy(update={"label": label, "options": options})
            held.save(path)
        if settings != held.settings or not is_intact(path, held):
            self.manifest = held.grown_to(settings)
        else:  # Equal settings, but only these hold the problems of a data file.
            self.manifest = held.model_copy(update={"settings": settings})

    @property
    def settings(self) -> Settings:
        return self.manifest.settings

    def _require_part(self, held: Manifest, settings: Settings, shard: Shard | None) -> None:
        if is_object(settings.model) and held.settings.identity != settings.identity:
            raise UsageError(
                f"{self.path} holds the replies of an earlier call, and the model may have changed since. "
                "Give each call its own out, or leave it out."
            )
        if doubt := held.doubt_about_weights(settings.identity):
            raise UsageError(
                f"{self.path} {doubt} `astray report` still reads it. To ask the model again, give another --out."
            )
        if differences := obstacle(held.settings, settings):
            raise UsageError(
                f"{self.path} holds a run with other settings: {differences}. A run can only gain problems, "
                "conditions and factor values. Give at least its own to resume it, or choose another --out."
            )
        if str(held.shard) != str(shard):
            there, here = (f"shard {one}" if one else "the whole run" for one in (held.shard, shard))
            raise UsageError(
                f"{self.path} holds {there}, not {here}. "
                "Give each shard its own --out, and join them with `astray merge`."
            )
        if shard and settings != held.settings:
            raise UsageError(
                f"{self.path} is a shard, and a larger run deals its problems out anew. Merge the shards and grow "
                "that folder, or leave --out out: new shards then reuse the results under runs/."
            )
        if shard != held.shard or not makes_the_same(held, settings):
            raise UsageError(
                f"{self.path} holds other problems or prompts than these settings give now. Resume it with the code "
                f"that started it (astray {held.versions['astray']}), or choose another --out."
            )

    def extend(self, arms: list[Arm]) -> None:
        """Go on to the next round, in which these arms have more problems."""
        self._last_round = self.path, self.manifest
        self.manifest = self.manifest.grown_to(self.settings.model_copy(update={"arms": arms}))

    def retract(self) -> bool:
        """Give up a round that has not been saved. False if there is none."""
        if last := self._last_round:
            self.manifest, self._last_round = last[1], None
        return last is not None

    def end(self, reason: str) -> None:
        self.save({})
        self.manifest = self.manifest.model_copy(update={"ended": reason})
        self.manifest.save(self.path)

    def save(self, details: Mapping[str, str]) -> None:
        """Write the manifest and the problems, unless they are current."""
        if self.manifest.key:
            return
        # The manifest lands first: once any visible file is there, the folder is known to be a run.
        with replacing(self.path / PROBLEMS) as file:
            written = write_problems(self.settings, file.write, self._last_round)
            key, known = self.settings.key(written.problems_sha256), {**details, **self.manifest.details}
            self.manifest = self.manifest.model_copy(
                update=written._asdict() | {"format": FORMAT, "key": key, "details": known}
            )
            self.manifest.save(self.path)
        self.exists, self._last_round = True, None

    def reuse(self, source: Path, smaller: Manifest, own: Collection[Unit]) -> None:
        """Copy the answers of a smaller run that this one lacks. A shard takes only its `own` problems."""
        larger = continued(smaller.settings, self.settings)
        if not self.exists:
            self.manifest = self.manifest.grown_to(larger)
        elif larger != self.settings:
            return
        done, copied = read_stored(self.path, self.manifest).done, 0
        with ExitStack() as stack:
            for result in read_results(source, smaller.grown_to(larger)):
                held = done.setdefault(unit := (result.arm, result.index), {})
                replies = [one for one in result.replies if not one.asked_again and not held.get(one.key)]
                if not replies or (self.manifest.shard and unit not in own):
                    continue
                if not copied:
                    self.save(smaller.details)
                    results = stack.enter_context(closing(ResultLog(self.path)))
                results.append(result.model_copy(update={"run": self.manifest.key, "replies": replies}))
                held |= {one.key: True for one in replies}
                copied += len(replies)
        if copied:
            log.info("Reusing %s trials of %s.", f"{copied:,}", source)
