"""The controls of `measure`, which ask whether a horizon is what it seems.

Each one bets against the plain reading of the horizon, and fails if it wins. It holds as soon as its trials agree
with that reading, so a sound model pays only for the first look.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from astray.observations import OUTCOMES, ForkObservation
from astray.stats.betting import evidence
from astray.stats.estimates import Floats
from astray.stats.horizons import Horizon
from astray.stats.panel import Panel
from astray.stats.screen import known, success_by_context
from astray.task.heuristics import BASE, DIRECT

ControlName = Literal["context-size", "poor-fit", "taste", "direct-question"]
"""A control is named for what it looks for. If several fail, the first of these is what limits the horizon."""
Status = Literal["held", "failed", "undecided", "not-run", "open"]
"""A control is `undecided` if all its contexts speak against the horizon, but too weakly to prove it."""
WhyNotRun = Literal[
    "never-fails",
    "never-succeeds",
    "no-horizon",
    "off-task",
    "lost-replies",
    "window",
    "max-distance",
    "protocol",
    "branches",
    "model",
    "domain",
    "asked-directly",
    "earlier-release",
]

FIRST_LOOK, MOST_CONTEXTS = 8, 96
_FAILS_AT = 100
"""A sound model fails each control with a probability of at most 1 in this."""
_TOLERANCE = 0.15
"""Success may differ from the fitted curve by this much, which allows for the curve's own error."""
_LEAST_RISE = 0.1
_SUSPICIOUS_Z = 2.3
_TIE = 1e-6


class Control(NamedTuple):
    name: ControlName
    status: Status
    why_not_run: WhyNotRun | None = None
    distance: int | None = None
    success: float | None = None
    """This is the success that it found. For `taste`, it is the share of contexts with a contrast above zero."""
    expected: float | None = None
    """This is the success on the fitted curve.

    For `poor-fit` it is the success at `nearer`, and for `taste` that of the picks.
    """
    contexts: int = 0
    nearer: int | None = None
    """For `poor-fit`, success at `distance` is set against that at this one."""
    taste: float | None = None
    """For `taste`, this is how far the model favours one branch whatever is asked, in log-odds."""


def _status(against: Floats, lowest: float, asked: int, least: float = 0) -> Status:
    """Judge values that are above zero where they speak against the horizon. `asked` counts the lost contexts too."""
    if evidence(against, lowest) >= _FAILS_AT:
        return "failed"
    if asked < FIRST_LOOK:
        return "open"
    if 2 * len(against) < asked:
        return "not-run"
    if against.mean() < least:
        return "held"
    return "undecided" if asked >= MOST_CONTEXTS else "open"


def _judged(name: ControlName, status: Status, distance: int, successes: Floats, expected: float) -> Control:
    success = float(successes.mean()) if len(successes) else None
    why: WhyNotRun | None = "lost-replies" if status == "not-run" else None
    return Control(name, status, why, distance, success, expected, len(successes))


def _contexts_asked(panel: Panel, condition: str, distance: int) -> int:
    return int(
        np.count_nonzero(np.sum([panel.column(name, condition, distance) for name in OUTCOMES], axis=0))
    )


def on_the_curve(horizon: Horizon, distance: int) -> float:
    return float(horizon.curve.success(np.array([distance], float))[0])


def size_control(panel: Panel, by_size: Horizon, near: int) -> Control:
    """Ask whether the model fails near the goal too, once the context is as large as a far goal needs.

    `by_size` is the fit of success against the depth of the context, which gives the success in small ones.
    """
    successes, expected = known(success_by_context(panel, BASE, near)), on_the_curve(by_size, near)
    bar = expected - _TOLERANCE
    status = _status(bar - successes, bar - 1, _contexts_asked(panel, BASE, near))
    return _judged("context-size", status, near, successes, expected)


def direct_control(panel: Panel, horizon: Horizon, beyond: int) -> Control:
    """Ask whether the model can say which subject is needed, at a distance where it no longer steps that way."""
    if panel.off_task(DIRECT, beyond):
        return Control("direct-question", "not-run", "off-task")
    successes, expected = known(success_by_context(panel, DIRECT, beyond)), on_the_curve(horizon, beyond)
    bar = min(expected + _TOLERANCE, 1 - _TOLERANCE)
    status = _status(successes - bar, -bar, _contexts_asked(panel, DIRECT, beyond))
    return _judged(
        "direct-question", _unless_it_steps_rightly(status, panel, beyond), beyond, successes, expected
    )


def taste_control(panel: Panel, seen: Sequence[ForkObservation], horizon: Horizon, beyond: int) -> Control:
    """Ask whether the question still moves the scores the right way, at a distance where the picks are guesses.

    Each branch of a context is asked in turn, so a taste for one of them cancels in the sum of the margins.
    """
    margins: dict[int, list[float]] = {}
    for one in seen:
        if (one.condition, one.distance) == (BASE, beyond):
            margins.setdefault(one.problem, []).append(one.margin)
    whole = [own for own in margins.values() if len(own) == max(map(len, margins.values())) > 1]
    contrasts = known(np.array([np.mean(own) for own in whole]))
    successes = np.where(np.abs(contrasts) < _TIE, 0.5, contrasts > 0)
    # Summing over the branches also averages out noise, which helps a model with no taste by up to half as much again.
    bar = min(0.5 + 1.5 * (on_the_curve(horizon, beyond) - panel.guess) + _TOLERANCE, 1 - _TOLERANCE)
    status = _unless_it_steps_rightly(_status(successes - bar, -bar, len(margins)), panel, beyond)
    control = _judged("taste", status, beyond, successes, panel.term("success", BASE, beyond).value)
    tastes = known(np.array([np.ptp(own) / 2 for own in whole]))
    return control._replace(taste=float(np.median(tastes)) if len(tastes) else None)


def _unless_it_steps_rightly(status: Status, panel: Panel, beyond: int) -> Status:
    """If the steps themselves are right beyond the horizon, nothing is hidden. It is the curve that does not fit."""
    steps_rightly = panel.term("success", BASE, beyond).value >= panel.halfway
    is_against = status in ("failed", "undecided")
    return "held" if is_against and steps_rightly and not panel.off_task(BASE, beyond) else status


def suspected_rise(panel: Panel, tried: Collection[tuple[int, int]]) -> tuple[int, int] | None:
    """Return the two distances between which success seems most surely to rise, which no falling curve can fit.

    Each distance is set against each farther one, alone and together with all beyond it. Lost replies count against
    a rise.
    """
    nearer, farther = (
        np.array([np.sum(counted.parts("success", BASE, one), axis=1) for one in panel.distances])
        for counted in (panel.with_lost_as_right(), panel.with_lost_as_guesses())
    )
    smoothed = (farther[:, 0] + 1) / (farther[:, 1] + 2)
    strongest, suspected = _SUSPICIOUS_Z, None
    for low in range(len(nearer)):
        for start in range(low + 1, len(nearer)):
            for end in (start + 1, len(nearer)):
                pair = panel.distances[low], panel.distances[start + int(smoothed[start:end].argmax())]
                if (
                    z := _rise_in_errors(nearer[low], farther[start:end].sum(0))
                ) > strongest and pair not in tried:
                    strongest, suspected = z, pair
    return suspected


def _rise_in_errors(nearer: Floats, farther: Floats) -> float:
    """Return the z of the difference between two shares, each given as its successes and trials."""
    if min(nearer[1], farther[1]) < FIRST_LOOK:
        return 0
    rise, pooled = (
        farther[0] / farther[1] - nearer[0] / nearer[1],
        (nearer[0] + farther[0]) / (nearer[1] + farther[1]),
    )
    if rise < _LEAST_RISE:
        return 0
    return float(rise / math.sqrt(pooled * (1 - pooled) * (1 / nearer[1] + 1 / farther[1])))


def rise_control(panel: Panel, nearer: int, farther: int) -> Control:
    """Judge a suspected rise on fresh contexts, in which each nearer one is paired with a farther one."""
    low = known(success_by_context(panel.with_lost_as_right(), BASE, nearer))
    high = known(success_by_context(panel.with_lost_as_guesses(), BASE, farther))
    count = min(len(low), len(high))
    status = _status(high[:count] - low[:count], -1, count, _LEAST_RISE)
    return _judged("poor-fit", status, farther, high, float(low.mean()))._replace(nearer=nearer)
