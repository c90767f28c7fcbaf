"""What a run would ask and cost: a row for each model and effort, and their total."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from astray.backends.registry import queue_of
from astray.errors import printable
from astray.experiments.trials import known_requests, trials_of
from astray.models.remote.budget import in_dollars
from astray.options.models import is_agent
from astray.options.run import DEFAULT_MAX_COST
from astray.runs.forecast import Forecast, forecast
from astray.runs.ledger import cap_of
from astray.runs.local_needs import with_local_needs
from astray.runs.planning import RunPlan
from astray.runs.run import SavedRun

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DryRun:
    """Estimates for all models together, and in `rows` for each model and effort."""

    protocols: dict[str, str]
    """For each model. Without a pilot, a real run's probe may find another."""
    requests: int
    input_tokens: int
    output_tokens: int
    """This is the likely number, with thinking."""
    dollars: float | None
    """This is the likely cost. It is None if the price of a model is unknown."""
    prompt: str
    """The first request, in full."""
    rows: tuple[Forecast, ...] = ()
    dollars_low: float | None = None
    dollars_high: float | None = None
    """The 80% range of the rows that have a price. None if no row has."""
    unpriced: tuple[str, ...] = ()
    """The labels of the models that the range leaves out."""
    pilot: int | None = None
    """The size of the pilot, if there was one."""
    max_cost: float = DEFAULT_MAX_COST
    """The cap at which the run would stop, over all its shards."""
    minutes: float | None = None
    """This is the likely time of the whole, in which services are asked at the same time."""

    def __str__(self) -> str:
        likely = _total(row.dollars for row in self.rows)
        total = f"Estimated cost: {_with_range(_dollars, likely, self.dollars_low, self.dollars_high)}"
        if self.unpriced:
            without = "" if self.dollars_low is None else f", without {', '.join(self.unpriced)}"
            total += without
        if any(row.dollars_high is None and not is_agent(row.model) for row in self.rows):
            total += ". Give --price IN,OUT for a model whose price is unknown"
        if self.pilot:
            ending = (
                "The pilot's trials are saved. The same command without --pilot and --dry-run asks the rest."
            )
        else:
            guessed = any(
                row.dollars_high != 0 and row.output_tokens_low < row.output_tokens_high for row in self.rows
            )
            ending = "Nothing was called."
            if guessed:
                ending = f"--pilot N measures the tokens on N trials, such as 60. {ending}"
        assumptions = dict.fromkeys(words for row in self.rows for words in row.assumptions)
        lines = [
            f"The first prompt:\n\n{self.prompt}\n",
            _table(self.rows),
            "",
            f"Requests: {self.requests:,}",
        ]
        lines.append(f"{total}.")
        if self.minutes:
            lines.append(f"Estimated time: {_duration(self.minutes)}.")
        if likely:
            lines.append(self._what_the_cap_buys(likely))
        ranges = "Each figure is the likely one, and has its 80% range in brackets."
        return printable("\n".join([*lines, "", ranges, *assumptions, ending]))

    def _what_the_cap_buys(self, likely: float) -> str:
        cap, high = f"The cap of {in_dollars(self.max_cost)}", self.dollars_high or likely
        if high <= self.max_cost:
            return f"{cap} covers that."
        # The last requests are sent only if the cap also covers their worst case.
        advice = f"To allow for all of it, give --max-cost {math.ceil(1.1 * high)}."
        horizons = _total(row.dollars_for_horizon for row in self.rows)
        if likely <= self.max_cost:
            return f"{cap} is likely to cover that, but the run may stop at it. {advice}"
        if horizons is None:
            return f"{cap} is likely to buy {self.max_cost / likely:.0%} of the trials. {advice}"
        if horizons >= self.max_cost:
            return f"{cap} is unlikely to buy even every horizon, which takes about {in_dollars(horizons)}. {advice}"
        share = (self.max_cost - horizons) / (likely - horizons)
        return (
            f"{cap} is likely to buy every horizon, for about {in_dollars(horizons)}, "
            f"and {share:.0%} of the tests of the cues. {advice}"
        )


def estimate(plan: RunPlan, pilots: Sequence[SavedRun | None] = ()) -> DryRun:
    """`pilots` has the run of each variant, once a pilot has asked the remote ones."""
    if shard := plan.options.shard:
        log.info("This estimate is for all %d shards together.", shard[1])
    begun = [run if run and run.manifest.key else None for run in pilots]
    rows = tuple(
        with_local_needs(forecast(variant, plan.arms, pilot), variant, plan.arms)
        for variant, pilot in zip_longest(plan.variants, begun)
    )
    unpriced = tuple(dict.fromkeys(row.label for row in rows if row.dollars_high is None))
    queues = defaultdict[str, float](float)
    for variant, row in zip(plan.variants, rows, strict=True):
        queues[queue_of(row.model, variant)] += row.minutes or 0
    first = next(known_requests(trials_of(plan.arms[0], 0)[0], rows[0].protocol))
    return DryRun(
        protocols={row.model: row.protocol for row in rows},
        requests=sum(row.requests for row in rows),
        input_tokens=sum(row.input_tokens for row in rows),
        output_tokens=sum(row.output_tokens for row in rows),
        dollars=None if any(row.dollars is None for row in rows) else _total(row.dollars for row in rows),
        prompt=first.prompt.plain,
        rows=rows,
        dollars_low=_total(row.dollars_low for row in rows),
        dollars_high=_total(row.dollars_high for row in rows),
        unpriced=unpriced,
        pilot=plan.options.pilot,
        max_cost=cap_of(plan.options) * (shard[1] if shard else 1),
        minutes=max(queues.values()) or None,
    )


def _total(amounts: Iterable[float | None]) -> float | None:
    known = [one for one in amounts if one is not None]
    return sum(known) if known else None


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else in_dollars(amount)


def _duration(minutes: float | None) -> str:
    if minutes is None:
        return "unknown"
    if minutes < 1:
        return "under 1 min"
    return f"{minutes:.0f} min" if minutes < 100 else f"{minutes / 60:,.1f} h"


def _time(row: Forecast) -> str:
    if not (row.minutes or row.local_unknown):
        return ""
    return _with_range(_duration, row.minutes, row.minutes_low, row.minutes_high)


def _with_range(
    in_words: Callable[[float | None], str], likely: float | None, low: float | None, high: float | None
) -> str:
    if in_words(low) == in_words(high):
        return in_words(likely)
    return f"{in_words(likely)} ({in_words(low)} to {in_words(high)})"


_COLUMNS: dict[str, Callable[[Forecast], str]] = {
    "Model": lambda row: printable(row.label),
    "Effort": lambda row: row.effort or "",
    "Protocol": lambda row: row.protocol,
    "Requests": lambda row: f"{row.requests:,}",
    "Tokens in": lambda row: f"{row.input_tokens:,}",
    "Tokens out": lambda row: f"{row.output_tokens:,}",
    "Measured": lambda row: f"{row.trials_measured:,}" if row.trials_measured else "",
    "Spent": lambda row: _dollars(row.dollars_spent) if row.trials_measured else "",
    "Cost": lambda row: _with_range(_dollars, row.dollars, row.dollars_low, row.dollars_high),
    "At the token limit": lambda row: _dollars(row.dollars_ceiling) if row.dollars_ceiling else "",
    "Tokens run": lambda row: f"{row.tokens_run:,}" if row.tokens_run else "",
    "Time": _time,
    "Memory": lambda row: f"{row.memory_bytes / 1e9:,.1f} GB" if row.memory_bytes else "",
}


def _table(rows: Sequence[Forecast]) -> str:
    """A column that is empty in every row is left out."""
    columns = {title: cell for title, cell in _COLUMNS.items() if any(map(cell, rows))}
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(cell(row)) for cell in columns.values()))
    Console(file=(text := StringIO()), width=1000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
