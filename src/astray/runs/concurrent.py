"""Asking a remote model many trials at once. Each is saved as soon as it is answered."""

import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from astray.errors import AstrayError, BudgetSpentError
from astray.models.remote.backend import Exchange, Remote
from astray.models.remote.client import FatalError, ServiceError
from astray.runs.batches import Batch
from astray.runs.manifest import Settings
from astray.runs.results import GO_ON, Done, Result
from astray.runs.spending import Spent
from astray.trials.protocols import ask
from astray.trials.requests import Trial

MOST_FAILURES_IN_A_ROW = 20
_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class Task(NamedTuple):
    arm: int
    problem: int
    trial: Trial
    protocol: str
    failed_before: bool


def tasks_of(settings: Settings, batches: Sequence[Batch], done: Done, ahead: int) -> Iterator[Task]:
    """Group by group of shared examples. A group's first goes early, to fill the cache before the rest come."""

    def tasks(units: Iterable[tuple[Batch, int]]) -> Iterator[Task]:
        for batch, index in units:
            for trial in batch.trials(settings, index):
                yield Task(
                    batch.arm, index, trial, settings.protocol, trial.key in done.get((batch.arm, index), {})
                )

    by_examples = itertools.groupby(batches, lambda batch: batch.examples)
    groups = [[(batch, index) for batch in group for index in batch.indices] for _, group in by_examples]
    sent_early: list[Task] = []
    for group, following in itertools.pairwise([*groups, []]):
        split = max(1, len(group) - ahead)
        yield from itertools.islice(tasks(group[:split]), len(sent_early), None)
        sent_early = list(itertools.islice(tasks(following), 1 if ahead else 0))
        yield from sent_early
        yield from tasks(group[split:])


class _Tally:
    """What the answers so far say about how many trials may be in flight, and whether to go on."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._has_answer = False
        self._failures = 0

    def has_room(self, flying: int) -> bool:
        # Until one is answered, trials go alone: the first fills the service's cache.
        return flying < (self._concurrency if self._has_answer else 1)

    def count(self, result: Result, *, failed_before: bool) -> AstrayError | None:
        if (error := result.replies[0].error) is None:
            self._has_answer, self._failures = True, 0
        # Trials that always fail come first on resume, and must not keep the rest from being asked.
        elif not failed_before:
            self._failures += 1
            if self._failures >= MOST_FAILURES_IN_A_ROW:
                return AstrayError(f"{self._failures} trials in a row failed. The last: {error.rstrip('.')}.")
        return None


class _Threads:
    """Daemon threads, so that a request that hangs cannot keep a stopped run alive."""

    def __init__(self, remote: Remote, key: str) -> None:
        self._remote, self._key = remote, key
        self._todo: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[tuple[Task, Result | Exception]] = queue.SimpleQueue()
        self._slowest = 0.0
        self.flying = 0
        for _ in range(remote.limits.concurrency):
            threading.Thread(target=self._work, daemon=True).start()

    def send(self, task: Task) -> None:
        self._todo.put(task)
        self.flying += 1

    def receive(self, timeout: float | None = None) -> tuple[Task, Result | Exception]:
        answer = self._answers.get(timeout=timeout)
        self.flying -= 1
        return answer

    def stop(self) -> None:
        if self.flying:
            self._remote.pacer.stop()
        for _ in range(self._remote.limits.concurrency):
            self._todo.put(None)

    def late_results(self) -> Iterator[Result]:
        """Replies on their way are paid for, so they get twice as long as the slowest so far."""
        seconds = max(_GRACE_SECONDS, 2 * self._slowest)
        if self.flying:
            log.info("Waiting up to %.0f s for %d replies. Ctrl-C gives them up.", seconds, self.flying)
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while self.flying:
                if isinstance(late := self.receive(max(0, deadline - time.monotonic()))[1], Result):
                    yield late

    def _work(self) -> None:
        while task := self._todo.get():
            started = time.monotonic()
            try:
                answer: Result | Exception = _answer(self._remote, self._key, task)
            except Exception as error:
                answer = error
            self._slowest = max(self._slowest, time.monotonic() - started)
            self._answers.put((task, answer))


def ask_concurrently(remote: Remote, tasks: Iterator[Task], key: str, save: Callable[[Result], None]) -> None:
    """Raises on a bad key, spent quota, the cost cap or a service that only fails, after saving what is in flight."""
    tally, workers = _Tally(remote.limits.concurrency), _Threads(remote, key)
    stop: BaseException | None = None
    try:
        task = next(tasks, None)
        while stop is None and (task or workers.flying):
            if task and tally.has_room(workers.flying):
                workers.send(task)
                task = next(tasks, None)
            else:
                asked, answer = workers.receive()
                if isinstance(answer, Result):
                    save(answer)
                    stop = tally.count(answer, failed_before=asked.failed_before)
                else:
                    stop = remote.stopped_by(answer) if isinstance(answer, FatalError) else answer
    except KeyboardInterrupt as interrupt:
        stop = interrupt
    finally:
        workers.stop()
    for late in workers.late_results():
        save(late)
    if isinstance(stop, AstrayError) and not isinstance(stop, BudgetSpentError):
        raise type(stop)(f"{stop} {GO_ON}") from None
    if stop:
        raise stop


def _answer(remote: Remote, key: str, task: Task) -> Result:
    exchange = Exchange(remote)
    try:
        reply = ask(exchange, [task.trial], task.protocol)[0]
    except FatalError:
        raise
    except ServiceError as error:
        reply = task.trial.blank().model_copy(update={"error": remote.scrubber.message(str(error))[:500]})
    reply.reasoning, reply.served = "\n\n".join(exchange.reasoning) or None, exchange.served or None
    reply.summarised, reply.thinking_tokens = exchange.summarised, exchange.thinking_tokens
    reply.sent = dict(exchange.sent) if exchange.sent else None
    return Result(
        run=key,
        arm=task.arm,
        index=task.problem,
        replies=[reply],
        spent=Spent.of(exchange.bill),
        bill=exchange.bill.name,
    )
