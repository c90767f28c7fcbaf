"""The backend of a model on Dask workers. They only answer, and this process alone writes the run folder.

Dask chooses the worker for each batch, and hands the batches of a worker that dies to the others.

Only this machine needs the `--data` files and the plugins, but a module that a plugin imports must be installed on
the workers. No API key is sent to them.
"""

import logging
import pickle
import queue
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.backends.base import GO_ON, Backend, Batch, Save
from astray.backends.registry import split_spec
from astray.cluster import worker
from astray.cluster.connection import Cluster
from astray.errors import AstrayError, UsageError
from astray.experiments.base import Arm
from astray.models.base import Request
from astray.models.hf import thinking_refusal
from astray.options.run import LocalOptions, RunOptions
from astray.task.plugins import extensions_of

if TYPE_CHECKING:
    from distributed import Future

_BATCHES_A_WORKER = 2
"""A second batch waits at each worker, so that the worker never idles."""
_LOOK_SECONDS = 0.5
_DISMISS_SECONDS = 5

log = logging.getLogger(__name__)


class ClusterBackend(Backend):
    """A model that only the workers open. This machine may have no GPU, so even its identity comes from one."""

    def __init__(self, cluster: Cluster, variant: RunOptions, arms: Sequence[Arm]) -> None:
        self._cluster = cluster
        self._assignment = _assignment_of(variant, arms)
        self._said: set[worker.Notice] = set()
        self._is_loaded = False
        self._identity: dict[str, str] = self._value_of(self._submit(worker.identify))
        self._assignment = self._assignment._replace(identity=self._identity)

    @property
    def identity(self) -> Mapping[str, str]:
        return self._identity

    def try_protocol(self, protocol: str) -> str | None:
        return thinking_refusal(self._identity.get("reasoning_effort"), protocol)

    def prepare(self, requests: Iterable[Request]) -> Mapping[str, str]:
        """One worker loads the model and checks the longest requests. The others do so at their first batch."""
        if not self._is_loaded:
            log.info("Waiting for the workers to load %s…", self._assignment.spec)
            self._is_loaded = True
        longest: dict[type, Request] = {}
        for request in requests:
            if request.prompt.size >= longest.get(type(request), request).prompt.size:
                longest[type(request)] = request
        details: dict[str, str] = self._value_of(self._submit(worker.prepare, list(longest.values())))
        self._assignment = self._assignment._replace(longest=list(longest.values()))
        return details

    def answer(self, batches: Iterable[Batch], save: Save) -> None:
        unsent = iter(batches)
        in_flight: set[Future[Any]] = set()
        ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        try:
            while True:
                room = _BATCHES_A_WORKER * len(self._cluster.workers()) - len(in_flight)
                for batch in islice(unsent, max(room, 0)):
                    in_flight.add(future := self._submit(worker.answer, batch, next(batch.requests())))
                    future.add_done_callback(ended.put)
                if not in_flight:
                    return
                with suppress(queue.Empty):
                    future = ended.get(timeout=_LOOK_SECONDS)
                    for result in self._value_of(future):
                        save(result)
                    in_flight.remove(future)
        finally:
            with suppress(Exception):  # The scheduler may be gone already.
                self._cluster.client.cancel(list(in_flight))

    def close(self) -> None:
        """Free the workers' memory. They may be gone already, and then there is nothing to free."""
        with suppress(Exception):
            self._cluster.client.run(
                worker.release, self._assignment.token, on_error="ignore", callback_timeout=_DISMISS_SECONDS
            )

    def _submit(self, function: Callable[..., object], *arguments: object) -> "Future[Any]":
        # Dask would walk through the tuples of a batch, and take some of them for tasks.
        pickled = pickle.dumps((self._assignment, function, arguments))
        with self._cluster.reaching():
            future: Future[Any] = self._cluster.client.submit(worker.carry_out, pickled, pure=False)
        return future

    def _value_of(self, future: "Future[Any]") -> Any:
        """Wait for a task, and pass on its notices. Dask would wait for ever if no worker were left."""
        from distributed import KilledWorker

        seconds = _LOOK_SECONDS
        while True:
            try:
                with self._cluster.reaching():
                    value, notices = future.result(seconds)
                break
            except KilledWorker:
                raise AstrayError(
                    f"Workers keep dying. See their logs, and give them more memory. {GO_ON}"
                ) from None
            except TimeoutError:
                self._cluster.workers()
                seconds = min(2 * seconds, 30)
        for level, message in notices:
            if (level, message) not in self._said:
                self._said.add((level, message))
                log.log(level, "%s", message)
        return value


def _assignment_of(variant: RunOptions, arms: Sequence[Arm]) -> worker.Assignment:
    """Only the model's name, its local options and the user's cues and domains go to the workers."""
    import cloudpickle

    kind, name = split_spec(variant.model[0])
    if kind == "hf" and Path(name).expanduser().exists():
        name = str(Path(name).expanduser().absolute())
    options = variant.given(LocalOptions) | {
        "reasoning_effort": variant.effort,
        "max_tokens": variant.max_tokens,
    }
    try:
        plugins = cloudpickle.dumps(
            extensions_of([condition for arm in arms for condition in arm.conditions])
        )
    except Exception as error:
        raise UsageError(
            f"A heuristic of yours cannot be sent to the workers: {error}. "
            "Keep open files, locks and the like out of what it refers to."
        ) from error
    return worker.Assignment(uuid.uuid4().hex, version("astray"), f"{kind}:{name}", options, plugins)
