"""A study asks its services at the same time, and shares its cap between them.

Every horizon comes before any cue. In each of these two parts, all models get an equal share of what is left, and
what one does not need is shared again. A run's trials follow from its own replies alone, so none of this changes them.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from astray.models.remote.budget import Budget
from astray.models.remote.pacing import StoppedError
from astray.runs.jobs import Job

_PROMPTLY_SECONDS = 1

log = logging.getLogger(__name__)


def ask_services(jobs: Sequence[Job], budget: Budget) -> None:
    paid = [job for job in jobs if job.is_paid]
    free = [job for job in jobs if not job.is_paid]
    at_once([partial(_ask_within, paid, budget), partial(_ask_each, free, horizon_only=False)], jobs)


def _ask_within(jobs: Sequence[Job], budget: Budget) -> None:
    for horizon_only in (True, False):
        waiting = [job for job in jobs if not job.is_over]
        while len(waiting) > 1:
            _allow(waiting, budget.left / len(waiting))
            paused = _ask_each(waiting, horizon_only=horizon_only)
            has_freed_nothing, waiting = len(paused) == len(waiting), paused
            if has_freed_nothing:
                break
        # One model is left, or too little to share. They go on until the cap itself stops them.
        _allow(waiting, float("inf"))
        _ask_each(waiting, horizon_only=horizon_only and len(jobs) > 1)


def _allow(jobs: Iterable[Job], share: float) -> None:
    for job in jobs:
        assert job.account is not None
        job.account.allow(share)


def _ask_each(jobs: Sequence[Job], *, horizon_only: bool) -> list[Job]:
    """Return the jobs that have paused for want of a larger share."""
    paused: set[Job] = set()

    def ask(job: Job) -> None:
        if job.ask(horizon_only=horizon_only):
            paused.add(job)

    for_each(jobs, ask)
    return [job for job in jobs if job in paused]


def for_each(jobs: Sequence[Job], work: Callable[[Job], object]) -> None:
    """Work on the jobs of each queue in turn, and on all queues at once."""
    queues = defaultdict(list)
    for job in jobs:
        queues[job.queue].append(job)

    def in_turn(queue: Sequence[Job]) -> None:
        for job in queue:
            work(job)

    at_once([partial(in_turn, queue) for queue in queues.values()], jobs)


def at_once(calls: Sequence[Callable[[], object]], jobs: Sequence[Job]) -> None:
    """Make the first call in this thread, and each other in a thread of its own."""
    with meanwhile(calls[1:], jobs):
        if calls:
            calls[0]()


@contextmanager
def meanwhile(calls: Sequence[Callable[[], object]], jobs: Sequence[Job]) -> Iterator[None]:
    """Make each call in a thread while the block runs, and then wait for them.

    Ctrl-C, or an error anywhere, interrupts the jobs, which save the replies that are on their way. The threads are
    daemons, so a second Ctrl-C gives those up.
    """
    errors: list[BaseException] = []
    ended = [threading.Event() for _ in calls]

    def stop(error: BaseException) -> None:
        errors.append(error)
        for job in jobs:
            job.interrupt()

    def make(call: Callable[[], object], has_ended: threading.Event) -> None:
        try:
            call()
        except BaseException as error:
            stop(error)
        finally:
            has_ended.set()

    for arguments in zip(calls, ended, strict=True):
        threading.Thread(target=make, args=arguments, daemon=True).start()
    try:
        yield
        for has_ended in ended:
            has_ended.wait()
    except BaseException as error:
        stop(error)
        if isinstance(error, KeyboardInterrupt) and not all(one.wait(_PROMPTLY_SECONDS) for one in ended):
            log.info("Waiting for the requests that are on their way. Ctrl-C gives them up.")
        for has_ended in ended:
            has_ended.wait()
    if errors:
        raise next((error for error in errors if not isinstance(error, StoppedError)), errors[0])
