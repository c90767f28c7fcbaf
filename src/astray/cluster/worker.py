"""What runs on a Dask worker. It opens the model at its first task, and keeps it until the run ends.

A worker holds one model. Two runs on the same workers stay right, but are slow, because each switch loads a model
anew. Dask gives a worker one thread for torch, unless `OMP_NUM_THREADS` is set for it.
"""

import gc
import logging
import pickle
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

from astray.backends.base import GO_ON, Backend, Batch, Result
from astray.backends.registry import open_backend
from astray.errors import AstrayError, UsageError
from astray.models.base import Request
from astray.options.run import RunOptions
from astray.task.plugins import adopt

Notice = tuple[int, str]
"""A message that the model logged, after its level."""


class Assignment(NamedTuple):
    """All that a worker needs to open the run's model. It comes with every task, so any worker can take any."""

    token: str
    """This is new for each run, and tells a worker whether the model that it holds is the one."""
    version: str
    spec: str
    options: Mapping[str, object]
    plugins: bytes
    """The user's cues and domains, pickled."""
    identity: Mapping[str, str] | None = None
    """What the model must turn out to be, once a first worker has said so."""
    longest: Sequence[Request] = ()
    """The longest request of each kind, on which every worker checks its model before it answers."""


_opened: dict[str, Backend] = {}
"""The one model that this worker holds, under its run's token."""
_checked: set[str] = set()
"""The tokens of the models that have checked themselves."""
# A worker may have several threads, and a model serves one call at a time.
_lock = threading.Lock()


def dask_setup(worker: Any) -> None:
    """Close the HTTP port of a worker that `--workers` starts, which asks for no certificate. Dask calls this."""
    worker.http_server.stop()


def identify(backend: Backend) -> dict[str, str]:
    return dict(backend.identity)


def prepare(backend: Backend, requests: Sequence[Request]) -> dict[str, str]:
    return dict(backend.prepare(requests))


def answer(backend: Backend, batch: Batch, first_request: Request) -> list[Result]:
    if next(batch.requests()) != first_request:
        raise UsageError(
            "It makes other prompts than this run. Install the same code and plugins everywhere."
        )
    results: list[Result] = []
    backend.answer([batch], results.append)
    return results


def carry_out(pickled: bytes) -> tuple[Any, list[Notice]]:
    """Apply one of the functions above to the run's model. Returns its value, and the notices that it logged."""
    from distributed import get_worker

    try:
        assignment, function, arguments = pickle.loads(pickled)
        with _lock, _collecting_notices() as records:
            value = function(_backend_for(assignment), *arguments)
            return value, [(record.levelno, record.getMessage()) for record in records]
    except AstrayError as error:
        raise type(error)(f"Worker {get_worker().address}: {error}") from None
    except Exception as error:
        raise AstrayError(
            f"Worker {get_worker().address} failed with {type(error).__name__}: {str(error).strip().rstrip('.')}. "
            f"Check its log, and that it has the same packages as this machine. {GO_ON}"
        ) from error


def release(token: str) -> None:
    _checked.discard(token)
    if _opened.pop(token, None):
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()


def _backend_for(assignment: Assignment) -> Backend:
    if assignment.token not in _opened:
        if (own := version("astray")) != assignment.version:
            raise UsageError(
                f"It has astray {own}, and this run {assignment.version}. Install the same version everywhere."
            )
        for token in list(_opened):
            release(token)
        adopt(pickle.loads(assignment.plugins))
        _opened[assignment.token] = open_backend(assignment.spec, RunOptions.parse(assignment.options))
    backend = _opened[assignment.token]
    if assignment.identity is not None:
        _require_identity(backend.identity, assignment.identity)
    if assignment.longest and assignment.token not in _checked:
        backend.prepare(assignment.longest)
        _checked.add(assignment.token)
    return backend


def _require_identity(own: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for name in {**wanted, **own}:
        if own.get(name) != wanted.get(name):
            raise UsageError(
                f"Its model is not the run's: {name} is {own.get(name)!r} there and {wanted.get(name)!r} here. "
                "Give every worker the same model files, and name a --dtype if their hardware differs."
            )


@contextmanager
def _collecting_notices() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger("astray"), BufferingHandler(sys.maxsize)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
