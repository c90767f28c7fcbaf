"""What one model at one effort will be asked and billed: by assumption, or from the trials of a pilot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median

from astray.backends.registry import kind_of, price_of
from astray.config.run import RunOptions
from astray.experiments.base import Arm, Length
from astray.models.base import REASONING_TOKENS
from astray.models.remote.client import Usage
from astray.models.remote.prices import Price
from astray.runs.growth import continued
from astray.runs.manifest import load_manifest
from astray.runs.results import read_results
from astray.runs.saved import load_run
from astray.runs.spending import Spent
from astray.runs.workload import BYTES_A_TOKEN, Place, Size, sizes_of
from astray.trials.protocols import FREE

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
class Row:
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


def forecast(variant: RunOptions, arms: Sequence[Arm], folder: Path | None) -> Row:
    """From a pilot's `folder`, or else with no call. The range of a search runs from a short one to a long one."""

    def row(length: Length) -> Row:
        return _measured(variant, arms, folder, length) if folder else _assumed(variant, arms, length)

    if not arms[0].design.adaptive:
        return row("usual")
    short, usual, long = row("short"), row("usual"), row("long")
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


def _assumed(variant: RunOptions, arms: Sequence[Arm], length: Length) -> Row:
    kind = kind_of(variant.model[0])
    usual = "continue" if kind.protocol == "score" and arms[0].samples else kind.protocol
    usual = usual if variant.effort in (None, "none") else "ask"
    protocol = usual if variant.protocol == "auto" else variant.protocol
    protocol = FREE if all(arm.free for arm in arms) else protocol
    typical = [arm.design.typical(arm, (), length) for arm in arms if arm.design.adaptive]
    sizes = [
        size for _, size in sizes_of([arm for arm, _ in typical] or arms, protocol, rereads=kind.rereads)
    ]
    effort = variant.effort
    may_think = any(size.limit for size in sizes) and (effort or (kind.remote and protocol != "continue"))
    least, most = (
        _THINKING["none"] if not may_think else _THINKING.get(effort, _OTHER) if effort else _DEFAULT
    )

    def usages(growth: Growth) -> list[tuple[float, float]]:
        start, step = growth
        return [
            (one.read, min(one.written + start + step * one.distance, _most(one, variant))) for one in sizes
        ]

    words = [_size_words(one) for _, one in typical[:1]]
    words.append(f"A token is {BYTES_A_TOKEN} bytes of UTF-8, and no cache discount is counted.")
    if any(most):
        at = f"At effort {effort}" if effort else "At its default effort a model may think or not:"
        span = " to ".join(f"{a:,} + {b}d" if a else f"{b}d" if b else "0" for a, b in (least, most))
        words.append(f"{at} a trial at distance d is taken to think for {span} tokens. This is a guess.")
    return _row(variant, protocol, sizes, Spent(), [usages((0, 0)), usages(least), usages(most)], words)


def _measured(variant: RunOptions, arms: Sequence[Arm], folder: Path, length: Length) -> Row:
    """What the folder's trials cost, and the rest of the run projected from them."""
    from astray.runs.projection import project

    manifest = load_manifest(folder)
    protocol, words = manifest.settings.protocol, []
    whole = continued(manifest.settings, manifest.settings.model_copy(update={"arms": arms})).arms
    if whole[0].design.adaptive and manifest.ended != "settled":
        pairs = zip(whole, load_run(folder).observations, strict=True)
        typical = [arm.design.typical(arm, seen, length) for arm, seen in pairs]
        whole, words = [arm for arm, _ in typical], [_size_words(one) for _, one in typical]
    spent, bills = Spent(), dict[Place, Spent]()
    for result in read_results(folder, manifest):
        spent += (bill := result.spent or Spent())
        bills |= {(result.arm, result.index, one.key): bill for one in result.replies if one.error is None}
    sizes = dict(sizes_of(whole, protocol, rereads=kind_of(variant.model[0]).rereads))
    billed = {place: bill for place, bill in bills.items() if bill.input_tokens}
    if not billed:
        guessed = _assumed(variant.replace(protocol=protocol), arms, length)
        why = "The pilot measured nothing: its trials failed, or the service does not report its usage."
        return replace(guessed, assumptions=(why, *guessed.assumptions))

    seen, rest = (
        [sizes[place] for place in billed],
        [one for place, one in sizes.items() if place not in bills],
    )
    usages: list[list[tuple[float, float]]] = [[], [], []]
    if rest:
        both = seen + rest
        # A prompt's length is known, so the count of its tokens can stray far less than a reply's.
        read = project(both, [one.read for one in both], [one.input_tokens for one in billed.values()], 0.1)
        wrote = project(
            both, [one.written for one in both], [one.output_tokens for one in billed.values()], 1
        )
        usages = [
            [
                (taken * read.spread**sign, min(given * wrote.spread**sign, max(1, _most(one, variant))))
                for one, taken, given in zip(rest, read.tokens, wrote.tokens, strict=True)
            ]
            for sign in (0, -1, 1)
        ]
        words += [
            "The rest is projected from how the billed tokens grow with distance, with a range of about 95%."
        ]
        words += _unseen(seen, rest)
    cached = median(one.cached_tokens / one.input_tokens for one in billed.values())
    return replace(_row(variant, protocol, rest, spent, usages, words, cached), trials_measured=len(billed))


def _size_words(assumption: str) -> str:
    return f"The size of a search depends on its replies. The range assumes {assumption}."


def _unseen(seen: Sequence[Size], rest: Sequence[Size]) -> list[str]:
    reached, farthest = (max(one.distance for one in sizes) for sizes in (seen, rest))
    arms = {one.arm for one in rest} - {one.arm for one in seen}
    gaps = [f"went to distance {reached} of {farthest}"] * (reached < farthest)
    gaps += [f"left out {len(arms)} of the experiments and factor values"] * bool(arms)
    return [f"The pilot {' and '.join(gaps)}. A larger one would be surer."] * bool(gaps)


def _most(size: Size, variant: RunOptions) -> int:
    """The tokens that a trial's replies can hold, thinking included."""
    has_room = (
        size.limit
        and not variant.max_tokens
        and (kind_of(variant.model[0]).remote or variant.reasoning_effort)
    )
    return size.limit + REASONING_TOKENS * bool(has_room)


def _row(
    variant: RunOptions,
    protocol: str,
    sizes: Sequence[Size],
    spent: Spent,
    usages: Sequence[Sequence[tuple[float, float]]],
    words: Sequence[str],
    cached: float = 0,
) -> Row:
    """`usages` has each trial's tokens in and out: as expected, at the low end and at the high end."""
    ceiling = [
        (read, _most(size, variant) or wrote) for size, (read, wrote) in zip(sizes, usages[2], strict=True)
    ]
    price, paid = price_of(variant.model[0], variant), None
    if price:
        paid = (
            price(Usage(spent.input_tokens, spent.output_tokens)) if spent.dollars is None else spent.dollars
        )
    usual, low, high, most = (
        (paid or 0) + _cost(sizes, tokens, price, cached) if price else None for tokens in (*usages, ceiling)
    )
    wrote, fewest, longest = (spent.output_tokens + round(sum(out for _, out in one)) for one in usages)
    return Row(
        label=variant.label,
        model=variant.model[0],
        effort=variant.effort,
        protocol=protocol,
        requests=spent.requests + sum(size.requests for size in sizes),
        input_tokens=spent.input_tokens + round(sum(read for read, _ in usages[0])),
        output_tokens=wrote,
        output_tokens_low=fewest,
        output_tokens_high=longest,
        dollars=usual,
        dollars_low=low,
        dollars_high=high,
        dollars_ceiling=most,
        assumptions=tuple(dict.fromkeys(words)),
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
