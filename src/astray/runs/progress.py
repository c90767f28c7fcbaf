"""The progress bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 15


@contextmanager
def progress_bar(
    total: int,
    done: int,
    *,
    shown: bool,
    unit: str = "Trials",
    status: str = "",
    later: int = 0,
    spending: Callable[[], str] = lambda: "",
) -> Iterator[Callable[[int], None]]:
    """A function to call with each number of newly finished units. A log file gets a line now and then.

    About `later` more units are expected after the `total`.
    `spending` gives the words on what has been spent so far, if anything can be.
    """

    def description() -> str:
        return ". ".join(filter(None, (spending(), status)))

    console, of = Console(stderr=True), " of about " if later else "/"
    expected = max(total, round(total + later, -1)) if later else total
    columns = (
        TextColumn(unit),
        BarColumn(),
        MofNCompleteColumn(separator=of),
        TimeRemainingColumn(),
        TextColumn("left"),
        TextColumn("{task.description}", markup=False),
    )
    live = shown and console.is_terminal
    with Progress(
        *columns, console=console, speed_estimate_period=3600, disable=not live, transient=bool(status)
    ) as bar:
        task = bar.add_task(description(), total=expected, completed=done)
        started = printed = time.monotonic()
        finished = done

        def advance(count: int) -> None:
            nonlocal finished, printed
            finished += count
            bar.update(task, advance=count, description=description())
            if (
                count
                and shown
                and not live
                and (time.monotonic() - printed > _LOG_SECONDS or finished == total)
            ):
                printed = time.monotonic()
                left = (printed - started) / (finished - done) * (expected - finished)
                counts = f"{unit} {finished}{of}{expected}, {timedelta(seconds=round(left))} left"
                console.print(
                    ". ".join(filter(None, (counts, description()))),
                    highlight=False,
                    markup=False,
                    soft_wrap=True,
                )

        yield advance
