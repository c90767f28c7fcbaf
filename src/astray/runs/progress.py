"""The progress bars. In a terminal they are live, and a log file gets a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, Task, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column
from rich.text import Text

from astray.errors import printable

_LOG_SECONDS = 15
Advance = Callable[[int], None]
"""This is called with each number of newly finished units."""


class Bar(Protocol):
    def __call__(
        self, total: int, done: int, *, later: int = 0, words: Callable[[], str] = str
    ) -> AbstractContextManager[Advance]:
        """About `later` more units are expected after the `total`. `words` says what is going on just now."""


class _Words(ProgressColumn):
    """This asks for the words at each refresh, since during an outage no unit finishes."""

    def render(self, task: Task) -> Text:
        return Text(printable(task.fields["words"]()))


class Bars:
    """These are bars that stand under one another, each with its name. Any thread may advance one."""

    def __init__(self, *, shown: bool, transient: bool = False) -> None:
        self._console = Console(stderr=True)
        is_live = shown and self._console.is_terminal
        self._logs = shown and not is_live
        self._tasks: dict[str, TaskID] = {}
        self.display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.completed}{task.fields[of]}{task.total}", style="progress.download"),
            TimeRemainingColumn(),
            TextColumn("left"),
            _Words(Column(no_wrap=True)),
            console=self._console,
            speed_estimate_period=3600,
            disable=not is_live,
            transient=transient,
        )

    @contextmanager
    def bar(
        self, name: str, total: int, done: int, *, later: int = 0, words: Callable[[], str] = str
    ) -> Iterator[Advance]:
        """This is a `Bar`. A name that comes again keeps its place."""
        name, of = printable(name), " of about " if later else "/"
        expected = max(total, round(total + later, -1)) if later else total
        if name not in self._tasks:
            self._tasks[name] = self.display.add_task(
                name, total=expected, completed=done, of=of, words=words
            )
        task = self._tasks[name]
        self.display.update(task, total=expected, completed=done, of=of, words=words)
        started = printed = time.monotonic()
        finished = done

        def advance(count: int) -> None:
            nonlocal finished, printed
            finished += count
            self.display.advance(task, count)
            if count and self._logs and (time.monotonic() - printed > _LOG_SECONDS or finished == total):
                printed = time.monotonic()
                left = (printed - started) / (finished - done) * (expected - finished)
                counts = f"{name} {finished}{of}{expected}, {timedelta(seconds=round(left))} left"
                line = printable(". ".join(filter(None, (counts, words()))))
                self._console.print(line, highlight=False, markup=False, emoji=False, soft_wrap=True)

        try:
            yield advance
        finally:  # The function would hold on to its caller's model.
            self.display.update(task, words=partial(str, words()))


@contextmanager
def progress_bar(
    total: int,
    done: int,
    *,
    shown: bool,
    unit: str = "Trials",
    transient: bool = False,
    later: int = 0,
    words: Callable[[], str] = str,
) -> Iterator[Advance]:
    """Show a `Bar` by itself, for as long as the block lasts."""
    bars = Bars(shown=shown, transient=transient)
    with bars.display, bars.bar(unit, total, done, later=later, words=words) as advance:
        yield advance
