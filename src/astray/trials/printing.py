"""Problems as JSON Lines. A large set is made on every core, and comes out in order."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.pool import AsyncResult

from pydantic_core import to_json

from astray.experiments.base import Arm
from astray.trials.records import record_of

_BYTES_A_CHUNK = 1_000_000
_FEWEST_SHARED_CHUNKS = 20
_MOST_WORKERS = 8

_arm: Arm


def json_lines(arms: Sequence[Arm]) -> Iterator[bytes]:
    """Yield the arms' problems as JSON Lines. A large set is made on every core, and comes out in order."""
    for arm in arms:
        size = max(1, _BYTES_A_CHUNK // len(_lines(arm, range(1))))
        chunks = [range(start, min(start + size, arm.n)) for start in range(0, arm.n, size)]
        # Workers must inherit the user's heuristics and domains, which takes a fork. That is safe on Linux.
        if sys.platform == "linux" and len(chunks) >= _FEWEST_SHARED_CHUNKS:
            yield from _in_parallel(arm, chunks, min(len(os.sched_getaffinity(0)), _MOST_WORKERS))
        else:
            yield from (_lines(arm, chunk) for chunk in chunks)


def _lines(arm: Arm, indices: range) -> bytes:
    return b"\n".join([*(to_json(record_of(twin)) for index in indices for twin in arm.twins(index)), b""])


def _in_parallel(arm: Arm, chunks: Sequence[range], workers: int) -> Iterator[bytes]:
    """Make the chunks in worker processes. Only a few are in flight, so that a slow reader does not fill the memory."""
    with multiprocessing.get_context("fork").Pool(workers, _adopt, (arm,)) as pool:
        flying: deque[AsyncResult[bytes]] = deque()
        for chunk in chunks:
            flying.append(pool.apply_async(_adopted_lines, (chunk,)))
            if len(flying) > 2 * workers:
                yield flying.popleft().get()
        yield from (one.get() for one in flying)


def _adopt(arm: Arm) -> None:
    global _arm
    _arm = arm
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.


def _adopted_lines(indices: range) -> bytes:
    return _lines(_arm, indices)
