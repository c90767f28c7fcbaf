"""Taking a run folder for one process, and deciding whether a command may start, resume or grow the run in it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.trials import protocol_of
from astray.files import TEMPORARY
from astray.options.models import is_object
from astray.runs.calls import calls_of
from astray.runs.manifest import MANIFEST, PROBLEMS, Manifest, Settings, load_manifest
from astray.runs.problems import ProblemFile
from astray.runs.results import read_results
from astray.runs.run import Run

_LOCK = ".lock"

log = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path, mark: str = MANIFEST) -> Iterator[None]:
    """Hold the folder. The operating system frees the lock when a process dies, however it dies."""
    existed = folder.exists()
    lock = FileLock(folder / _LOCK, timeout=0, thread_local=False)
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


@contextmanager
def open_run(folder: Path, wanted: Manifest) -> Iterator[Run]:
    """Lock the folder and load its run, which must be the wanted one or a part of it. A new run has no files yet."""
    with locked(folder):
        if (folder / MANIFEST).exists():
            held = load_manifest(folder)
            _require_part(folder, held, wanted)
            if (held.label, held.options) != (wanted.label, wanted.options):
                # Reports, and the commands that they suggest, follow the latest command.
                held = held.model_copy(update={"label": wanted.label, "options": wanted.options})
                held.save(folder)
            run = Run(folder, held)
            if run.problems.is_intact:
                run.read_results()
            else:  # Written replies cannot be read until their problems are made again.
                run.plan(continued(held.settings, wanted.settings))
        else:
            run = Run(folder, wanted)
        with closing(run):
            yield run


def _require_part(folder: Path, held: Manifest, wanted: Manifest) -> None:
    settings, shard = continued(held.settings, wanted.settings), wanted.shard
    if is_object(settings.model) and held.settings.identity != settings.identity:
        raise UsageError(
            f"{folder} holds the replies of an earlier call, and the model may have changed since. "
            "Give each call its own out, or leave it out."
        )
    if doubt := held.doubt_about_weights(settings.identity):
        raise UsageError(
            f"{folder} {doubt} `astray report` still reads it. To ask the model again, give another --out."
        )
    if differences := why_incompatible(held.settings, settings):
        raise UsageError(
            f"{folder} holds a run with other settings: {differences}. A run can only gain problems, "
            "conditions and factor values. Give at least its own to resume it, or choose another --out."
        )
    if str(held.shard) != str(shard):
        there, here = (f"shard {one}" if one else "the whole run" for one in (held.shard, shard))
        raise UsageError(
            f"{folder} holds {there}, not {here}. Give each shard its own --out, and join them with `astray merge`."
        )
    if shard and settings != held.settings:
        raise UsageError(
            f"{folder} is a shard, and a larger run deals its problems out anew. Merge the shards and grow "
            "that folder, or leave --out out: new shards then reuse the results under runs/."
        )
    if shard != held.shard or not ProblemFile(folder, held).is_made_by(settings):
        raise UsageError(
            f"{folder} holds other problems or prompts than these settings give now. Resume it with the code "
            f"that started it (astray {held.versions['astray']}), or choose another --out."
        )


def holds(larger: Sequence[Arm], arms: Sequence[Arm]) -> bool:
    """Whether the larger arms ask all that the others do."""
    return all(any(one.holds(arm) for one in larger) for arm in arms)


def continued(held: Settings, wanted: Settings) -> Settings:
    """A command names only the first round of an adaptive arm. This adds the rounds that a run has reached."""

    def reached(arm: Arm) -> Arm:
        last = next((one for one in held.arms if arm.blocks and one.identity == arm.identity), arm)
        stopping = arm.stopping._replace(window=last.stopping.window)
        return arm.model_copy(update={"n": last.n, "blocks": last.blocks, "stopping": stopping})

    return wanted.with_arms([reached(arm) for arm in wanted.arms])


def why_incompatible(held: Settings, wanted: Settings) -> str | None:
    """Say what keeps the held run ("there") from growing into the wanted one ("here"), if anything."""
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
            if own and set(more) >= set(own):
                grown[name] = own
        there, here = (
            run.model_copy(update={"arms": [one], "protocol": protocol_of(nearest, run.protocol)})
            for run, one in ((held, arm), (wanted, nearest.model_copy(update=grown)))
        )
        if there != here:
            return there.contrast(here)
    return None


def _differences(arm: Arm, other: Arm) -> tuple[bool, int]:
    mine, theirs = arm.identity, other.identity
    differing = sum(mine.get(name) != theirs.get(name) for name in mine | theirs)
    return arm.experiment != other.experiment, differing


def reuse_smaller_runs(run: Run, wanted: Settings, root: Path) -> None:
    """Copy the answers that this run lacks from every run under `root` that asked only a part of it."""
    for path in sorted([*root.glob(f"*/{MANIFEST}"), *root.glob(f"*/*/{MANIFEST}")]):
        if path.parent.resolve() != run.folder.resolve() and (smaller := _part_in(path.parent, wanted)):
            _copy_answers(path.parent, smaller, run, wanted)


def _part_in(folder: Path, wanted: Settings) -> Manifest | None:
    """Return the folder's manifest if its run is a part of the wanted one. A damaged folder is no concern of ours."""
    with suppress(UsageError):
        manifest = load_manifest(folder)
        larger, problems = continued(manifest.settings, wanted), ProblemFile(folder, manifest)
        if not why_incompatible(manifest.settings, larger) and problems.is_made_by(larger):
            for _ in read_results(folder, manifest, problems):
                pass  # Damaged results must raise their error here, and not halfway through the copy.
            return manifest
    return None


def _copy_answers(source: Path, smaller: Manifest, run: Run, wanted: Settings) -> None:
    larger, shard = continued(smaller.settings, wanted), run.manifest.shard
    if run.is_saved and larger != continued(run.manifest.settings, wanted):
        return  # The two searches have taken different rounds.
    places = [[arm.identity for arm in larger.arms].index(own.identity) for own in smaller.settings.arms]
    own_problems = {(call.arm, index) for call in calls_of(larger, shard=shard) for index in call.indices}
    copied = 0
    for result in read_results(source, smaller):
        place = places[result.arm]
        answered = run.answered_of(larger.arms[place], result.index)
        replies = [reply for reply in result.replies if not reply.asked_again and reply.key not in answered]
        if replies and (place, result.index) in own_problems:
            if not copied:
                run.plan(larger, smaller.details)
            run.append(result.model_copy(update={"arm": place, "replies": replies}))
            copied += len(replies)
    if copied:
        log.info("Reusing %s trials of %s.", f"{copied:,}", source)
