"""What a run would ask and cost: a row for each model and effort, and their total."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from astray.errors import printable
from astray.experiments.trials import known_requests, trials_of
from astray.models.remote.budget import in_dollars
from astray.options.run import DEFAULT_MAX_COST
from astray.runs.forecast import Forecast, forecast, with_local_needs
from astray.runs.ledger import cap_of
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
    """Without thinking, unless a pilot measured it."""
    dollars: float | None
    """The cost of those tokens. None if the price of a model is unknown, or after the pilot of a search."""
    prompt: str
    """The first request, in full."""
    rows: tuple[Forecast, ...] = ()
    dollars_low: float | None = None
    dollars_high: float | None = None
    """The range, thinking included, of the rows that have a price. None if no row has."""
    unpriced: tuple[str, ...] = ()
    """The labels of the models that the range leaves out."""
    pilot: int | None = None
    """The size of the pilot, if there was one."""
    max_cost: float = DEFAULT_MAX_COST
    """The cap at which the run would stop, over all its shards."""

    def __str__(self) -> str:
        total = f"Estimated cost: {_range(self.dollars_low, self.dollars_high)}"
        if self.unpriced:
            without = "" if self.dollars_low is None else f", without {', '.join(self.unpriced)}"
            total += f"{without}. Give --price IN,OUT for a model whose price is unknown"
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
        return printable("\n".join([*lines, f"{total}.", *self._past_the_cap(), "", *assumptions, ending]))

    def _past_the_cap(self) -> list[str]:
        if self.dollars_high is None or self.dollars_high <= self.max_cost:
            return []
        verb = "passes" if (self.dollars_low or 0) > self.max_cost else "may pass"
        # The last requests are sent only if the cap also covers their worst case.
        enough = math.ceil(1.1 * self.dollars_high)
        return [
            f"That {verb} the cap of {in_dollars(self.max_cost)}, at which the run would stop. "
            f"To allow for all of it, give --max-cost {enough}."
        ]


def estimate(plan: RunPlan, pilots: Sequence[SavedRun] = ()) -> DryRun:
    """`pilots` has the run of each variant, once a pilot has asked the remote ones."""
    if shard := plan.options.shard:
        log.info("This estimate is for all %d shards together.", shard[1])
    begun = [run if run.manifest.key else None for run in pilots]
    rows = tuple(
        with_local_needs(forecast(variant, plan.arms, pilot), variant, plan.arms)
        for variant, pilot in zip_longest(plan.variants, begun)
    )
    unpriced = tuple(dict.fromkeys(row.label for row in rows if row.dollars_high is None))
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
    )


def _total(amounts: Iterable[float | None]) -> float | None:
    known = [one for one in amounts if one is not None]
    return sum(known) if known else None


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else in_dollars(amount)


def _minutes(row: Forecast) -> str:
    if not row.minutes:
        return "unknown" if row.local_unknown else ""
    return "under 1" if row.minutes < 1 else f"{row.minutes:,.0f}"


def _range(low: float | None, high: float | None) -> str:
    return " to ".join(dict.fromkeys(map(_dollars, (low, high))))


_COLUMNS: dict[str, Callable[[Forecast], str]] = {
    "Model": lambda row: printable(row.label),
    "Effort": lambda row: row.effort or "",
    "Protocol": lambda row: row.protocol,
    "Requests": lambda row: f"{row.requests:,}",
    "Tokens in": lambda row: f"{row.input_tokens:,}",
    "Tokens out": lambda row: " to ".join(
        dict.fromkeys(f"{one:,}" for one in (row.output_tokens_low, row.output_tokens_high))
    ),
    "Measured": lambda row: f"{row.trials_measured:,}" if row.trials_measured else "",
    "Spent": lambda row: _dollars(row.dollars_spent) if row.trials_measured else "",
    "Expected": lambda row: _dollars(row.dollars) if row.trials_measured and row.dollars is not None else "",
    "Cost": lambda row: _range(row.dollars_low, row.dollars_high),
    "At the token limit": lambda row: _dollars(row.dollars_ceiling) if row.dollars_ceiling else "",
    "Tokens run": lambda row: f"{row.tokens_run:,}" if row.tokens_run else "",
    "Minutes": _minutes,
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
