"""What runs on a Dask worker. It holds one model at a time, from `load` until `release`."""

import gc
import logging
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

from astray.backends.registry import open_backend
from astray.config.run import RunOptions
from astray.errors import AstrayError, UsageError
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.batches import Batch, requests_in, results_of
from astray.runs.manifest import Settings
from astray.runs.problems import ProblemDigests, write_problems
from astray.runs.results import Result
from astray.task.plugins import Extensions, adopt

_SAMPLE_PROBLEMS = 5

Opener = Callable[[], Backend]


class Assignment(NamedTuple):
    """All that a worker needs to take part in one round of a run."""

    open: Opener
    settings: Settings
    batches: Sequence[Batch]
    sample: ProblemDigests


class Loaded(NamedTuple):
    details: dict[str, str]
    notices: list[tuple[int, str]]
    """What the model logged as it loaded, with each level."""


_held: dict[str, tuple[Backend, dict[str, Settings]]] = {}
"""Under its run's token, the model and the settings of each round."""
# A worker may have several threads, and a model serves one call at a time.
_lock = threading.Lock()


def dask_setup(worker: Any) -> None:
    """Dask calls this in a worker of `--workers`. Its HTTP port asks for no certificate, so it is closed."""
    worker.http_server.stop()


def sample_of(settings: Settings) -> ProblemDigests:
    """Tells whether two processes make the same problems and prompts."""
    arms = [arm.model_copy(update={"n": min(arm.n, _SAMPLE_PROBLEMS)}) for arm in settings.arms]
    return write_problems(settings.model_copy(update={"arms": arms}), lambda line: None)


def open_model(spec: str, options: Mapping[str, object], extensions: Extensions) -> Backend:
    adopt(extensions)
    backend = open_backend(spec, RunOptions.parse(options))
    assert not isinstance(backend, Remote)
    return backend


def identify(wanted: str, opener: bytes) -> dict[str, str]:
    _require_version(wanted)
    with _lock:
        # Opening brings in this run's plugins, under which another run must not go on.
        release(*_held)
        return dict(pickle.loads(opener)().identity)


def load(wanted: str, token: str, round_id: str, pickled: bytes) -> Loaded:
    _require_version(wanted)
    with _lock, _notices() as notices:
        release(*_held.keys() - {token})
        assignment: Assignment = pickle.loads(pickled)
        backend, rounds = _held.get(token) or (assignment.open(), {})
        _require_same(assignment, backend)
        backend.prepare(requests_in(assignment.settings, assignment.batches))
        _held[token] = backend, rounds | {round_id: assignment.settings}
        return Loaded(dict(backend.details), [(one.levelno, one.getMessage()) for one in notices])


def answer(token: str, round_id: str, key: str, batch: Batch) -> list[Result] | None:
    """None if this process has not loaded the model, as after a restart at the same address."""
    with _lock:
        if held := _held.get(token):
            return results_of(held[0], held[1][round_id], key, batch)
        if _held:
            raise AstrayError("Another astray run has taken it over. Give each run workers of its own.")
        return None


def release(*tokens: str) -> None:
    if [token for token in tokens if _held.pop(token, None)]:
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()


def _require_version(wanted: str) -> None:
    if (own := version("astray")) != wanted:
        raise UsageError(f"It has astray {own}, and this run {wanted}. Install the same version everywhere.")


def _require_same(assignment: Assignment, backend: Backend) -> None:
    own = assignment.settings.model_copy(update={"identity": dict(backend.identity)})
    if own != assignment.settings:
        raise UsageError(
            f"Its model is not the run's: {own.contrast(assignment.settings)}. "
            "Give every worker the same model files, and name a --dtype if their hardware differs."
        )
    if sample_of(assignment.settings) != assignment.sample:
        raise UsageError(
            "It makes other problems or prompts than this run. Install the same code everywhere."
        )


@contextmanager
def _notices() -> Iterator[list[logging.LogRecord]]:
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
