"""Runs two passes at once on a CPU, each on half of the threads and one a layer behind the other.

Threads that share every operation wait for each other after each one. These wait at most once a layer.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from threading import Barrier, Event, Semaphore

import torch

LANES = 2


class LayerGate:
    """This lets a pass use a layer's keys and values once the pass before it has done so."""

    def __init__(self, before: "LayerGate | None", stopped: Event) -> None:
        self._arrived = before and before._left
        self._left: Semaphore = Semaphore(0)
        self._stopped = stopped

    @contextmanager
    def next_layer(self) -> Iterator[None]:
        if self._arrived:
            self._arrived.acquire()
        if self._stopped.is_set():
            raise CancelledError
        yield
        self._left.release()

    def end(self) -> None:
        """Wake the next pass, which may be waiting for a layer that this one will never reach."""
        self._left.release()


def run_pipelined(passes: Sequence[Callable[[LayerGate], None]], device: torch.device) -> None:
    """Run the passes of one tree, two at a time where the CPU allows. The results equal a serial run's."""
    stopped = Event()
    gates = [LayerGate(None, stopped)]
    for _ in passes[1:]:
        gates.append(LayerGate(gates[-1], stopped))
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads % LANES or len(passes) < LANES:
        for run, gate in zip(passes, gates, strict=True):
            run(gate)
        return

    def in_lane(run: Callable[[LayerGate], None], gate: LayerGate) -> None:
        try:
            with torch.inference_mode():
                run(gate)
        except BaseException:
            stopped.set()
            raise
        finally:
            gate.end()

    futures = []
    try:
        for run, gate in zip(passes, gates, strict=True):
            futures.append(_lanes(threads, os.getpid()).submit(in_lane, run, gate))
        wait(futures)
    finally:
        # After Ctrl-C too, no pass may go on behind the caller's back.
        stopped.set()
        wait(futures)
    for future in futures:
        if (error := future.exception()) and not isinstance(error, CancelledError):
            raise error


@cache
def _lanes(threads: int, _process: int) -> ThreadPoolExecutor:
    """Return the thread pool for the lanes. Each process has its own, because threads do not survive a fork."""
    pool, together = ThreadPoolExecutor(LANES, "astray-lane"), Barrier(LANES)

    def take_share(_: int) -> None:
        # Asking first makes torch set this thread up, which would otherwise undo the setting later.
        torch.get_num_threads()
        torch.set_num_threads(threads // LANES)
        together.wait()

    list(pool.map(take_share, range(LANES)))
    # The setting is each thread's own, but the last one made is also the default for new threads.
    torch.set_num_threads(threads)
    return pool
