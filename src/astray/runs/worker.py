"""What runs on a Dask worker. It holds one model at a time, from `load` until `release`."""

import gc
import logging
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from logging.handlers import BufferingHandler
from typing import NamedTuple

from astray.errors import AstrayError, UsageError
from astray.models.base import Backend
from astray.runs.batches import Batch, requests_in, results_of
from astray.runs.manifest import Plan, Settings
from astray.runs.problems import write_problems
from astray.runs.results import Result

_SAMPLE_PROBLEMS = 5

Opener = Callable[[], Backend]


class Order(NamedTuple):
    """All that a worker needs to take part in a run."""

    open: Opener
    settings: Settings
    batches: Sequence[Batch]
    sample: tuple[list[Plan], str]


class Loaded(NamedTuple):
    details: dict[str, str]
    notices: list[tuple[int, str]]
    """What the model logged as it loaded, with each level."""


_held: dict[str, tuple[Backend, Settings]] = {}
# A worker may have several threads, and a model serves one call at a time.
_lock = threading.Lock()


def sample_of(settings: Settings) -> tuple[list[Plan], str]:
    """Tells whether two processes make the same problems and prompts."""
    arms = [arm.model_copy(update={"n": min(arm.n, _SAMPLE_PROBLEMS)}) for arm in settings.arms]
    return write_problems(settings.model_copy(update={"arms": arms}), lambda line: None)


def identify(wanted: str, opener: bytes) -> dict[str, str]:
    _require_version(wanted)
    with _lock:
        # Opening brings in this run's plugins, under which another run must not go on.
        release(*_held)
        return dict(pickle.loads(opener)().identity)


def load(wanted: str, token: str, pickled: bytes) -> Loaded:
    _require_version(wanted)
    with _lock, _notices() as notices:
        release(*_held)
        order: Order = pickle.loads(pickled)
        backend = order.open()
        _require_same(order, backend)
        backend.prepare(requests_in(order.settings, order.batches))
        _held[token] = backend, order.settings
        return Loaded(dict(backend.details), [(one.levelno, one.getMessage()) for one in notices])


def answer(token: str, key: str, arm: int, indices: Sequence[int]) -> list[Result] | None:
    """None if this process has not loaded the model, as after a restart at the same address."""
    with _lock:
        if held := _held.get(token):
            return results_of(*held, key, arm, indices)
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


def _require_same(order: Order, backend: Backend) -> None:
    own = order.settings.model_copy(update={"identity": dict(backend.identity)})
    if own != order.settings:
        raise UsageError(
            f"Its model is not the run's: {own.contrast(order.settings)}. "
            "Give every worker the same model files, and name a --dtype if their hardware differs."
        )
    if sample_of(order.settings) != order.sample:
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
