"""The forecast for one model at one effort: the trials that are still to come, times the tokens that each takes.

Those tokens are assumed, or else projected from the bills of a pilot. A price then turns them into dollars, and for
a local model this machine's speed turns them into minutes.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import TYPE_CHECKING, NamedTuple, cast

from astray.backends.base import LocalBackend, Spent
from astray.backends.registry import kind_of, open_backend, price_of
from astray.errors import AstrayError
from astray.experiments.base import Arm, Circumstances, Length, Twin
from astray.experiments.trials import ForkTrial, Trial, known_requests, trials_of
from astray.models.base import REASONING_TOKENS, GenerateRequest, Request, ScoreRequest
from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.models.remote.budget import Price
from astray.models.remote.client import Usage
from astray.options.models import LOADED
from astray.options.run import RunOptions
from astray.runs.calls import problems_together
from astray.runs.folder import continued
from astray.runs.protocols import expected_protocol
from astray.runs.results import read_results
from astray.runs.run import SavedRun, TrialPlace

if TYPE_CHECKING:
    from astray.models.hf.backend import TransformersModel
    from astray.models.hf.estimates import Estimator, Work

BYTES_A_TOKEN = 3.7
_STEP_TOKENS, _LATER_STEP_TOKENS, _SOLUTION_TOKENS = 45, 35, 160


class Size(NamedTuple):
    """The size of one trial, over all its requests."""

    arm: int
    experiment: str
    condition: str
    distance: int
    requests: int
    read: float
    """The tokens of its prompts, judged by their bytes."""
    written: int
    """The tokens of a usual reply, without thinking."""
    limit: int
    """The limit on its replies, without the room for thinking. Zero if it is only scored."""


def distance_of(trial: Trial) -> int:
    """Count the steps to the goal: from the fork, or for a whole solution from the start."""
    if isinstance(trial, ForkTrial):
        return trial.fork.distance
    return max(1, trial.twin.problem.distance()) if isinstance(trial.twin, Twin) else 1


def usual_reply(trial: Trial, protocol: str) -> int:
    """Guess the tokens of a usual reply, without thinking. Under `continue`, that is the rest of the solution."""
    if not isinstance(trial, ForkTrial):
        return _SOLUTION_TOKENS
    later_steps = trial.fork.distance - 1 if protocol == "continue" and not trial.direct else 0
    return _STEP_TOKENS + _LATER_STEP_TOKENS * later_steps


def sizes_of(arms: Sequence[Arm], protocol: str, *, rereads: bool) -> Iterator[tuple[TrialPlace, Size]]:
    """A service that `rereads` is billed the whole prompt for each candidate that it scores."""
    for place, arm in enumerate(arms):
        for index in range(arm.n):
            for trial in trials_of(arm, index):
                requests = list(known_requests(trial, protocol))
                limits = [one.max_tokens for one in requests if isinstance(one, GenerateRequest)]
                read = 0
                for request in requests:
                    readings = len(request.candidates) if rereads and isinstance(request, ScoreRequest) else 1
                    read += request.prompt.size * readings
                size = Size(
                    place,
                    arm.experiment,
                    trial.twin.condition,
                    distance_of(trial),
                    len(requests),
                    read / BYTES_A_TOKEN,
                    sum(min(limit, usual_reply(trial, protocol)) for limit in limits),
                    sum(limits),
                )
                yield (place, index, trial.key), size


Growth = tuple[int, int]
"""Tokens of thinking in a trial: so many, and so many more for each step to the goal."""

_THINKING: Mapping[str, tuple[Growth, Growth]] = {
    "none": ((0, 0), (0, 0)),
    "minimal": ((0, 0), (100, 25)),
    "low": ((0, 10), (500, 100)),
    "medium": ((50, 25), (1500, 300)),
    "high": ((100, 50), (4000, 800)),
}
"""The least and the most that is assumed at each effort. These are round guesses, and were not measured."""
_DEFAULT = (_THINKING["none"][0], _THINKING["medium"][1])
_OTHER = (_THINKING["none"][0], _THINKING["high"][1])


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
    """Without thinking, unless a pilot measured it. The same holds for `dollars`."""
    output_tokens_low: int
    output_tokens_high: int
    dollars: float | None
    """None too after the pilot of a search, which cannot tell how soon it will settle."""
    dollars_low: float | None
    dollars_high: float | None
    dollars_ceiling: float | None
    """If every reply that is still to come ran to its token limit."""
    assumptions: tuple[str, ...]
    trials_measured: int = 0
    dollars_spent: float | None = 0.0
    """In the run's folder so far. The other figures include it."""
    tokens_run: int | None = None
    """The tokens through a local model, with what prompts share counted once."""
    minutes: float | None = None
    memory_bytes: int | None = None
    local_unknown: str | None = None
    """Why a local model has none of these three."""


class _Tokens(NamedTuple):
    """Each trial's tokens in and out: as expected, at the low end and at the high end."""

    usual: Sequence[tuple[float, float]]
    low: Sequence[tuple[float, float]]
    high: Sequence[tuple[float, float]]
    assumptions: Sequence[str]
    cached: float = 0
    """The share of a prompt that is read from the service's cache."""


def forecast(variant: RunOptions, arms: Sequence[Arm], pilot: SavedRun | None) -> Forecast:
    """The range of a search runs from a short one to a long one."""
    usual = _forecast_of_length(variant, arms, pilot, "usual")
    if not arms[0].design.adaptive:
        return usual
    short, long = (_forecast_of_length(variant, arms, pilot, length) for length in ("short", "long"))
    is_open = usual.trials_measured and short.requests < long.requests
    return replace(
        usual,
        dollars=None if is_open else usual.dollars,
        output_tokens_low=short.output_tokens_low,
        output_tokens_high=long.output_tokens_high,
        dollars_low=short.dollars_low,
        dollars_high=long.dollars_high,
        dollars_ceiling=long.dollars_ceiling,
    )


def _forecast_of_length(
    variant: RunOptions, arms: Sequence[Arm], pilot: SavedRun | None, length: Length
) -> Forecast:
    protocol = pilot.manifest.settings.protocol if pilot else expected_protocol(variant, arms)
    whole, words = _as_they_might_end(variant, arms, pilot, length)
    sizes = dict(sizes_of(whole, protocol, rereads=kind_of(variant.model[0]).rereads))
    bills = _bills_in(pilot) if pilot else {}
    rest = [size for place, size in sizes.items() if place not in bills]
    measured = [(sizes[place], bill) for place, bill in bills.items() if bill.input_tokens]
    tokens = _projected(variant, measured, rest) if measured else _assumed(variant, protocol, rest)
    if pilot and not measured:
        words.insert(
            0, "The pilot measured nothing: its trials failed, or the service does not report its usage."
        )
    row = _priced(variant, protocol, rest, tokens, pilot.service.spent if pilot else Spent())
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
        f"The size of a search depends on its replies. The range assumes {assumed}." for _, assumed in typical
    ]
    return [arm for arm, _ in typical], words


def _bills_in(pilot: SavedRun) -> dict[TrialPlace, Spent]:
    return {
        (result.arm, result.index, reply.key): result.spent or Spent()
        for result in read_results(pilot.folder, pilot.manifest)
        for reply in result.replies
        if reply.error is None
    }


def _assumed(variant: RunOptions, protocol: str, sizes: Sequence[Size]) -> _Tokens:
    effort, is_remote = variant.effort, kind_of(variant.model[0]).remote
    least, most = _THINKING["none"]
    if any(size.limit for size in sizes):
        if effort:
            least, most = _THINKING.get(effort, _OTHER)
        elif is_remote and protocol != "continue":
            least, most = _DEFAULT

    def with_thinking(growth: Growth) -> list[tuple[float, float]]:
        start, step = growth
        return [
            (one.read, min(one.written + start + step * one.distance, _most(one, variant))) for one in sizes
        ]

    words = [f"A token is {BYTES_A_TOKEN} bytes of UTF-8, and no cache discount is counted."]
    if any(most):
        at = f"At effort {effort}" if effort else "At its default effort a model may think or not:"
        span = f"{_in_words(least)} to {_in_words(most)}"
        words.append(f"{at} a trial at distance d is taken to think for {span} tokens. This is a guess.")
    return _Tokens(with_thinking((0, 0)), with_thinking(least), with_thinking(most), words)


def _in_words(growth: Growth) -> str:
    start, step = growth
    if start:
        return f"{start:,} + {step}d"
    return f"{step}d" if step else "0"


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

    words = [
        "The rest is projected from how the billed tokens grow with distance, with a range of about 95%."
    ]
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
        return size.limit + REASONING_TOKENS
    return size.limit


def _priced(
    variant: RunOptions, protocol: str, sizes: Sequence[Size], tokens: _Tokens, spent: Spent
) -> Forecast:
    """Add what the trials of these sizes will take to what is spent already."""
    price, paid = price_of(variant.model[0], variant), None
    if price:
        paid = (
            price(Usage(spent.input_tokens, spent.output_tokens)) if spent.dollars is None else spent.dollars
        )

    def dollars(each: Sequence[tuple[float, float]]) -> float | None:
        return (paid or 0) + _cost(sizes, each, price, tokens.cached) if price else None

    def written(each: Sequence[tuple[float, float]]) -> int:
        return spent.output_tokens + round(sum(wrote for _, wrote in each))

    at_the_limit = [
        (read, _most(size, variant) or wrote) for size, (read, wrote) in zip(sizes, tokens.high, strict=True)
    ]
    return Forecast(
        label=variant.label,
        model=variant.model[0],
        effort=variant.effort,
        protocol=protocol,
        requests=spent.requests + sum(size.requests for size in sizes),
        input_tokens=spent.input_tokens + round(sum(read for read, _ in tokens.usual)),
        output_tokens=written(tokens.usual),
        output_tokens_low=written(tokens.low),
        output_tokens_high=written(tokens.high),
        dollars=dollars(tokens.usual),
        dollars_low=dollars(tokens.low),
        dollars_high=dollars(tokens.high),
        dollars_ceiling=dollars(at_the_limit),
        assumptions=tuple(tokens.assumptions),
        dollars_spent=paid,
    )


def _cost(sizes: Sequence[Size], tokens: Sequence[tuple[float, float]], price: Price, cached: float) -> float:
    """Rates rise with the length of one request, so the mean request at each distance is priced, not the total."""
    requests = defaultdict[tuple[int, int], list[tuple[float, float]]](list)
    for size, (read, wrote) in zip(sizes, tokens, strict=True):
        requests[size.arm, size.distance] += [(read / size.requests, wrote / size.requests)] * size.requests
    total = 0.0
    for alike in requests.values():
        read, wrote = map(fmean, zip(*alike, strict=True))
        total += len(alike) * price(Usage(round(read), round(wrote), round(cached * read)))
    return total


log = logging.getLogger(__name__)

SAMPLED_CALLS = 12
"""About how many of an arm's calls are tokenized. They stand for the rest."""
_ASSUMED = (
    "Minutes are for one process at this machine's matmul rate, timed just now. "
    "They leave out downloading, loading and thinking, and take a search to be of usual length."
)


def with_local_needs(row: Forecast, variant: RunOptions, arms: Sequence[Arm]) -> Forecast:
    """Return the row with its minutes and memory, or with the reason why they are unknown. No weights are loaded."""
    spec = variant.model[0]
    if not (kind_of(spec).weights or spec.startswith(f"{LOADED}:")):
        return row
    try:
        backend = open_backend(spec, variant)
        assert isinstance(backend, LocalBackend)
        circumstances = Circumstances(reads_words=FROM_SCRATCH not in backend.identity)
        arms = [arm.design.typical(arm, (), "usual", circumstances)[0] for arm in arms]
        estimator = cast("TransformersModel", backend.model).estimator()
        calls = [call for arm in arms for call in _sampled_work(estimator, arm, row.protocol)]
        openings = [estimator.opening(request) for request in _one_for_each_opening(arms, row.protocol)]
    except AstrayError as error:
        why = f"The minutes and memory of {row.label} are unknown. {error}"
        return replace(row, local_unknown=str(error), assumptions=(*row.assumptions, why))
    weighted = [*calls, *((work, 1.0) for work in openings)]
    needed, free = estimator.memory(openings, [work for work, _ in calls]), estimator.free_memory()
    if needed > free:
        log.warning(
            "%s needs about %.1f GB, and %.1f GB are free. Free some memory, or choose a smaller model.",
            *(row.label, needed / 1e9, free / 1e9),
        )
    return replace(
        row,
        tokens_run=round(sum(work.tokens * times for work, times in weighted)),
        minutes=sum(estimator.seconds(work) * times for work, times in weighted) / 60,
        memory_bytes=needed,
        assumptions=(*row.assumptions, _ASSUMED),
    )


def _sampled_work(estimator: "Estimator", arm: Arm, protocol: str) -> Iterator[tuple["Work", float]]:
    """Yield the work of some calls, spread over the arm's problems, and how many calls each stands for."""
    calls = sorted(
        (indices for _, indices in problems_together(arm, protocol)), key=lambda indices: indices[0]
    )
    count = min(len(calls), SAMPLED_CALLS)
    sample = [calls[(2 * place + 1) * len(calls) // (2 * count)] for place in range(count)]
    times = arm.n / sum(map(len, sample))
    for indices in sample:
        trials = [trial for index in indices for trial in trials_of(arm, index)]
        asked = [one for trial in trials for one in known_requests(trial, protocol)]
        written = round(fmean(usual_reply(trial, protocol) for trial in trials))
        for kind in (ScoreRequest, GenerateRequest):
            if requests := [one for one in dict.fromkeys(asked) if isinstance(one, kind)]:
                yield estimator.call(requests, written), times


def _one_for_each_opening(arms: Sequence[Arm], protocol: str) -> list[Request]:
    by_set = [{arm.example_set(index): index for index in range(arm.n)} for arm in arms]
    firsts = (
        trials_of(arm, index)[0] for arm, own in zip(arms, by_set, strict=True) for index in own.values()
    )
    requests = [next(known_requests(trial, protocol)) for trial in firsts]
    return list({request.prompt.shared: request for request in requests}.values())
