"""A cue's paired effect over `base`, and how it changes with distance."""

from collections.abc import Sequence
from dataclasses import dataclass

from astray.analysis.estimates import Estimate, Term, estimate, growth, mean
from astray.analysis.panel import Measure, Panel
from astray.experiments.observations import WHOLE
from astray.task.heuristics import BASE


@dataclass(frozen=True)
class Trend:
    """Effects are signed in the cue's direction. All but `by_distance` leave distance 1 out."""

    condition: str
    by_distance: dict[int, Estimate | None]
    effect: Estimate | None
    """The mean over distances."""
    growth: Estimate | None
    log_odds_growth: Estimate | None
    mention_effect: Estimate | None
    """For free solutions: the effect on the paper's looser count."""
    on_task: float | None

    def far_effects(self) -> list[Estimate]:
        return [one for distance, one in self.by_distance.items() if distance > 1 and one is not None]

    def tests(self) -> list[Estimate | None]:
        return [*self.far_effects(), self.effect, self.growth, self.log_odds_growth, self.mention_effect]


def trend_distances(panel: Panel) -> list[int]:
    """At distance 1 the right premise names the goal, so no lookahead is needed there."""
    return [distance for distance in panel.distances if distance != 1]


def trend_of(panel: Panel, condition: str, *, repels: bool) -> Trend:
    def effect(measure: Measure, distance: int) -> Term:
        difference = panel.term(measure, condition, distance) - panel.term(measure, BASE, distance)
        return difference * (-1 if repels else 1)

    def growth_in(measure: Measure) -> Estimate | None:
        return estimate(growth([effect(measure, d) for d in far], far)) if len(far) > 1 else None

    far = trend_distances(panel)
    return Trend(
        condition,
        by_distance={d: estimate(effect(panel.measure, d), (-1, 1)) for d in panel.distances},
        effect=estimate(mean([effect(panel.measure, d) for d in far]), (-1, 1)) if far else None,
        growth=growth_in(panel.measure),
        log_odds_growth=growth_in("log_odds") if panel.measure == "preference" else None,
        mention_effect=estimate(effect("mentioned", WHOLE), (-1, 1)) if panel.has("mentioned") else None,
        on_task=on_task(panel, [BASE, condition]),
    )


def ratio_growth(panel: Panel, condition: str) -> Estimate | None:
    """The slope of the paper's curve: how much higher the ratio is far from the goal than near it."""
    far = trend_distances(panel)
    return estimate(growth([panel.term("ratio", condition, d) for d in far], far)) if len(far) > 1 else None


def on_task(panel: Panel, conditions: Sequence[str], distances: Sequence[int] = ()) -> float | None:
    """The lowest share of the picks, or of the probability, that the fork holds in any of these cells."""
    shares = [
        panel.term(measure, name, distance)
        for measure in ("picks_at_fork", "at_fork")
        for name in conditions
        for distance in distances or trend_distances(panel)
    ]
    return min((share.value for share in shares if share.n), default=None)
