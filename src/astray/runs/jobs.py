"""The work on one run of a command: its folder while it is open, its loop, and how it ended."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from astray.backends.base import Backend
from astray.backends.registry import queue_of
from astray.errors import AstrayError, BudgetSpentError
from astray.files import RUNS
from astray.models.remote.budget import Account, ShareSpentError, is_paid
from astray.options.run import RunOptions
from astray.runs.folder import open_run, reuse_smaller_runs
from astray.runs.loop import Loop
from astray.runs.manifest import Manifest
from astray.runs.progress import Bar
from astray.runs.run import Run, SavedRun

if TYPE_CHECKING:
    from astray.runs.ledger import Ledger

log = logging.getLogger(__name__)


class Job:
    """An error that a user is meant to see ends this job alone, and is kept as its `failure`."""

    def __init__(self, variant: RunOptions, backend: Backend, *, has_company: bool) -> None:
        self.variant, self._has_company = variant, has_company
        self.name = variant.label + (f" at {variant.effort}" if variant.entry.has_several_efforts else "")
        self.queue = queue_of(variant.model[0], variant)
        self.price = backend.price
        self.account: Account | None = None
        self.failure: AstrayError | None = None
        self.saved: SavedRun | None = None
        """This is the run as the job left it, if it was opened."""
        self._backend: Backend | None = backend
        self._stack = ExitStack()
        self._run: Run | None = None
        self._loop: Loop | None = None

    @property
    def backend(self) -> Backend:
        assert self._backend is not None
        return self._backend

    @property
    def is_over(self) -> bool:
        return self._backend is None

    @property
    def is_paid(self) -> bool:
        return self.price is not None and is_paid(self.price)

    def open(self, folder: Path, wanted: Manifest, ledger: "Ledger | None", bar: Bar) -> None:
        if self.price is None:
            if self.variant.pilot:  # A pilot measures only what costs money.
                self.saved = SavedRun(folder, wanted, [])
                self.close()
                return
            ledger = None
        self._stack.enter_context(closing(self.backend))
        self._run = run = self._stack.enter_context(open_run(folder, wanted))
        if ledger:
            self._stack.enter_context(ledger.saving_other_costs(run))
        if not self.variant.out:
            dollars_before = run.dollars
            reuse_smaller_runs(run, wanted.settings, RUNS)
            if ledger:  # A reply that is copied brings its cost along, which counts against the cap.
                ledger.budget.spent += run.dollars - dollars_before
        if answered := run.count_answered():
            log.info("Resuming %s: %d trials are done.", folder, answered)
        self._loop = Loop(run, self.backend, wanted.settings, bar, ledger, self.variant.pilot)

    def ask(self, *, horizon_only: bool = False) -> bool:
        """Go on with the run. Returns whether it has paused because its share of the budget is spent."""
        try:
            with self.keeping_a_failure():
                if self._loop and self._loop.fill(horizon_only=horizon_only):
                    self.close()
        except ShareSpentError:
            return True
        return False

    @contextmanager
    def keeping_a_failure(self) -> Iterator[None]:
        try:
            yield
        except AstrayError as error:
            if self._has_company and not isinstance(error, BudgetSpentError):
                log.warning("%s has stopped, and the others go on. %s", self.name, error)
            self.failure = error.with_traceback(None)  # Its frames would hold on to the model.
            self.close()

    def interrupt(self) -> None:
        if backend := self._backend:
            backend.interrupt()

    def close(self) -> None:
        """Release the folder, and let go of the model, so that its memory is free before the next one loads."""
        self._stack.close()
        if self._run:
            self.saved = self._run.as_saved()
        self._backend = self._run = self._loop = None
