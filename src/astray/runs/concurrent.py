"""Asking a remote model many trials at once. Each is saved as soon as it is answered."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from astray.errors import AstrayError
from astray.experiments.protocols import Question, questions_of
from astray.models.remote.backend import Exchange, Remote
from astray.models.remote.client import FatalError, ServiceError
from astray.runs.manifest import Settings
from astray.runs.results import Done, Result
from astray.runs.spending import Spent

MOST_FAILURES_IN_A_ROW = 20
_GRACE_SECONDS = 5
GO_ON = "Finished results are kept: run the same command again to go on."


class Task(NamedTuple):
    arm: int
    problem: int
    question: Question


def tasks_of(
    settings: Settings, groups: Sequence[Sequence[tuple[int, int]]], done: Done, ahead: int
) -> Iterator[Task]:
    """Group by group of shared examples. A group's first goes early, to fill the cache before the rest come."""

    def tasks(units: Iterable[tuple[int, int]]) -> Iterator[Task]:
        for arm, index in units:
            for question in questions_of(settings.arms[arm], index, settings.protocol):
                if question.reply.key not in done.get((arm, index), ()):
                    yield Task(arm, index, question)

    sent_early: list[Task] = []
    for group, following in itertools.pairwise([*groups, []]):
        split = max(1, len(group) - ahead)
        yield from itertools.islice(tasks(group[:split]), len(sent_early), None)
        sent_early = list(itertools.islice(tasks(following), 1 if ahead else 0))
        yield from sent_early
        yield from tasks(group[split:])


def ask_concurrently(
    remote: Remote, tasks: Iterator[Task], key: str, spent: float, save: Callable[[Result], None]
) -> None:
    """Raises on a bad key, spent quota, the cost cap or a service that only fails, after saving what is in flight."""
    limits, probes = remote.limits, Spent.on(remote.probes.usages, remote.price)
    todo: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
    answers: queue.SimpleQueue[Result | BaseException] = queue.SimpleQueue()
    # Daemon threads, so that a request that hangs cannot keep a stopped run alive.
    for _ in range(limits.concurrency):
        threading.Thread(target=_work, args=(remote, key, todo, answers), daemon=True).start()

    flying = finished = failures = 0
    stop: BaseException | None = None
    dearest, task = 0.0, next(tasks, None)
    spent += probes.dollars or 0

    def keep(result: Result) -> None:
        nonlocal probes
        save(result.model_copy(update={"spent": probes + (result.spent or Spent())}))
        probes = Spent()

    try:
        while stop is None and (task or flying):
            # The first goes alone: it fills the cache, and shows what a trial costs.
            room = flying < (limits.concurrency if finished else 1)
            affordable = limits.max_cost is None or spent + (flying + 1) * dearest < limits.max_cost
            if task and room and affordable:
                todo.put(task)
                flying, task = flying + 1, next(tasks, None)
                continue
            if not flying:
                stop = AstrayError(f"Stopped at ${spent:,.4f}, to stay within --max-cost. Raise it.")
                break
            answer = answers.get()
            flying, finished = flying - 1, finished + 1
            if isinstance(answer, BaseException):
                stop = remote.stopped_by(answer) if isinstance(answer, FatalError) else answer
                continue
            keep(answer)
            cost, error = (answer.spent and answer.spent.dollars) or 0, answer.replies[0].error
            spent, dearest, failures = spent + cost, max(dearest, cost), failures + 1 if error else 0
            if error and failures >= MOST_FAILURES_IN_A_ROW:
                stop = AstrayError(f"{failures} trials in a row failed. The last: {error.rstrip('.')}.")
    except KeyboardInterrupt as interrupt:
        stop = interrupt
    finally:
        remote.pacer.stop()
        for _ in range(limits.concurrency):
            todo.put(None)
    # Replies that are on their way are paid for.
    with suppress(queue.Empty):
        deadline = time.monotonic() + _GRACE_SECONDS
        for _ in range(flying):
            if isinstance(late := answers.get(timeout=max(0, deadline - time.monotonic())), Result):
                keep(late)
    if isinstance(stop, AstrayError):
        raise AstrayError(f"{stop} {GO_ON}") from None
    if stop:
        raise stop


def _work(
    remote: Remote,
    key: str,
    todo: "queue.SimpleQueue[Task | None]",
    answers: "queue.SimpleQueue[Result | BaseException]",
) -> None:
    for task in iter(todo.get, None):
        assert task is not None
        try:
            answers.put(_answer(remote, key, task))
        except Exception as error:
            answers.put(error)


def _answer(remote: Remote, key: str, task: Task) -> Result:
    exchange = Exchange(remote)
    try:
        reply = task.question.ask(exchange)
    except FatalError:
        raise
    except ServiceError as error:
        reply = task.question.reply.model_copy(update={"error": remote.scrubber.message(str(error))[:500]})
    reply.reasoning, reply.served = "\n\n".join(exchange.reasoning) or None, exchange.served or None
    reply.sent = dict(exchange.sent) if exchange.sent else None
    return Result(
        run=key,
        arm=task.arm,
        index=task.problem,
        replies=[reply],
        spent=Spent.on(exchange.usages, remote.price),
    )
