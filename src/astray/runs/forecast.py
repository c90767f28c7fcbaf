"""The forecast for one model at one effort: the trials that are still to come, times the tokens that each takes.

Those tokens are assumed, or else projected from the bills of a pilot. A price turns them into dollars, and a
service's speed into minutes. Each figure has a likely value, and a range that is meant to hold it 80% of the time.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any, NamedTuple

from astray.backends.base import Result, Spent
from astray.backends.registry import kind_of, price_of, thinks_by_default
from astray.experiments.base import Arm, Circumstances, Length
from astray.models.base import REASONING_TOKENS
from astray.models.remote.budget import Price
from astray.models.remote.client import Usage, rate_of
from astray.options.models import is_agent
from astray.options.run import RunOptions
from astray.runs.durations import ASSUMED_SPEED, Speed, measured_speed, minutes_for
from astray.runs.folder import continued
from astray.runs.protocols import expected_protocol
from astray.runs.results import read_results
from astray.runs.run import SavedRun, TrialPlace
from astray.runs.trial_sizes import BYTES_A_TOKEN, Size, sizes_of

Growth = tuple[int, int]
"""Tokens of thinking in a trial: so many, and so many more for each step to the goal."""

_THINKING: Mapping[str, Growth] = {
    "none": (0, 0),
    "minimal": (30, 8),
    "low": (150, 35),
    "medium": (400, 90),
    "high": (1000, 220),
}
"""This much is assumed at each effort. These are round guesses, and were not measured."""
_THINKING_SPREAD = 3


@dataclass(frozen=True)
class Forecast:
    """One model at one effort. Dollars are None if its price is unknown."""

    label: str
    model: str
    effort: str | None
    protocol: str
    requests: int
    input_tokens: int
    output_tokens: int
    """This is the likely number, with thinking."""
    output_tokens_low: int
    output_tokens_high: int
    dollars: float | None
    dollars_low: float | None
    dollars_high: float | None
    dollars_ceiling: float | None
    """If every reply that is still to come ran to its token limit."""
    assumptions: tuple[str, ...]
    trials_measured: int = 0
    dollars_spent: float | None = 0.0
    """In the run's folder so far. The other figures include it."""
    dollars_for_horizon: float | None = None
    """For a search, this is the part of `dollars` that finds the horizon and checks it."""
    tokens_run: int | None = None
    """The tokens through a local model, with what prompts share counted once."""
    minutes: float | None = None
    """This is the likely time for what is still to be asked."""
    minutes_low: float | None = None
    minutes_high: float | None = None
    memory_bytes: int | None = None
    local_unknown: str | None = None
    """Why a local model has no tokens run, minutes or memory."""


Counts = Sequence[tuple[float, float]]
"""These are each trial's tokens in and out."""


class _Tokens(NamedTuple):
    likely: Counts
    low: Counts
    high: Counts
    assumptions: Sequence[str]
    cached: float = 0
    """The share of a prompt that is read from the service's cache."""


def forecast(variant: RunOptions, arms: Sequence[Arm], pilot: SavedRun | None) -> Forecast:
    """The range of a search allows for its tokens and, apart from that, for its length."""
    results = _results_in(pilot) if pilot else {}
    usual = _forecast_of_length(variant, arms, pilot, results, "usual")
    if not arms[0].design.adaptive:
        return usual
    short, long = (_forecast_of_length(variant, arms, pilot, results, one) for one in ("short", "long"))
    return replace(
        usual,
        output_tokens_low=round(
            _widened(usual.output_tokens, usual.output_tokens_low, short.output_tokens) or 0
        ),
        output_tokens_high=round(
            _widened(usual.output_tokens, usual.output_tokens_high, long.output_tokens) or 0
        ),
        dollars_low=_widened(usual.dollars, usual.dollars_low, short.dollars),
        dollars_high=_widened(usual.dollars, usual.dollars_high, long.dollars),
        dollars_ceiling=long.dollars_ceiling,
        minutes_low=_widened(usual.minutes, usual.minutes_low, short.minutes),
        minutes_high=_widened(usual.minutes, usual.minutes_high, long.minutes),
    )


def _widened(likely: float | None, end: float | None, other_end: float | None) -> float | None:
    """Join two ends of a range, on the same side, whose causes are independent. Their log errors add in squares."""
    if not (likely and end and other_end):
        return other_end
    errors = math.log(end / likely), math.log(other_end / likely)
    return likely * math.exp(math.copysign(math.hypot(*errors), sum(errors)))


def _forecast_of_length(
    variant: RunOptions,
    arms: Sequence[Arm],
    pilot: SavedRun | None,
    results: Mapping[TrialPlace, Result],
    length: Length,
) -> Forecast:
    kind = kind_of(variant.model[0])
    protocol = pilot.manifest.settings.protocol if pilot else expected_protocol(variant, arms)
    whole, words = _as_they_might_end(variant, arms, pilot, length)
    sizes = dict(sizes_of(whole, protocol, rereads=kind.rereads))
    rest = [size for place, size in sizes.items() if place not in results]
    measured = [
        (sizes[place], one.spent) for place, one in results.items() if one.spent and one.spent.input_tokens
    ]
    tokens = _projected(variant, measured, rest) if measured else _assumed(variant, protocol, rest)
    if pilot and not measured:
        words.insert(
            0, "The pilot measured nothing: its trials failed, or the service does not report its usage."
        )
    is_search = arms[0].design.adaptive
    row = _priced(variant, protocol, rest, tokens, pilot.service.spent if pilot else Spent(), is_search)
    if is_agent(variant.model[0]):
        # Its assumptions start with this sentence, which every run of an agent prints.
        notice = (
            f"{variant.label} is expected to run {'about ' if is_search else ''}{len(rest):,} episodes. "
            "astray cannot see what an agent spends, so the cap on cost does not apply."
        )
        unseen: dict[str, Any] = dict.fromkeys(
            ("input_tokens", "output_tokens", "output_tokens_low", "output_tokens_high"), 0
        )
        return replace(row, **unseen, requests=len(rest), assumptions=(notice, *words))
    if kind.remote:
        row = _timed(row, variant, rest, tokens, measured_speed(results.values()), is_search)
    return replace(
        row, assumptions=tuple(dict.fromkeys([*words, *row.assumptions])), trials_measured=len(measured)
    )


def _circumstances(variant: RunOptions) -> Circumstances:
    """A forecast opens no model, so it knows a small network only by its spec."""
    return Circumstances(reads_words=not variant.model[0].startswith("ref:"))


def _as_they_might_end(
    variant: RunOptions, arms: Sequence[Arm], pilot: SavedRun | None, length: Length
) -> tuple[list[Arm], list[str]]:
    """Return the arms with all the problems that they are likely to get, and what that assumes."""
    if pilot:
        settings = pilot.manifest.settings
        arms = continued(settings, settings.with_arms(arms)).arms
    if not arms[0].design.adaptive or (pilot and pilot.manifest.ended == "settled"):
        return list(arms), []
    typical = [
        arm.design.typical(arm, pilot.observations[place] if pilot else (), length, _circumstances(variant))
        for place, arm in enumerate(arms)
    ]
    words = [
        f"The size of a search depends on its replies. The likely figures assume {assumed}."
        for _, assumed in typical
    ]
    return [arm for arm, _ in typical], words


def _results_in(pilot: SavedRun) -> dict[TrialPlace, Result]:
    return {
        (result.arm, result.index, reply.key): result
        for result in read_results(pilot.folder, pilot.manifest)
        for reply in result.replies
        if reply.error is None
    }


def _assumed(variant: RunOptions, protocol: str, sizes: Sequence[Size]) -> _Tokens:
    spec, effort = variant.model[0], variant.effort
    words = [f"A token is {BYTES_A_TOKEN} bytes of UTF-8, and no cache discount is counted."]
    may_think_unasked = (
        kind_of(spec).remote and protocol != "continue" and thinks_by_default(spec) is not False
    )
    growth, shares = _THINKING["none"], (1, 1 / _THINKING_SPREAD, _THINKING_SPREAD)
    if any(size.limit for size in sizes) and effort != "none" and (effort or may_think_unasked):
        start, step = growth = _THINKING.get(effort or "medium", _THINKING["high"])
        if effort or thinks_by_default(spec):
            guess = f"a trial at distance d is taken to think for {start:,} + {step}d tokens"
            at = f"effort {effort}" if effort else "a reasoner's default effort"
            words.append(f"At {at}, {guess}, within a factor of {_THINKING_SPREAD}. This is a guess.")
        else:
            shares = (0, 0, _THINKING_SPREAD)
            words.append(
                "A model whose name does not tell is taken not to think, but the range allows for a reasoner."
            )

    def with_thinking(share: float) -> Counts:
        start, step = growth
        return [
            (
                one.read,
                min(one.written + share * one.turns * (start + step * one.distance), _most(one, variant)),
            )
            for one in sizes
        ]

    likely, low, high = map(with_thinking, shares)
    return _Tokens(likely, low, high, words)


def _projected(variant: RunOptions, measured: Sequence[tuple[Size, Spent]], rest: Sequence[Size]) -> _Tokens:
    from astray.runs.pilot import project

    if not rest:
        return _Tokens([], [], [], [])
    seen, bills = [size for size, _ in measured], [bill for _, bill in measured]
    both = [*seen, *rest]
    # A prompt's length is known, so the count of its tokens can stray far less than a reply's.
    read = project(both, [one.read for one in both], [bill.input_tokens for bill in bills], 0.1)
    wrote = project(both, [one.written for one in both], [bill.output_tokens for bill in bills], 1)

    def shifted(spreads: int) -> list[tuple[float, float]]:
        return [
            (taken * read.spread**spreads, min(given * wrote.spread**spreads, max(1, _most(size, variant))))
            for size, taken, given in zip(rest, read.tokens, wrote.tokens, strict=True)
        ]

    words = ["The rest is projected from how the billed tokens grow with distance."]
    if gaps := _gaps_in_pilot(seen, rest):
        words.append(f"The pilot {' and '.join(gaps)}. A larger one would be surer.")
    cached = median(bill.cached_tokens / bill.input_tokens for bill in bills)
    return _Tokens(shifted(0), shifted(-1), shifted(1), words, cached)


def _gaps_in_pilot(seen: Sequence[Size], rest: Sequence[Size]) -> list[str]:
    gaps = []
    reached, farthest = (max(one.distance for one in sizes) for sizes in (seen, rest))
    if reached < farthest:
        gaps.append(f"went to distance {reached} of {farthest}")
    if arms := {one.arm for one in rest} - {one.arm for one in seen}:
        gaps.append(f"left out {len(arms)} of the experiments and factor values")
    return gaps


def _most(size: Size, variant: RunOptions) -> int:
    """Return the tokens that a trial's replies can hold, thinking included."""
    may_think = kind_of(variant.model[0]).remote or variant.reasoning_effort
    if size.limit and may_think and not variant.max_tokens:
        return size.limit + size.turns * REASONING_TOKENS
    return size.limit


def _priced(
    variant: RunOptions, protocol: str, sizes: Sequence[Size], tokens: _Tokens, spent: Spent, is_search: bool
) -> Forecast:
    """Add what the trials of these sizes will take to what is spent already."""
    price, paid = price_of(variant.model[0], variant), None
    if price:
        paid = (
            price(Usage(spent.input_tokens, spent.output_tokens)) if spent.dollars is None else spent.dollars
        )

    def dollars(each: Counts, counts: Callable[[Size], bool] = bool) -> float | None:
        if not price:
            return None
        trials = [(size, own) for size, own in zip(sizes, each, strict=True) if counts(size)]
        return (paid or 0) + rate_of(variant.service_tier) * _cost(trials, price, tokens.cached)

    def written(each: Counts) -> int:
        return spent.output_tokens + round(sum(wrote for _, wrote in each))

    at_the_limit = [
        (read * size.most_turns / size.turns, (_most(size, variant) or wrote) * size.most_turns / size.turns)
        for size, (read, wrote) in zip(sizes, tokens.high, strict=True)
    ]
    return Forecast(
        label=variant.label,
        model=variant.model[0],
        effort=variant.effort,
        protocol=protocol,
        requests=spent.requests + sum(size.requests for size in sizes),
        input_tokens=spent.input_tokens + round(sum(read for read, _ in tokens.likely)),
        output_tokens=written(tokens.likely),
        output_tokens_low=written(tokens.low),
        output_tokens_high=written(tokens.high),
        dollars=dollars(tokens.likely),
        dollars_low=dollars(tokens.low),
        dollars_high=dollars(tokens.high),
        dollars_ceiling=dollars(at_the_limit),
        assumptions=tuple(tokens.assumptions),
        dollars_spent=paid,
        dollars_for_horizon=dollars(tokens.likely, lambda size: not size.tests_cues) if is_search else None,
    )


def _cost(trials: Sequence[tuple[Size, tuple[float, float]]], price: Price, cached: float) -> float:
    """Rates rise with the length of one request, so the mean request at each distance is priced, not the total."""
    requests = defaultdict[tuple[int, int], list[tuple[float, float]]](list)
    for size, (read, wrote) in trials:
        requests[size.arm, size.distance] += [(read / size.requests, wrote / size.requests)] * size.requests
    total = 0.0
    for alike in requests.values():
        read, wrote = map(fmean, zip(*alike, strict=True))
        total += len(alike) * price(Usage(round(read), round(wrote), round(cached * read)))
    return total


def _timed(
    row: Forecast, variant: RunOptions, sizes: Sequence[Size], tokens: _Tokens, speed: Speed, is_search: bool
) -> Forecast:
    likely, low, high = (
        minutes_for(variant, sizes, each, speed, in_rounds=is_search)
        for each in (tokens.likely, tokens.low, tokens.high)
    )
    words = []
    if speed is ASSUMED_SPEED:
        words.append(
            f"A service is taken to start a reply in {speed.request:g} s, and to write {1 / speed.written:g} tokens "
            "a second. Queues and rate limits add to that."
        )
    return replace(
        row,
        minutes=likely,
        minutes_low=_widened(likely, low, likely / speed.spread),
        minutes_high=_widened(likely, high, likely * speed.spread),
        assumptions=(*row.assumptions, *words),
    )
