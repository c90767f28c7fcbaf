"""What a cue does to the choice, and how that changes with distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from astray.observations import WHOLE
from astray.stats.estimates import ALPHA, FEWEST_TESTED, Estimate, Term, estimate, growth_of, mean
from astray.stats.levels import MARGIN
from astray.stats.losses import Losses, has_picks, losses_of
from astray.stats.panel import LossCause, Measure, Panel
from astray.task.heuristics import BASE, on_the_right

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
