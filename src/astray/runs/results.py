"""`results.jsonl`: an append-only log with one line for each finished unit of work."""

import logging
import os
import re
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import ValidationError

from astray.backends.base import Result
from astray.errors import UsageError
from astray.experiments.trials import FREE, Reply, protocol_of
from astray.files import cannot_write
from astray.runs.manifest import Manifest, fault_of
from astray.runs.problems import ProblemFile

RESULTS = "results.jsonl"
_SYNC_SECONDS = 1.0
_INDEX = re.compile(rb'\{"run":"\w*","arm":\d+,"index":(\d{1,9}),')
_LIKELY = -0.5
"""No more than two candidates can have a log-probability above this."""

log = logging.getLogger(__name__)


def replaces(reply: Reply, held: Reply) -> bool:
    """Whether a later reply to a trial counts in place of the one held. A failure replaces only a failure."""
    return held.asked_again and (reply.error is None or held.error is not None)


def read_results(
    folder: Path, manifest: Manifest, problems: ProblemFile | None = None, only: Collection[int] | None = None
) -> Iterator[Result]:
    """Yield every whole line, with its arm's present place. A torn last line is unfinished work; other damage is named.

    With `only`, the lines of other problem indices are not parsed, and damage is passed over in silence.
    """
    if not (path := folder / RESULTS).exists():
        return
    places, problems = manifest.places(), problems or ProblemFile(folder, manifest)
    with path.open("rb", buffering=1 << 20) as file:
        for number, line in enumerate(file, 1):
            if only is not None and (start := _INDEX.match(line)) and int(start[1]) not in only:
                continue
            result, fault = _parsed(line)
            if result and result.run not in places:
                raise UsageError(f"Line {number} of {path} is from another run. Remove it.")
            if result and 0 <= result.arm < len(places[result.run]):
                result.arm = places[result.run][result.arm]
                fault = _fault_in_result(result, manifest, problems)
            elif result:
                fault = "the run has no such arm"
            if result and not fault:
                if manifest.first_format < 3:
                    from astray.runs.migration import add_evidence_of_thinking

                    add_evidence_of_thinking(result, manifest.settings.model)
                yield result
            elif only is None and (result or line.endswith(b"\n")) and line.strip():
                log.warning(
                    "Line %d of %s is damaged (%s) and is left out. A resumed run asks it again.",
                    number,
                    path,
                    fault,
                )


def line_of(result: Result) -> bytes:
    return result.model_dump_json(exclude_defaults=True).encode() + b"\n"


def checked(given: Result, folder: Path, manifest: Manifest) -> Result | None:
    """Return a new result as it will be read back, unless the model gave something that cannot be a reply."""
    result, fault = _parsed(line_of(given))
    if result and not (fault := _fault_in_result(result, manifest, None)):
        return result
    log.warning("A result in %s is damaged (%s) and is left out. A resumed run asks it again.", folder, fault)
    return None


def _parsed(line: bytes) -> tuple[Result | None, str]:
    """Return the line's result, or else what is wrong with its form."""
    try:
        return Result.model_validate_json(line.decode("utf-8-sig")), ""
    except (ValidationError, UnicodeDecodeError) as error:
        return None, fault_of(error)


def _fault_in_result(result: Result, manifest: Manifest, problems: ProblemFile | None) -> str:
    if not (result.replies or result.spent):
        return "it has no reply"
    faults = (_fault_in_reply(reply, result, manifest, problems) for reply in result.replies)
    return next(filter(None, faults), "")


def _fault_in_reply(
    reply: Reply, result: Result, manifest: Manifest, problems: ProblemFile | None
) -> str | None:
    """Say why a stored reply cannot be an answer to a trial of its run, if it cannot."""
    arm = manifest.settings.arms[result.arm]
    protocol, forms = protocol_of(arm, manifest.settings.protocol), len(reply.verbs or ())
    is_asked = reply.condition in arm.conditions or reply.condition in arm.asked_conditions
    if not (0 <= result.index < arm.n and is_asked):
        return "the run has no such problem or condition"
    if not 0 <= reply.repeat < arm.repeats:
        return "the run has no such repeat"
    premises = len(reply.logprobs or ()) // max(forms, 1)
    if problems and problems.can_check_replies:
        planned = problems.planned(result.arm, result.index).get(
            (reply.id, reply.condition, reply.distance or 0)
        )
        if planned is None or (planned.right, planned.distractors) != (reply.right, reply.distractors):
            return "the run has no such trial"
        premises = planned.premises
    distractors = reply.distractors or []
    has_fork = bool(reply.distance and distractors and reply.right is not None)
    if not (reply.distance is None if protocol == FREE else has_fork):
        return "its fork is missing or out of place"
    if reply.cued is not None and reply.cued not in distractors:
        return "its cued premise is no distractor"
    if reply.logprobs and sum(one > _LIKELY for one in reply.logprobs) > 2:
        return "its probabilities add up to far more than 1"
    is_unanswered = reply.error is not None or (reply.search is not None and reply.finish_reason != "stop")
    if is_unanswered and reply.logprobs is None:
        return None
    if protocol != "score":
        return "it has no text or no finish reason" if None in (reply.text, reply.finish_reason) else None
    is_fork_inside = all(0 <= one < premises for one in (reply.right or 0, *distractors))
    if not (forms and len(reply.logprobs or ()) == premises * forms and is_fork_inside):
        return "its scores do not match the premises"
    return None


class ResultLog:
    """This appends results. Only the holder of the folder's lock may open one.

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
        rest = memoryview(line_of(result))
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
