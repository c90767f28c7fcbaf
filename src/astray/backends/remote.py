"""The backend of a hosted model or a server. It asks many trials at once, and saves each as it is answered."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from astray.backends.base import GO_ON, Backend, Batch, Result, Save, Spent
from astray.errors import AstrayError, BudgetSpentError
from astray.experiments.trials import Trial, ask
from astray.models.base import Request
from astray.models.remote.backend import Exchange, Remote
from astray.models.remote.budget import Account, Bill, ShareSpentError
from astray.models.remote.client import FatalError, ServiceError
from astray.models.remote.pacing import StoppedError

MOST_FAILURES_IN_A_ROW = 20
_GRACE_SECONDS, _POLL_SECONDS = 5, 0.2

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """One trial, and the batch and problem that it is from."""

    batch: Batch
    problem: int
    trial: Trial


class RemoteBackend(Backend):
    def __init__(self, model: Remote) -> None:
        self.model, self.price = model, model.price
        self._is_interrupted = self._has_answer = False

    @cached_property
    def identity(self) -> Mapping[str, str]:
        return self.model.identity

    def charge_to(self, account: Account) -> None:
        self.model.account = account

    @property
    def waiting_for(self) -> str:
        return self.model.pacer.waiting_for

    def interrupt(self) -> None:
        self._is_interrupted = True
        self.model.pacer.stop()

    def try_protocol(self, protocol: str) -> str | None:
        return None if protocol == self.model.protocol else self.model.probe_for(protocol)

    def prepare(self, requests: Iterable[Request]) -> Mapping[str, str]:
        self.model.prepare(requests)
        return self.model.details

    def answer(self, batches: Iterable[Batch], save: Save) -> None:
        """A bad key, spent quota, the cap or a service that only fails raises an error, once all in flight is saved."""
        concurrency = self.model.limits.concurrency
        tasks = _with_caches_filled_early(tasks_in(batches), lead=2 * (concurrency - 1))
        tally, threads = Tally(concurrency, self._has_answer), _Threads(self.model)
        stop: BaseException | None = None
        try:
            task = next(tasks, None)
            while stop is None and (task or threads.in_flight):
                if task and tally.has_room(threads.in_flight):
                    threads.send(task)
                    task = next(tasks, None)
                    continue
                asked, answer = threads.next_answer()
                if isinstance(answer, Result):
                    save(answer)
                    stop = tally.count(asked, answer)
                else:
                    stop = self.model.stopped_by(answer) if isinstance(answer, FatalError) else answer
        except (KeyboardInterrupt, StoppedError) as interrupt:
            stop = interrupt
        finally:
            threads.stop()
            self._has_answer = tally.has_answer
        is_pause = isinstance(stop, ShareSpentError)
        for late in threads.late_results(quietly=is_pause):
            save(late)
        if is_pause and not self._is_interrupted:
            self.model.pacer.go_on()
        if isinstance(stop, AstrayError) and not isinstance(stop, BudgetSpentError):
            raise type(stop)(f"{stop} {GO_ON}") from None
        if stop:
            raise stop


def tasks_in(batches: Iterable[Batch]) -> Iterator[Task]:
    for batch in batches:
        for problem, trials in batch.trials.items():
            yield from (Task(batch, problem, trial) for trial in trials)


def _with_caches_filled_early(tasks: Iterable[Task], lead: int) -> Iterator[Task]:
    """Move the first task of each set of worked examples `lead` places forward.

    The service then has those examples in its cache by the time that the other tasks with them are sent.
    """
    waiting: deque[Task] = deque()
    last_examples = None
    for task in tasks:
        if task.batch.examples == last_examples:
            waiting.append(task)
        else:
            last_examples = task.batch.examples
            yield task
        if len(waiting) > lead:
            yield waiting.popleft()
    yield from waiting


class Tally:
    """What the answers so far say about how many trials may be in flight, and whether to go on."""

    def __init__(self, concurrency: int, has_answer: bool) -> None:
        self._concurrency, self.has_answer = concurrency, has_answer
        self._failures = 0

    def has_room(self, in_flight: int) -> bool:
        # Until one is answered, trials go alone: the first fills the service's cache.
        return in_flight < (self._concurrency if self.has_answer else 1)

    def count(self, task: Task, result: Result) -> AstrayError | None:
        """Note a result, and return the error that ends the run if too many have failed in a row."""
        if (error := result.replies[0].error) is None:
            self.has_answer, self._failures = True, 0
        # Trials that always fail come first on resume, and must not keep the rest from being asked.
        elif task.trial.key not in task.batch.asked_before:
            self._failures += 1
            if self._failures >= MOST_FAILURES_IN_A_ROW:
                return AstrayError(f"{self._failures} trials in a row failed. The last: {error.rstrip('.')}.")
        return None


class _Threads:
    """The threads that wait for the service. They are daemons, so a request that hangs cannot keep astray alive."""

    def __init__(self, model: Remote) -> None:
        self._model = model
        self._todo: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[tuple[Task, Result | Exception]] = queue.SimpleQueue()
        self._slowest = 0.0
        self.in_flight = 0
        for _ in range(model.limits.concurrency):
            threading.Thread(target=self._work, daemon=True).start()

    def send(self, task: Task) -> None:
        self._todo.put(task)
        self.in_flight += 1

    def next_answer(self) -> tuple[Task, Result | Exception]:
        """Wait for it, unless another thread stops the run."""
        while True:
            self._model.pacer.raise_if_stopped()
            with suppress(queue.Empty):
                return self._receive(_POLL_SECONDS)

    def _receive(self, timeout: float) -> tuple[Task, Result | Exception]:
        answer = self._answers.get(timeout=timeout)
        self.in_flight -= 1
        return answer

    def stop(self) -> None:
        if self.in_flight:
            self._model.pacer.stop()
        for _ in range(self._model.limits.concurrency):
            self._todo.put(None)

    def late_results(self, *, quietly: bool) -> Iterator[Result]:
        """Wait for the replies on their way, twice as long as the slowest so far took, since they are paid for."""
        seconds = max(_GRACE_SECONDS, 2 * self._slowest)
        if self.in_flight and not quietly:
            log.info("Waiting up to %.0f s for %d replies. Ctrl-C gives them up.", seconds, self.in_flight)
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while self.in_flight:
                _, late = self._receive(max(0, deadline - time.monotonic()))
                if isinstance(late, Result):
                    yield late

    def _work(self) -> None:
        while task := self._todo.get():
            started = time.monotonic()
            try:
                answer: Result | Exception = _result_of(task, self._model)
            except Exception as error:
                answer = error
            self._slowest = max(self._slowest, time.monotonic() - started)
            self._answers.put((task, answer))


def _result_of(task: Task, model: Remote) -> Result:
    exchange = Exchange(model)
    try:
        [reply] = ask(exchange, [task.trial], task.batch.protocol)
    except FatalError:
        raise
    except ServiceError as error:
        reply = task.trial.blank().model_copy(update={"error": model.scrubber.message(str(error))[:500]})
    reply.reasoning = "\n\n".join(exchange.reasoning) or None
    reply.summarised = exchange.summarised
    reply.thinking_tokens = exchange.thinking_tokens
    reply.served = exchange.served or None
    reply.provider, reply.refusal = exchange.provider or None, exchange.refusal or None
    reply.sent = dict(exchange.sent) if exchange.sent else None
    bill = exchange.bill
    return Result(
        arm=task.batch.arm,
        index=task.problem,
        replies=[reply],
        spent=spent_on(bill),
        bill=bill.name,
        seconds=round(exchange.seconds, 4) or None,
    )


def spent_on(bill: Bill) -> Spent:
    """Sum up a bill. A request that is still in flight counts at its worst case."""
    usages = bill.usages
    return Spent(
        requests=len(usages) + bool(bill.reserved),
        input_tokens=sum(usage.input for usage in usages),
        cached_tokens=sum(usage.cache_read for usage in usages),
        output_tokens=sum(usage.output for usage in usages),
        reasoning_tokens=sum(usage.reasoning for usage in usages),
        dollars=bill.dollars + bill.reserved,
        unconfirmed_dollars=bill.unconfirmed_dollars + bill.reserved,
    )
