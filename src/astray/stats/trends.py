"""What a cue does to the choice, and how that changes with distance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from astray.observations import WHOLE
from astray.stats.estimates import ALPHA, Estimate, Term, estimate, growth, mean
from astray.stats.panel import Measure, Panel
from astray.task.heuristics import BASE, on_the_right


@dataclass(frozen=True)
class Profile:
    """A quantity at each distance. Its mean and growth are over the distances that are judged, if any are."""

    by_distance: dict[int, Estimate | None]
    judged: list[int]
    mean: Estimate | None
    growth: Estimate | None

    def levels(self) -> list[Estimate | None]:
        return [self.mean, *(self.by_distance[distance] for distance in self.judged if len(self.judged) > 1)]


@dataclass(frozen=True)
class Trend:
    """Effects and pulls are signed in the cue's direction."""

    condition: str
    problems: int
    effect: Profile
    """The paired difference from `base`."""
    pull: Profile | None
    """Half the difference in wrong turns between the cue on the distractor and on the right premise."""
    disruption: Estimate | None
    """The mean of those two rates of wrong turns, less that in `base`."""
    log_odds_growth: Estimate | None
    mention_effect: Estimate | None
    """For free solutions: the effect on the paper's looser count."""
    on_task: dict[int, float]
    """For each distance from 2, the share of the picks or of the probability that the fork holds."""
    plans_near: bool
    """Whether the design can show planning, and success at its nearest distance from 2 is past halfway."""
    only_near: bool
    """Whether the design can show planning, and every distance that is judged lies within the horizon."""

    @property
    def basis(self) -> Profile:
        """What the verdict rests on."""
        return self.pull or self.effect

    @property
    def off_task_at(self) -> list[int]:
        return [distance for distance in self.on_task if distance not in self.basis.judged]

    def ends(self) -> tuple[Estimate | None, Estimate | None]:
        """The pull at the nearest and at the farthest distance from 2."""
        pulls = list(self.pull.by_distance.values()) if self.pull else []
        return (pulls[0], pulls[-1]) if pulls else (None, None)

    def tests(self) -> list[Estimate | None]:
        return [*self.basis.levels(), self.basis.growth, self.disruption, self.mention_effect]


def trend_distances(panel: Panel) -> list[int]:
    """At distance 1 the right premise names the goal, so no lookahead is needed there."""
    return [distance for distance in panel.distances if distance != 1]


def trend_of(
    panel: Panel, cue: str, *, repels: bool, shows_planning: bool = False, alpha: float = ALPHA
) -> Trend:
    """`alpha` is the level of each interval. A distance that is off task is flagged, and left out of the verdict."""
    sign, right, far = -1 if repels else 1, on_the_right(cue), trend_distances(panel)
    share = partial(estimate, limits=(-1, 1), alpha=alpha)

    def effect(measure: Measure, distance: int) -> Term:
        return (panel.term(measure, cue, distance) - panel.term(measure, BASE, distance)) * sign

    def pull(distance: int) -> Term:
        return (panel.term("success", right, distance) - panel.term("success", cue, distance)) * (sign / 2)

    def disruption(distance: int) -> Term:
        cued = mean([panel.term("success", name, distance) for name in (cue, right)])
        return panel.term("success", BASE, distance) - cued

    def profile(term: Callable[[int], Term], distances: Sequence[int], judged: list[int]) -> Profile:
        terms = list(map(term, judged or far))
        rise = estimate(growth(terms, judged or far), alpha=alpha) if len(terms) > 1 else None
        return Profile(
            {d: share(term(d)) for d in distances}, judged, share(mean(terms)) if terms else None, rise
        )

    # An effect needs the fork both with the cue and without. Success is defined off the fork too.
    on_task = panel.on_task([BASE, cue], min)
    effects = profile(partial(effect, panel.measure), panel.distances, panel.judged(on_task))
    pulls = None
    if right in panel.conditions:
        on_task = panel.on_task([BASE, cue, right], max)
        pulls = profile(pull, far, panel.judged(on_task))
    near = panel.term("success", BASE, far[0]).value if shows_planning and far else 0
    return Trend(
        cue,
        len(panel.problems),
        effects,
        pulls,
        disruption=profile(disruption, (), pulls.judged).mean if pulls else None,
        log_odds_growth=profile(partial(effect, "log_odds"), (), effects.judged).growth
        if panel.measure == "preference"
        else None,
        mention_effect=share(effect("mentioned", WHOLE)) if panel.has("mentioned") else None,
        on_task=on_task,
        only_near=shows_planning
        and min((panel.term("success", BASE, d).value for d in (pulls or effects).judged), default=0)
        >= panel.halfway,
        plans_near=near >= panel.halfway and not panel.off_task(BASE, far[0]),
    )


def ratio_growth(panel: Panel, condition: str) -> Estimate | None:
    """The slope of the paper's curve: how much higher the ratio is far from the goal than near it."""
    far = trend_distances(panel)
    return estimate(growth([panel.term("ratio", condition, d) for d in far], far)) if len(far) > 1 else None
