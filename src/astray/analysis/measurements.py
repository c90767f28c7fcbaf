"""The estimates of each arm of a run, before any conclusion is drawn from them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from astray.experiments.base import NO_SYSTEM, Arm, Level
from astray.experiments.trials import SOLUTION_TOKENS, STEP_PREMISES, STEP_TOKENS, protocol_of
from astray.models.base import REASONING_TOKENS
from astray.observations import OUTCOMES, Observation, Outcome, SolutionObservation, ThinkingSource
from astray.runs.manifest import Manifest, Plan
from astray.runs.run import SavedRun, Service
from astray.stats.controls import Control
from astray.stats.estimates import Estimate, estimate, mean
from astray.stats.horizons import Horizon
from astray.stats.panel import Cell, Panel, Pick, cells_of, panel_of
from astray.stats.thinking import (
    NEARLY_ALL,
    HorizonKind,
    ThinkingEstimates,
    ThinkingHabit,
    habit_of,
    thinking_of,
    thinking_sources_of,
)
from astray.stats.trends import Trend, ratio_growth, trend_distances
from astray.task.heuristics import BASE, DIRECT, TOGETHER, cue_of, cues_in
from astray.task.text import REMEDIES


class LabelledName(str):
    """This name holds a user's label. What looks like a path in the label is none, and is not shortened."""

    label = ""

    @classmethod
    def around(cls, label: str, name: str) -> str:
        if not label or label not in name:
            return name
        marked = cls(name)
        marked.label = label
        return marked


@dataclass(frozen=True)
class Measurement:
    """These are the estimates of one arm of a run."""

    folder: Path
    manifest: Manifest
    arm: Arm
    place: int
    """This is the place of the arm in the run's settings."""
    follows_up: bool
    """This is true for the search that an arm made under the direct question, after a control had called for one."""
    plan: Plan
    observations: Sequence[Observation]
    missing: int
    """This many trials of the whole run, in any arm, have no result yet."""
    service: Service
    thinking_sources: Counter[ThinkingSource]
    """This counts its written replies by what they show of their thinking."""
    habit: ThinkingHabit
    thinking: ThinkingEstimates | None
    panel: Panel
    cells: list[Cell]
    turns: list[Cell]
    """For whole solutions, these are the steps taken at each distance, until the first wrong turn."""
    trends: list[Trend]
    horizon: Horizon | None
    controls: list[Control]
    ratio_growth: dict[str, Estimate | None]
    by_example_set: dict[str, list[Estimate | None]]
    """For each condition, this is the panel's measure under each set of worked examples."""

    @property
    def model(self) -> str:
        """Return what reports call the model: its label, or else its spec."""
        return LabelledName.around(self.manifest.label, self.manifest.label or self.spec)

    @property
    def spec(self) -> str:
        return self.manifest.settings.model

    @property
    def labels(self) -> dict[str, Level]:
        """Return all that may tell this arm from another on the same problems."""
        return {"model": str(self.model), "protocol": self.protocol, **self.factors}

    @property
    def factors(self) -> dict[str, Level]:
        effort = self.manifest.settings.identity.get("reasoning_effort")
        factors = self.arm.factors
        if any(arm.system for arm in self.manifest.settings.arms):
            factors.setdefault("system", NO_SYSTEM)
        return factors | ({"reasoning_effort": effort} if effort else {})

    @property
    def protocol(self) -> str:
        return protocol_of(self.arm, self.manifest.settings.protocol)

    @property
    def horizon_kind(self) -> HorizonKind:
        """Return whether the model chose by looking ahead, or could write a search first."""
        if REMEDIES[self.arm.remedy].searches:
            return "written search"
        return "lookahead" if self.protocol == "score" else self.habit.horizon_kind

    @property
    def searches_unasked(self) -> bool:
        """Say whether more than a few of its replies write a search first, though no setting told it to."""
        asked = REMEDIES[self.arm.remedy].searches or self.factors.get("reasoning_effort", "none") != "none"
        return not asked and self.habit.overall.share > 1 - NEARLY_ALL

    @property
    def token_limit(self) -> int:
        """Return the most tokens that a reply was allowed. Where no request records that, it is an upper bound."""
        arm = self.arm
        if arm.max_tokens:
            return arm.max_tokens
        if self.service.token_limit:
            return self.service.token_limit
        room = REASONING_TOKENS if self.thinking else 0
        if arm.free:
            return SOLUTION_TOKENS + room
        premises = 1 + arm.history + arm.branches * (max(arm.max_distance, *self.panel.distances) + 1)
        return STEP_TOKENS * math.ceil(premises / STEP_PREMISES) + room

    @property
    def unfinished(self) -> bool:
        return bool(self.missing) or (self.arm.design.adaptive and self.manifest.ended != "settled")

    @property
    def complete(self) -> bool:
        """Say whether the run has all its results. A shard never has, since it is only part of a run."""
        return not (self.unfinished or self.manifest.shard)

    @property
    def graded(self) -> bool:
        """Say whether its outputs were made elsewhere."""
        return not self.arm.design.asks_model

    @property
    def chance(self) -> float:
        """Return how often a guess among the fork's premises takes a distractor."""
        return self.arm.design.chance(self.arm)

    @property
    def problems(self) -> int:
        return len(self.panel.problems)

    @property
    def unpaired(self) -> bool:
        """Say whether a file's rows have several conditions, but mostly no `id` that joins them as twins."""
        from_file = self.graded or self.arm.data is not None
        return from_file and len(self.arm.conditions) > 1 and 2 * self.panel.lone_problems > self.problems

    def count(self, *outcomes: Outcome) -> int:
        """Count its trials that had one of these outcomes."""
        return sum(cell.counts[outcome] for cell in self.cells for outcome in outcomes)

    @property
    def trials(self) -> int:
        return self.count(*OUTCOMES)

    def tests(self) -> list[Estimate | None]:
        """Return the estimates that can decide a conclusion."""
        contrasts = self.horizon.contrasts.values() if self.horizon else ()
        return [
            *self.ratio_growth.values(),
            *contrasts,
            *(self.thinking.tests() if self.thinking else ()),
            *(test for trend in self.trends for test in trend.tests()),
        ]


def measurements_of(run: SavedRun) -> list[Measurement]:
    """Return a measurement for each arm that has results, and one for each second search."""
    measurements = []
    for place, (arm, plan) in enumerate(zip(run.manifest.settings.arms, run.manifest.plans, strict=False)):
        own, direct = arm.design.split(arm, run.observations[place]) if run.observations else ((), [])
        if own:
            measurements.append(_measurement(run, place, arm, plan, own))
        if direct:
            asked = arm.model_copy(update={"question": "direct", "conditions": (BASE,)})
            stopped = plan.stopped and arm.design.why_stopped(asked, direct)
            measurements.append(
                _measurement(run, place, asked, plan.model_copy(update={"stopped": stopped}), direct)
            )
    return measurements


def _conditions_of(arm: Arm, observations: Sequence[Observation]) -> list[str]:
    """Return the conditions that a report has cells for."""
    if not arm.blocks:
        return list(arm.conditions)
    others = {one.condition for one in observations} - set(arm.conditions)
    conditions = list(arm.conditions)
    if others - {DIRECT}:
        conditions.append(TOGETHER)
    if DIRECT in others:
        conditions.append(DIRECT)
    return conditions


def _measurement(
    run: SavedRun, place: int, arm: Arm, plan: Plan, observations: Sequence[Observation]
) -> Measurement:
    design, follows_up = arm.design, arm.question != run.manifest.settings.arms[place].question
    panel = panel_of(observations, _conditions_of(arm, observations), 1 - design.chance(arm))
    # How a model thinks under a control's direct question says nothing of how it takes its steps.
    steps = (
        [one for one in observations if one.condition != DIRECT]
        if DIRECT in panel.conditions
        else observations
    )
    turns = [
        turn
        for one in observations
        if isinstance(one, SolutionObservation)
        for turn in one.at_each_distance()
    ]
    cues = cues_in(arm.conditions) if arm.conditions[0] == BASE else ()

    def trend(picks: Sequence[Pick], summed: Panel, cue: str) -> Trend:
        found = design.trend(arm, picks, summed, cue, repels=cue in plan.repelling)
        return replace(found, avoiding_is_valid=cue in plan.spoiling)

    cells, circumstances = cells_of(panel), run.manifest.circumstances(run.manifest.settings.arms)
    if design.adaptive:
        # A search chooses its distances by its results, so no figure is taken across them.
        cells, growth, by_example_set = [cell for cell in cells if cell.n], {}, {}
    else:
        # A cue on the right premise is not asked at distance 1. Any other empty cell is shown as empty.
        cells = [cell for cell in cells if cell.n or cell.condition == cue_of(cell.condition)]
        growth = {name: ratio_growth(panel, name) for name in arm.conditions}
        by_example_set = _by_example_set(panel, len(plan.preambles))
    return Measurement(
        folder=run.folder,
        manifest=run.manifest,
        arm=arm,
        place=place,
        follows_up=follows_up,
        plan=plan,
        observations=observations,
        missing=run.missing,
        service=run.service,
        thinking_sources=thinking_sources_of(steps),
        habit=habit_of(steps),
        thinking=thinking_of(steps, panel, cues, trend, _of_one_size(arm)),
        panel=panel,
        cells=cells,
        turns=cells_of(panel_of(turns, arm.conditions)) if turns else [],
        trends=[trend(observations, panel, name) for name in cues],
        horizon=design.horizon(arm, observations, panel),
        controls=[] if follows_up else design.controls(arm, observations, circumstances),
        ratio_growth=growth,
        by_example_set=by_example_set,
    )


def _of_one_size(arm: Arm) -> set[int] | None:
    """Return the problems of a search whose contexts are as deep as those of its cues."""
    cued = [block for block in arm.blocks if block.stage in ("screen", "pull", "paired")]
    if not cued:
        return None
    return {index for block, own in arm.placed_blocks() if block.deepest == cued[-1].deepest for index in own}


def _by_example_set(panel: Panel, sets: int) -> dict[str, list[Estimate | None]]:
    distances = trend_distances(panel)
    if sets == 1 or not distances:
        return {}
    parts = [panel.only([index for index in panel.problems if index % sets == k]) for k in range(sets)]
    return {
        name: [
            estimate(mean([part.term(panel.measure, name, d) for d in distances]), (0, 1)) for part in parts
        ]
        for name in panel.conditions
    }
