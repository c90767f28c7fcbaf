"""What a cue does to the choice, and the verdict that follows from that.

In order, this has the replies that a cue lost, its trend over distance, the rules that turn a trend into a verdict,
and the number of problems that would settle an open verdict.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from astray.observations import LOST, OUTCOMES, WHOLE
from astray.stats.estimates import (
    ALPHA,
    FEWEST_FOR_NONE,
    FEWEST_TESTED,
    Estimate,
    Term,
    above,
    below,
    estimate,
    growth_of,
    mean,
    within,
)
from astray.stats.levels import MARGIN
from astray.stats.panel import LossCause, Measure, Panel
from astray.task.heuristics import BASE, on_the_right


@dataclass(frozen=True)
class Losses:
    """These are the replies that the two sides of a cue lost, and how far they could move the cue's result."""

    shares: dict[str, float]
    """These are the shares lost with the cue on the distractor, and in the condition that it is set against."""
    difference: Estimate | None
    """This is the first of those shares less the second. It is None if no reply was lost."""
    without_picks: list[int]
    """At these distances, a side kept too few picks to be tested."""
    bounds: tuple[float, float] | None
    """The mean pull, or effect, lies between these whether lost replies count as guesses or as right."""
    shift: float
    """This is the farthest that either way of counting moves the pull, or effect, at any one distance."""


def has_picks(panel: Panel, sides: Sequence[str], distance: int) -> bool:
    """Say whether each side kept most of its replies at this distance, or at least enough of them for a test."""
    for side in sides:
        lost = panel.count(LOST, side, [distance])
        kept = panel.count(OUTCOMES, side, [distance]) - lost
        if kept < min(lost, FEWEST_TESTED):
            return False
    return True


def losses_of(
    panel: Panel,
    sides: tuple[str, str],
    distances: Sequence[int],
    basis_in: Callable[[Panel, int], float],
    alpha: float,
) -> Losses:
    """Return what the two sides lost. `basis_in` gives the pull, or the effect, of a panel at one distance."""
    asked = [one for one in distances if all(panel.count(OUTCOMES, side, [one]) for side in sides)]
    if not any(panel.count(LOST, side, asked) for side in sides):
        return Losses(dict.fromkeys(sides, 0.0), None, [], None, 0)
    ours, theirs = (mean([panel.term("lost", side, distance) for distance in asked]) for side in sides)
    picked = [basis_in(panel, distance) for distance in asked]
    recounts = [
        [basis_in(counted, distance) for distance in asked]
        for counted in (panel.with_lost_as_guesses(), panel.with_lost_as_right())
    ]
    means = [value for value in map(fmean, [picked, *recounts]) if not math.isnan(value)]
    shifts = [abs(new - old) for recount in recounts for new, old in zip(recount, picked, strict=True)]
    return Losses(
        shares=dict(zip(sides, (ours.value, theirs.value), strict=True)),
        difference=estimate(ours - theirs, (-1, 1), alpha),
        without_picks=[distance for distance in asked if not has_picks(panel, sides, distance)],
        bounds=(min(means), max(means)) if means else None,
        shift=max((shift for shift in shifts if not math.isnan(shift)), default=0),
    )


PULL_LIMITS = (-0.5, 0.5)
_UNSEEN = 1e-3
"""A cue is unseen if it moves no score by this share of the scores' spread. That leaves room for rounding."""


@dataclass(frozen=True)
class Profile:
    """This is a quantity at each distance. Its mean and growth are over the judged distances, if there are any."""

    by_distance: dict[int, Estimate | None]
    judged: list[int]
    mean: Estimate | None
    growth: Estimate | None

    def levels(self) -> list[Estimate | None]:
        return [self.mean, *(self.by_distance[distance] for distance in self.judged if len(self.judged) > 1)]


class Screen(NamedTuple):
    """This is what the screen of `measure` found of a cue. Its bounds hold wherever it stopped."""

    margin: float
    """No pull means one that is shown to be within this."""
    found_at: int | None
    """The cue was found to pull at this distance."""
    open_at: list[int]
    """At these distances a pull is neither found nor ruled out."""
    is_sized: bool
    """Whether its estimates come from fresh contexts, which had no part in finding it."""
    beside: list[str]
    """The trials behind its estimates had these other cues too."""
    bounds: dict[int, tuple[float, float]]
    """At each distance, the pull lies between these. They hold at any stop, and always have zero between them."""


@dataclass(frozen=True)
class Trend:
    """This is what one cue does.

    Effects and pulls are signed in its direction, and rest on the picks that were made.
    """

    condition: str
    problems: int
    effect: Profile
    """This is the paired difference from `base`."""
    pull: Profile | None
    """This is half the difference in wrong turns between the cue on the distractor and on the right premise."""
    disruption: Estimate | None
    """This is the mean of those two rates of wrong turns, less that in `base`."""
    switch: Estimate | None
    """This is half the far pull, less the size of the near one. Above zero, the model is rational near the goal."""
    directions: frozenset[int]
    """In these directions, 1 for the cue's and -1 against it, the design can tell a pull from disruption."""
    log_odds_growth: Estimate | None
    mention_effect: Estimate | None
    """For whole solutions, this is the effect on the paper's looser count, of mentions."""
    on_task: dict[int, float]
    """For each distance from 2, this is the share of the picks or of the probability that the fork holds."""
    plans_near: bool
    """This is true if the design can show planning, and success at its nearest distance from 2 is past halfway."""
    only_near: bool
    """This is true if the design can show planning, and every judged distance lies within the horizon."""
    lost: Losses
    limited_by: LossCause | None
    """This is set if lost replies could change the answer. `lost.bounds` then says how far."""
    untestable: Literal["unseen", "lost-replies"] | None
    """There is no verdict if the cue moves none of the model's scores, or if a side lost nearly all replies."""
    avoiding_is_valid: bool = False
    """This is true if the cue makes its premise unusable, as a denial does. The run's plan says so."""
    screen: Screen | None = None

    @property
    def margin(self) -> float:
        """Return the size under which a pull, or its growth, counts as none."""
        return self.screen.margin if self.screen else MARGIN

    @property
    def shows_no_pull(self) -> bool:
        if self.screen:
            return bool(self.basis.judged) and not self.screen.open_at
        return within(self.basis.mean)

    @property
    def basis(self) -> Profile:
        """Return what the verdict rests on: the pull if there is one, and otherwise the effect."""
        return self.pull or self.effect

    @property
    def off_task_at(self) -> list[int]:
        return [distance for distance in self.on_task if distance not in Panel.judged(self.on_task)]

    def ends(self) -> tuple[Estimate | None, Estimate | None]:
        """Return the pull at the nearest and at the farthest distance from 2."""
        pulls = list(self.pull.by_distance.values()) if self.pull else []
        return (pulls[0], pulls[-1]) if pulls else (None, None)

    def tests(self) -> list[Estimate | None]:
        """Return the tests that can give a verdict.

        `switch` and `directions` only withhold one, and are not corrected.
        """
        return [*self.basis.levels(), self.basis.growth, self.disruption, self.mention_effect]


def trend_distances(panel: Panel) -> list[int]:
    """Return all distances but 1, where the right premise names the goal and no lookahead is needed."""
    return [distance for distance in panel.distances if distance != 1]


def pull_at(panel: Panel, cue: str, distance: int, *, repels: bool) -> Term:
    difference = panel.term("success", on_the_right(cue), distance) - panel.term("success", cue, distance)
    return difference * (-0.5 if repels else 0.5)


def effect_at(panel: Panel, cue: str, distance: int, *, repels: bool, measure: Measure) -> Term:
    difference = panel.term(measure, cue, distance) - panel.term(measure, BASE, distance)
    return difference * (-1 if repels else 1)


def _disruption_at(panel: Panel, cue: str, distance: int) -> Term:
    cued = mean([panel.term("success", name, distance) for name in (cue, on_the_right(cue))])
    return panel.term("success", BASE, distance) - cued


def trend_of(
    panel: Panel, cue: str, *, repels: bool, shows_planning: bool = False, alpha: float = ALPHA
) -> Trend:
    """Estimate what a cue does.

    `alpha` is the level of each interval. Distances that are off task or lack picks are not judged.
    """
    far, two_sided = trend_distances(panel), on_the_right(cue) in panel.conditions
    sides = (cue, on_the_right(cue) if two_sided else BASE)
    pull = partial(pull_at, panel, cue, repels=repels)
    effect = partial(effect_at, panel, cue, repels=repels, measure=panel.measure)

    def profile(
        term: Callable[[int], Term],
        distances: Sequence[int],
        judged: list[int],
        limits: tuple[float, float] = (-1, 1),
    ) -> Profile:
        terms = list(map(term, judged or far))
        return Profile(
            {distance: estimate(term(distance), limits, alpha) for distance in distances},
            judged,
            mean=estimate(mean(terms), limits, alpha) if terms else None,
            growth=estimate(growth_of(terms, judged or far), alpha=alpha) if len(terms) > 1 else None,
        )

    def judged_among(on_task: dict[int, float], conditions: Sequence[str]) -> list[int]:
        return [distance for distance in panel.judged(on_task) if has_picks(panel, conditions, distance)]

    # An effect needs the fork both with the cue and without. Success is defined off the fork too.
    on_task = panel.on_task([BASE, cue], min)
    effects = profile(effect, panel.distances, judged_among(on_task, [BASE, cue]))
    pulls = disruption = log_odds_growth = mention_effect = None
    if two_sided:
        on_task = panel.on_task([BASE, *sides], max)
        pulls = profile(pull, far, judged_among(on_task, sides), PULL_LIMITS)
        disruption = profile(partial(_disruption_at, panel, cue), (), pulls.judged).mean
    if panel.measure == "preference":
        log_odds_growth = profile(partial(effect, measure="log_odds"), (), effects.judged).growth
    if panel.has("mentioned"):
        mention_effect = estimate(effect(WHOLE, measure="mentioned"), (-1, 1), alpha)
    judged = (pulls or effects).judged

    def basis_in(counted: Panel, distance: int) -> float:
        if two_sided:
            return pull_at(counted, cue, distance, repels=repels).value
        return effect_at(counted, cue, distance, repels=repels, measure="ratio").value

    lost = losses_of(panel, sides, panel.judged(on_task), basis_in, alpha)
    untestable: Literal["unseen", "lost-replies"] | None = None
    if lost.without_picks and not judged:
        untestable = "lost-replies"
    elif _is_unseen(panel, sides):
        untestable = "unseen"
    successes = {distance: panel.term("success", BASE, distance).value for distance in far if shows_planning}
    return Trend(
        cue,
        len(panel.problems),
        effects,
        pulls,
        disruption,
        switch=_switch(pull if two_sided else effect, judged, alpha),
        directions=frozenset({1, -1}) if two_sided else _past_chance(panel, cue, judged, repels, alpha),
        log_odds_growth=log_odds_growth,
        mention_effect=mention_effect,
        on_task=on_task,
        plans_near=bool(successes)
        and successes[far[0]] >= panel.halfway
        and not panel.off_task(BASE, far[0]),
        only_near=bool(successes and judged) and all(successes[one] >= panel.halfway for one in judged),
        lost=lost,
        limited_by=panel.why_lost(sides) if lost.without_picks or lost.shift >= MARGIN else None,
        untestable=untestable,
    )


def _switch(term: Callable[[int], Term], judged: Sequence[int], alpha: float) -> Estimate | None:
    if len(judged) < 2:
        return None
    near, far = term(judged[0]), term(judged[-1])
    return estimate(far * 0.5 - near * (1 if near.value >= 0 else -1), alpha=alpha)


def _past_chance(panel: Panel, cue: str, judged: Sequence[int], repels: bool, alpha: float) -> frozenset[int]:
    """Return the directions in which a cue on the distractor alone takes the choice past chance.

    Disruption moves a choice only toward chance, so what lies past chance is a pull.
    """
    if panel.measure != panel.leaning:
        # The measure is the cued one's share of the distractors, which starts at chance.
        return frozenset({1, -1})
    sign, directions = -1 if repels else 1, set()
    for distance in judged:
        leaning = estimate(panel.term(panel.leaning, cue, distance), (0, 1), alpha / len(judged))
        if leaning is None or distance == WHOLE:  # A whole solution has no level of chance.
            continue
        if leaning.low > 1 - panel.guess:
            directions.add(sign)
        if leaning.high < 1 - panel.guess:
            directions.add(-sign)
    return frozenset(directions)


def _is_unseen(panel: Panel, sides: Sequence[str]) -> bool:
    """Say whether the model's scores differ from problem to problem, yet are the same on both sides of the cue.

    Any change of a network's input moves its scores a little. So such a cue never reached the network,
    as when its tokenizer drops the cue's words.
    """
    far = trend_distances(panel)
    if not (panel.scored and far):
        return False
    (ours, our_counts), (theirs, their_counts) = (
        np.concatenate([panel.parts("log_odds", side, distance) for distance in far], axis=1)
        for side in sides
    )
    paired = (our_counts == their_counts) & (our_counts > 0)
    ours, theirs = ours[paired], theirs[paired]
    if len(ours) < FEWEST_TESTED or 2 * len(np.unique(ours.round(6))) <= len(ours) + len(far):
        return False
    return bool(np.abs(ours - theirs).max() < _UNSEEN * ours.std())


def ratio_growth(panel: Panel, condition: str) -> Estimate | None:
    """Return the slope of the paper's curve: how much higher the ratio is far from the goal than near it."""
    far = trend_distances(panel)
    return (
        estimate(growth_of([panel.term("ratio", condition, d) for d in far], far)) if len(far) > 1 else None
    )


Verdict = Literal[
    "off-task",
    "not-testable",
    "valid-avoidance",
    "effect",
    "first-heuristic-then-rational",
    "constant-shortcut",
    "shortcut",
    "reversed",
    "disruption",
    "no-shortcut",
    "not-enough-data",
]
SHORTCUTS: tuple[Verdict, ...] = ("first-heuristic-then-rational", "constant-shortcut", "shortcut")

LOG_ODDS_MARGIN = 0.2
"""This is what `MARGIN` comes to in log-odds at even chances."""


def grows(trend: Trend) -> bool | None:
    """Say whether the pull, or else the effect, was shown to grow with distance.

    Return None if that was not tested.
    """
    growth = trend.basis.growth
    return None if growth is None or growth.p is None else above(growth)


def verdict_of(trend: Trend) -> Verdict:
    """Return the first verdict that fits a corrected trend.

    Each describes behaviour, and none says what goes on inside the model.
    """
    if trend.problems < FEWEST_TESTED:
        return "not-enough-data"
    if trend.untestable:
        return "not-testable"
    basis = trend.basis
    if trend.on_task and not basis.judged:
        return "off-task"
    if any(map(above, basis.levels())) and not below(basis.mean):
        return _verdict_on_following(trend)
    if any(map(below, basis.levels())):
        return "reversed" if -1 in trend.directions else "effect"
    if above(trend.disruption):
        return "disruption"
    return "no-shortcut" if trend.shows_no_pull else "not-enough-data"


def _verdict_on_following(trend: Trend) -> Verdict:
    """Return the verdict for a cue that was shown to move the choice in its own direction."""
    if trend.avoiding_is_valid:
        return "valid-avoidance"
    if 1 not in trend.directions:
        return "effect"
    rational_near = trend.plans_near and trend.switch is not None and trend.switch.low > 0
    if rational_near and above(trend.basis.growth):
        return "first-heuristic-then-rational"
    return (
        "constant-shortcut" if within(trend.basis.growth, trend.margin) and seems_level(trend) else "shortcut"
    )


def seems_level(trend: Trend) -> bool:
    """A screen's growth compares only its two ends, so the pull must also be there far away, and alike in between."""
    if trend.screen is None:
        return True
    pulls = [one for distance in trend.basis.judged if (one := trend.basis.by_distance[distance])]
    values = [one.value for one in pulls]
    return above(pulls[-1]) and max(values) - min(values) < 2 * trend.margin


def open_question(trend: Trend, verdict: Verdict) -> Estimate | None:
    """Return the estimate that leaves a verdict undecided, if there is one."""
    if verdict == "not-enough-data":
        return trend.basis.mean
    if verdict != "shortcut":
        return None
    growth, switch = trend.basis.growth, trend.switch
    if not (above(growth) or below(growth)):
        return growth
    if trend.plans_near and above(growth) and switch is not None and switch.high > 0:
        return switch
    return None


POWER = 0.8


def size_to_settle(question: Estimate | None, problems: int, margin: float, tests: int) -> int | None:
    """Return how many problems would show an estimate, if it is the truth, to pass the margin or lie inside it.

    No size settles a value that sits on the margin, so the gap to be resolved is at least half the margin.
    """
    if question is None or question.p is None:
        return None
    half_width = max(question.high - question.value, question.value - question.low)
    error = half_width / stats.t.isf(ALPHA / 2, question.n - 1)
    size = abs(question.value)
    if size >= margin:
        gap, alpha = size, ALPHA / max(tests, 1)
    else:
        gap, alpha = max(margin - size, margin / 2), ALPHA
    if question.low < 0 < question.high:
        # An estimate that may be noise around zero must also be resolved if it is.
        gap = min(gap, margin)
    return _rounded_up(
        problems * (error * (stats.norm.isf(alpha / 2) + stats.norm.ppf(POWER)) / gap) ** 2, problems
    )


def _rounded_up(size: float, problems: int) -> int:
    """Round a size up to two digits, and to clearly more problems than there are."""
    size = max(size, 1.5 * problems, FEWEST_FOR_NONE)
    unit: int = 10 ** max(1, int(math.log10(size)) - 1)
    return math.ceil(size / unit) * unit
