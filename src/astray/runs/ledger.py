"""The one budget of a run or study: its cap, and what it has spent over all its resumes, which no kill can lose.

The cost of a trial is saved with its reply, in `results.jsonl`. Until then it stands in `.costs.jsonl`, where each
request is entered at its worst case before it is sent. Both name the bill, so each cost counts once.
"""

import os
import re
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from astray.backends.base import Result, Spent
from astray.backends.remote import spent_on
from astray.errors import UsageError
from astray.files import cannot_write, replacing
from astray.models.remote.budget import TAKEN_AS_FREE, Account, Bill, Budget, Price, in_dollars, is_paid
from astray.models.remote.client import Usage
from astray.options.run import DEFAULT_MAX_COST, RunOptions, command_line
from astray.runs.manifest import MANIFEST, load_manifest
from astray.runs.results import read_results
from astray.runs.run import Run
from astray.runs.studies import runs_in

COSTS = ".costs.jsonl"
_LOCK = ".costs.lock"
_FLAG = "--max-cost"
_LOGIN = re.compile(r"(?<=://)[^/]*(?=@)")


class PricedRun(NamedTuple):
    folder: Path
    label: str
    price: Price


class _Entry(BaseModel):
    """A bill as it stands. The last entry of a bill replaces the earlier ones."""

    bill: str
    run: str
    """The run's folder, relative to the ledger's."""
    spent: Spent

    @property
    def line(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"


class Ledger:
    """The budget of a run or study, and the bills that its results do not hold yet."""

    def __init__(self, folder: Path, budget: Budget) -> None:
        self.budget = budget
        self._folder = folder
        self._unsaved: dict[str, _Entry] = {}
        self._saved: set[str] = set()
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()

    def account(self, run: Path, price: Price) -> Account:
        return Account(price, self.budget, partial(self._record, self._name_of(run)))

    def in_words(self) -> str:
        """Say what has been spent, for the progress line. It is empty if all models are free."""
        return f"{in_dollars(self.budget.spent)} of {in_dollars(self.budget.cap)} spent" if self._file else ""

    @contextmanager
    def saving_other_costs(self, run: Run) -> Iterator[None]:
        """However the block ends, give the run a line for each bill that came with no reply.

        Those are the bills of probes, and of trials that were given up or killed.
        """
        try:
            yield
        finally:
            with self._lock:
                own = [entry for entry in self._unsaved.values() if entry.run == self._name_of(run.folder)]
            for entry in own:
                if run.is_saved and entry.spent.requests:
                    run.append(Result(arm=0, index=0, replies=[], spent=entry.spent, bill=entry.bill))
                    self.mark_saved(entry.bill)

    def mark_saved(self, bill: str) -> None:
        with self._lock:
            self._saved.add(bill)
            self._unsaved.pop(bill, None)

    @contextmanager
    def on_disk(self, prices: Mapping[Path, Price]) -> Iterator[None]:
        """Count all earlier spending against the budget, and write each bill down until the block ends."""
        for run in runs_in(self._folder):
            self._count_results(run, prices.get(run))
        path = self._folder / COSTS
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # A torn line is a request that was not sent yet, or the end of one whose worst case then stands.
            with suppress(ValidationError):
                if (entry := _Entry.model_validate_json(line)).bill not in self._saved:
                    self._unsaved[entry.bill] = entry
        self.budget.spent += sum(entry.spent.dollars or 0 for entry in self._unsaved.values())
        self._rewrite()
        try:
            self._file = file = path.open("ab")
        except OSError as error:
            raise cannot_write(path, error) from None
        try:
            yield
        finally:
            with self._lock:
                self._file = None
                with suppress(OSError):  # The entry that could not be written is in the new file.
                    file.close()
                self._rewrite()

    def _count_results(self, run: Path, price: Price | None) -> None:
        """Tokens that were saved while their price was unknown count at the present `price`."""
        if not (run / MANIFEST).exists():
            return
        for result in read_results(run, load_manifest(run)):
            if (spent := result.spent) and result.bill not in self._saved:
                if spent.dollars is not None:
                    self.budget.spent += spent.dollars
                elif price:
                    self.budget.spent += price(
                        Usage(spent.input_tokens, spent.output_tokens, spent.cached_tokens)
                    )
            if result.bill:
                self._saved.add(result.bill)

    def _rewrite(self) -> None:
        """Leave only the unsaved bills that cost something in the file, and no file if there is none."""
        if lines := [entry.line for entry in self._unsaved.values() if entry.spent.dollars]:
            with replacing(self._folder / COSTS) as file:
                file.writelines(lines)
        else:
            (self._folder / COSTS).unlink(missing_ok=True)

    def _record(self, run: str, bill: Bill) -> None:
        entry = _Entry(bill=bill.name, run=run, spent=spent_on(bill))
        with self._lock:
            if bill.name in self._saved:
                return
            self._unsaved[bill.name] = entry
            if self._file is None:
                return
            try:
                self._file.write(entry.line)
                self._file.flush()
                if bill.reserved:
                    os.fsync(self._file.fileno())
            except OSError as error:
                raise cannot_write(self._folder / COSTS, error) from None

    def _name_of(self, run: Path) -> str:
        return str(run.relative_to(self._folder))


@contextmanager
def open_ledger(folder: Path, options: RunOptions, runs: Sequence[PricedRun]) -> Iterator[Ledger]:
    """Open the budget for the remote models that are to be asked. If all are free, the disk is left alone."""
    has_paid_models = any(is_paid(run.price) for run in runs)
    if options.max_cost:
        _require_prices(runs, begun=runs_in(folder) if has_paid_models else [])
    ledger = Ledger(folder, Budget(cap_of(options), how_to_go_on=partial(how_to_go_on, command_line.get())))
    with ExitStack() as stack:
        if has_paid_models:
            stack.enter_context(_spending_alone(folder))
            stack.enter_context(ledger.on_disk({run.folder: run.price for run in runs}))
        yield ledger


def _require_prices(runs: Sequence[PricedRun], begun: Sequence[Path]) -> None:
    """Refuse an explicit cap on a model that is only taken to be free, since the user expects it to cost something.

    A study that has begun with such a model beside paid ones may still raise its cap for those.
    """
    for run in runs:
        if run.price is TAKEN_AS_FREE and run.folder not in begun:
            raise UsageError(
                f"The price of {run.label} is unknown, so --max-cost cannot be kept. "
                "Give --price IN,OUT, which is 0,0 for a free server."
            )


def cap_of(options: RunOptions) -> float:
    """Return the cap for this process. A shard cannot see what the others spend, so it has a share of the default."""
    if options.max_cost:
        return options.max_cost
    return DEFAULT_MAX_COST / options.shard[1] if options.shard else DEFAULT_MAX_COST


def how_to_go_on(arguments: Sequence[str] | None, cap: float) -> str:
    """Give the user's own command with this cap. A password in a URL is not repeated."""
    if arguments is None:
        return f"To go on, make the same call with max_cost={cap:.15g}."
    kept = [
        _LOGIN.sub("USER:PASSWORD", word)
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before != _FLAG and word.partition("=")[0] != _FLAG
    ]
    return f"To go on, run:\n{shlex.join(['astray', *kept, _FLAG, f'{cap:.15g}'])}"


@contextmanager
def _spending_alone(folder: Path) -> Iterator[None]:
    """Two processes could each spend what is left. A folder that gains nothing but the lock is removed again."""
    existed, lock = folder.exists(), FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UsageError(
            f"Another astray process is spending the budget of {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from None
    try:
        yield
    finally:
        if not existed and [path.name for path in folder.iterdir()] == [_LOCK]:
            (folder / _LOCK).unlink()
            folder.rmdir()
        lock.release()
