"""Asking a model on Dask workers. They only answer; this process alone writes the run folder.

Each call is pinned to a worker, because Dask knows neither who has loaded the model nor who has which
worked examples in its cache. So it is also for us to hand a lost worker's calls to the others.
"""

import logging
import queue
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from astray.errors import AstrayError, UsageError
from astray.models.hf import thinking_refusal
from astray.runs import worker
from astray.runs.batches import Batch, Examples
from astray.runs.cluster import Cluster
from astray.runs.manifest import Settings
from astray.runs.results import GO_ON, Result

if TYPE_CHECKING:
    from distributed import Future

_LOOK_SECONDS = 0.5
_DISMISS_SECONDS = 5
_LOSSES_A_WORKER = 3

log = logging.getLogger(__name__)


class Backlog:
    """The calls not yet sent. A worker keeps to one set of worked examples until that set runs out."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._sets: dict[Examples, deque[Batch]] = {}
        self._on: dict[str, Examples] = {}
        for batch in batches:
            self._sets.setdefault(batch.examples, deque()).append(batch)

    def __len__(self) -> int:
        return sum(map(len, self._sets.values()))

    def take(self, address: str) -> Batch:
        if address not in self._on or not self._sets[self._on[address]]:
            crowd = Counter(self._on.values())
            self._on[address] = max(self._sets, key=lambda one: len(self._sets[one]) / (1 + crowd[one]))
        return self._sets[self._on[address]].popleft()

    def give_back(self, address: str, batches: Sequence[Batch]) -> None:
        self._on.pop(address, None)
        for batch in batches:
            self._sets[batch.examples].appendleft(batch)


class _Call(NamedTuple):
    address: str
    batch: Batch | None


class _Calls:
    """The calls in flight, and the workers that come and go meanwhile."""

    def __init__(self, cluster: Cluster, lost: Callable[[str, list[Batch]], None] = lambda *_: None) -> None:
        self._cluster, self._lost = cluster, lost
        self._ended: queue.SimpleQueue[tuple[Future[Any], float]] = queue.SimpleQueue()
        self._looked, self._losses, self._most = 0.0, 0, 0
        self.flying: dict[Future[Any], _Call] = {}
        self.workers: set[str] = set()

    def send(self, call: _Call, function: Callable[..., object], *arguments: object) -> None:
        with self._cluster.reaching():
            future = self._cluster.client.submit(function, *arguments, workers=[call.address], pure=False)
            future.add_done_callback(lambda ended: self._ended.put((ended, _LOOK_SECONDS)))
        self.flying[future] = call

    def newcomers(self) -> list[str]:
        """Also gives up the calls of those that are gone."""
        if self.workers and time.monotonic() - self._looked < _LOOK_SECONDS:
            return []
        present, self._looked = self._cluster.workers(), time.monotonic()
        self._most = max(self._most, len(present))
        for address in self.workers - present:
            self._lose(address)
        new, self.workers = present - self.workers, present
        return sorted(new)

    def receive(self) -> tuple[_Call, Any] | None:
        """The next answer, or None if there is none for a moment."""
        try:
            future, seconds = self._ended.get(timeout=_LOOK_SECONDS)
        except queue.Empty:
            return None
        if (call := self.flying.get(future)) is None:
            return None
        try:
            answer = self._fetch(future, call.address, seconds)
        except TimeoutError:
            # Dask would wait for ever for a worker that died with the answer. The next look finds it gone.
            self._ended.put((future, 2 * seconds))
            return None
        if answer is None:
            self._lose(call.address)
            return None
        del self.flying[future]
        if call.batch:
            self._losses = 0
        return call, answer

    def _fetch(self, future: "Future[Any]", address: str, seconds: float) -> Any:
        """None if the call was lost."""
        from distributed import CancelledError, KilledWorker

        with self._cluster.reaching(), suppress(CancelledError):
            if future.status != "error":
                return future.result(seconds)
            if not isinstance(error := future.exception(seconds), KilledWorker):
                raise _failure(address, error) from error
        return None

    def _lose(self, address: str) -> None:
        futures = [future for future, call in self.flying.items() if call.address == address]
        self._lost(address, [batch for future in futures if (batch := self.flying.pop(future).batch)])
        self.workers.discard(address)
        with self._cluster.reaching():
            self._cluster.client.cancel(futures)
        log.warning("Lost the worker %s. Its work will be handed out again.", address)
        self._losses += bool(futures)
        if self._losses > _LOSSES_A_WORKER * self._most:
            raise AstrayError(f"Workers keep dying. See their logs, and give them more memory. {GO_ON}")


def _failure(address: str, error: BaseException) -> AstrayError:
    if isinstance(error, AstrayError):
        return type(error)(f"Worker {address}: {error}")
    return AstrayError(
        f"Worker {address} failed with {type(error).__name__}: {str(error).strip().rstrip('.')}. "
        f"Check its log, and that it and the scheduler have the same packages as this machine. {GO_ON}"
    )


class WorkerPool:
    """The workers during one round. Each loads the model when it joins the run, and keeps it between rounds."""

    def __init__(self, cluster: Cluster, token: str, assignment: worker.Assignment) -> None:
        self._cluster, self._assignment = cluster, _pickled(assignment)
        self._round = token, uuid.uuid4().hex
        self._backlog, self._calls = Backlog(assignment.batches), _Calls(cluster, self._forget)
        self._ready: set[str] = set()
        self._said: set[tuple[int, str]] = set()
        self.details: Mapping[str, str] = {}

    def wait_for_first(self) -> None:
        while not self._ready:
            self._step()

    def ask(self, key: str, save: Callable[[Result], None]) -> None:
        while self._backlog or any(call.batch for call in self._calls.flying.values()):
            self._deal(key)
            for result in self._step():
                save(result)

    def cancel(self) -> None:
        with suppress(Exception):  # The scheduler may be gone already.
            self._cluster.client.cancel(list(self._calls.flying))

    def _deal(self, key: str) -> None:
        """A second call waits at each worker, so that it never idles. The last go to whoever is free."""
        busy = Counter(call.address for call in self._calls.flying.values())
        for depth, kept in ((1, 0), (2, len(self._calls.workers))):
            for address in self._ready:
                if busy[address] < depth and len(self._backlog) > kept:
                    batch = self._backlog.take(address)
                    self._calls.send(
                        _Call(address, batch),
                        worker.answer,
                        *self._round,
                        key,
                        batch._replace(examples=(0, "")),
                    )
                    busy[address] += 1

    def _step(self) -> list[Result]:
        for address in self._calls.newcomers():
            self._calls.send(
                _Call(address, None), worker.load, version("astray"), *self._round, self._assignment
            )
        match self._calls.receive():
            case call, worker.Loaded() as loaded:
                self._welcome(call.address, loaded)
            case _, list() as results:
                return results
        return []

    def _welcome(self, address: str, loaded: worker.Loaded) -> None:
        self._ready.add(address)
        self.details = self.details or loaded.details
        for notice in loaded.notices:
            if notice not in self._said:
                self._said.add(notice)
                log.log(notice[0], "%s", notice[1])

    def _forget(self, address: str, batches: list[Batch]) -> None:
        self._ready.discard(address)
        self._backlog.give_back(address, batches)


class DaskBackend:
    """A model that only workers open. This machine may have no GPU, so even its identity comes from one."""

    def __init__(self, cluster: Cluster, opener: worker.Opener) -> None:
        self._cluster, self._opener, self._token = cluster, opener, ""

    @cached_property
    def identity(self) -> Mapping[str, str]:
        calls, opener = _Calls(self._cluster), _pickled(self._opener)
        while True:
            calls.newcomers()
            if not calls.flying:
                calls.send(_Call(min(calls.workers), None), worker.identify, version("astray"), opener)
            if received := calls.receive():
                return dict(received[1])

    def refusal(self, protocol: str) -> str | None:
        return thinking_refusal(self.identity.get("reasoning_effort"), protocol)

    @contextmanager
    def pool(self, settings: Settings, batches: Sequence[Batch]) -> Iterator[WorkerPool]:
        """Ready once one worker has loaded the model and checked that it can serve these calls."""
        if not self._token:
            log.info("Waiting for the workers to load %s…", settings.model)
            self._token = uuid.uuid4().hex
        assignment = worker.Assignment(self._opener, settings, batches, worker.sample_of(settings))
        pool = WorkerPool(self._cluster, self._token, assignment)
        try:
            pool.wait_for_first()
            yield pool
        finally:
            pool.cancel()

    def close(self) -> None:
        """Free the workers' memory. They may be gone already, and then there is nothing to free."""
        with suppress(Exception):
            self._cluster.client.run(
                worker.release, self._token, on_error="ignore", callback_timeout=_DISMISS_SECONDS
            )


def _pickled(value: object) -> bytes:
    """By us and not by Dask, whose scheduler would unpickle it and so need what a plugin imports."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise UsageError(
            f"A heuristic of yours cannot be sent to the workers: {error}. "
            "Keep open files, locks and the like out of what it refers to."
        ) from error
