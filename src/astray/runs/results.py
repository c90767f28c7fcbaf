"""`results.jsonl`: an append-only log with one line for each finished unit of work."""

import logging
import os
import re
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from astray.errors import UsageError
from astray.files import cannot_write
from astray.runs.manifest import Manifest, load_manifest
from astray.runs.spending import Spent
from astray.runs.validation import fault_in, planned_trials
from astray.trials.replies import Key, Reply

RESULTS = "results.jsonl"
GO_ON = "Finished results are kept: run the same command again to go on."
_SYNC_SECONDS = 1.0
_INDEX = re.compile(rb'\{"run":"\w*","arm":\d+,"index":(\d{1,9}),')

log = logging.getLogger(__name__)


class Result(BaseModel):
    model_config = ConfigDict(extra="forbid")

    run: str
    arm: int
    index: int
    replies: list[Reply]
    spent: Spent | None = None
    bill: str | None = None
    """Names what was spent, so that neither the ledger nor a merge counts it twice."""


Done = dict[tuple[int, int], dict[Key, bool]]
"""For each arm and problem, the trials that were asked, and whether each is done with or is to be asked again."""


class Stored(NamedTuple):
    done: Done
    dollars: float
    reasoned: bool
    """Whether a service sent its reasoning with any answer."""

    @property
    def answered(self) -> int:
        return sum(sum(trials.values()) for trials in self.done.values())


def replaces(reply: Reply, held: Reply) -> bool:
    """Whether a later reply to a trial counts in place of the one held. A failure replaces only a failure."""
    return held.asked_again and (reply.error is None or held.error is not None)


def read_stored(folder: Path, manifest: Manifest, *, only_failures_again: bool = False) -> Stored:
    """A trial whose reply was refused or empty is not done with, unless `only_failures_again` is set."""
    done: Done = {}
    dollars, reasoned = 0.0, False
    for result in read_results(folder, manifest):
        dollars += (result.spent and result.spent.dollars) or 0
        for reply in result.replies:
            asked = done.setdefault((result.arm, result.index), {})
            reasoned |= bool(reply.reasoning and reply.error is None)
            is_done = reply.error is None if only_failures_again else not reply.asked_again
            asked[reply.key] = asked.get(reply.key) or is_done
    return Stored(done, dollars, reasoned)


def read_results(folder: Path, manifest: Manifest, only: Collection[int] | None = None) -> Iterator[Result]:
    """Every whole line, with its arm's present place. A torn last line is unfinished work; other damage is named.

    With `only`, the lines of other problem indices are not parsed, and damage is passed over in silence.
    """
    if not (path := folder / RESULTS).exists():
        return
    # A draft of a larger run has other places than the files, which are still those of the saved manifest.
    saved = manifest if manifest.key else load_manifest(folder)
    stored, places, trials = saved.places(), manifest.places(), planned_trials(folder, saved)
    with path.open("rb", buffering=1 << 20) as file:
        for number, line in enumerate(file, 1):
            if only is not None and (start := _INDEX.match(line)) and int(start[1]) not in only:
                continue
            result, fault = _parsed(line)
            if result and result.run not in stored:
                raise UsageError(f"Line {number} of {path} is from another run. Remove it.")
            if result and not (
                0 <= result.arm < len(stored[result.run]) and (result.replies or result.spent)
            ):
                fault = "it has no reply, or the run has no such arm"
            elif result:
                place = stored[result.run][result.arm]
                fault = next(
                    filter(
                        None, (fault_in(one, place, result.index, saved, trials) for one in result.replies)
                    ),
                    "",
                )
            if result and not fault:
                result.arm = places[result.run][result.arm]
                yield result
            elif only is None and (result or line.endswith(b"\n")) and line.strip():
                log.warning(
                    "Line %d of %s is damaged (%s) and is left out. A resumed run asks it again.",
                    number,
                    path,
                    fault,
                )


def _parsed(line: bytes) -> tuple[Result | None, str]:
    """The line's result, or else what is wrong with its form."""
    try:
        return Result.model_validate_json(line.removeprefix(b"\xef\xbb\xbf")), ""
    except ValidationError as error:
        first = error.errors()[0]
        return None, f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg']}".removeprefix(": ")


class ResultLog:
    """Appends results. Only the holder of the folder's lock may open one.

    Each line reaches the operating system at once, which survives a kill, and the disk at the
    next append a second or more later, which survives a power cut.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / RESULTS
        self._synced = 0.0
        try:
            self._file = self._path.open("a+b", buffering=0)
            self._mend_tail()
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def append(self, result: Result) -> None:
        rest = memoryview(result.model_dump_json(exclude_defaults=True).encode() + b"\n")
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def close(self) -> None:
        try:
            with self._file:
                os.fsync(self._file.fileno())
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def _mend_tail(self) -> None:
        """End the last line if it is whole, and drop it if it is torn."""
        tail = b""
        with self._path.open("rb") as file:
            for line in file:
                tail = b"" if line.endswith(b"\n") else line
            size = file.tell()
        if _parsed(tail)[0]:
            self._file.write(b"\n")
        elif tail:
            self._file.truncate(size - len(tail))
