"""The last stage of `measure` tests the cues. `stats/screen.py` judges them.

1. The *screen* asks each context far from the goal, with all open cues in it, in every combination of their sides.
   It also glances near the goal and at the horizon, and goes on there only while something looks like a pull.
2. A cue that pulls leaves the screen, and is asked alone for its size. The others start afresh, since it may have
   masked them.
3. If the cues together cost the model success, each is asked alone beside `base`, for *disruption*.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from astray.experiments.base import CUE_STAGES, Arm, Block, Stage
from astray.experiments.stages.groups import conditions_for, groups_of, sides_of
from astray.experiments.stages.search import depth_of, is_off_task_at, panel_in, trials_of_blocks
from astray.observations import OUTCOMES, Observation
from astray.stats.controls import on_the_curve
from astray.stats.estimates import above, below
from astray.stats.gate import gate_of, most_gate_trials
from astray.stats.horizons import Horizon
from astray.stats.levels import MARGIN
from astray.stats.panel import ON_TASK, Panel, Pick
from astray.stats.screen import USUAL_MARGIN, CueTrials, margin_for, paired_trend, screened_trend
from astray.stats.search import places_in
from astray.stats.thinking import FEWEST_READ, first_branches, share_read, those_read
from astray.stats.trends import Screen, Trend, open_question, seems_level, trend_of, verdict_of
from astray.task.heuristics import BASE, TOGETHER, cue_of, cues_in, parts_of, repelling, side_of

FIRST_SCREEN, FIRST_SIZING = 9, 14
"""A strong pull shows in this many contexts of the screen, and its size is first judged on this many."""
GLANCE_TRIALS, _GLANCE_CONTEXTS = 32, 5
_ROUND_TRIALS, _ROUND_SHARE = 24, 0.1
_MOST_TRIALS, _MOST_INNER_TRIALS, _MOST_SIZING = 1280, 320, 160
"""These limits are for the usual margin. Half that margin may take four times as many."""
_SIZING_ROUND, _CONFIRMING = 6, 64
_DISRUPTION_ROUND, _MOST_DISRUPTION = 10, 100
_ALARM_Z, _ALARM_LOSS = 2.0, 0.075


def cues_of(block: Block) -> list[str]:
    return cues_in(list(dict.fromkeys(cue_of(part) for name in block.conditions for part in parts_of(name))))


def screen_block(
    arm: Arm, group: Sequence[str], contexts: int, distances: Sequence[int], depth: int
) -> Block:
    """A single cue is asked on two branches, so that each context has at least four trials."""
    conditions = conditions_for(arm, group)
    return Block(contexts, tuple(sorted(set(distances))), conditions, "screen", depth, 1 + (len(group) == 1))


def sizing_block(arm: Arm, cue: str, contexts: int, distances: Sequence[int], depth: int) -> Block:
    return Block(contexts, tuple(sorted(set(distances))), sides_of(arm, cue), "pull", depth, 1)


def panel_of_cue(arm: Arm, seen: Sequence[Pick], cue: str) -> Panel | None:
    """Sum the trials by the side that the cue is on."""
    trials = [
        one._replace(condition=side)
        for one in seen
        if (side := BASE if one.condition == BASE else side_of(one.condition, cue))
    ]
    return panel_in(arm, trials, list(dict.fromkeys((BASE, *sides_of(arm, cue))))) if trials else None


def _latest_blocks(arm: Arm, cue: str) -> list[Block]:
    """Return the blocks that have the cue, in contexts as deep as the last."""
    own = [block for block in arm.blocks if cue in cues_of(block)]
    return [block for block in own if block.deepest == own[-1].deepest]


def trend_of_cue(arm: Arm, seen: Sequence[Pick], cue: str, *, repels: bool) -> Trend | None:
    """Return a cue's trend from the latest contexts that have it, or None if it has no trial yet."""
    own, cues = _latest_blocks(arm, cue), len(cues_in(arm.conditions))
    if own and own[-1].stage == "paired":
        blocks = {block for block in own if block.distances == own[-1].distances}
        panel = panel_of_cue(arm, trials_of_blocks(arm, seen, blocks.__contains__), cue)
        return paired_trend(panel, cue, repels=repels, cues=cues) if panel else None
    trials = trials_of_cue(arm, seen, cue, repels=repels)
    return screened_trend(trials, margin_for(arm.stopping.precision), cues) if trials else None


def trials_of_cue(arm: Arm, seen: Sequence[Pick], cue: str, *, repels: bool) -> CueTrials | None:
    """Sort out the trials of a cue, or return None if it has none yet."""
    own = _latest_blocks(arm, cue)

    def panel_of_blocks(blocks: Sequence[Block]) -> Panel | None:
        return panel_of_cue(arm, trials_of_blocks(arm, seen, set(blocks).__contains__), cue)

    if (every := panel_of_blocks(own)) is None:
        return None
    sized, beside = panel_of_blocks([block for block in own if block.stage == "pull"]), []
    latest, screens = sized, [block for block in own if block.stage == "screen"]
    # The newest block has no trials yet if the run was stopped just before it.
    while latest is None and screens:
        conditions, beside = screens[-1].conditions, [other for other in cues_of(screens[-1]) if other != cue]
        latest = panel_of_blocks([block for block in screens if block.conditions == conditions])
        screens = [block for block in screens if block.conditions != conditions]
    apart = panel_of_blocks([block for block in own if block.stage == "disruption"])
    return CueTrials(cue, repels, own[-1].deepest, every, latest or every, sized is not None, beside, apart)


def untested(panel: Panel, cue: str, *, repels: bool) -> Trend:
    """Return the trend of a cue that has no trial."""
    return trend_of(panel.only([]).trimmed(), cue, repels=repels)


class Cues:
    """These are the tests of one arm's cues, as its trials so far leave them."""

    def __init__(self, arm: Arm, seen: Sequence[Observation], horizon: Horizon) -> None:
        self._arm, self._seen, self._horizon = arm, seen, horizon
        self._depth = depth_of(arm, horizon)
        self._places = places_in(self._depth)
        self._blocks = [one for one in arm.blocks if one.stage in CUE_STAGES and one.depth == self._depth]
        self._margin = margin_for(arm.stopping.precision)
        self._scale = (USUAL_MARGIN / self._margin) ** 2
        self._branches = first_branches(trials_of_blocks(arm, seen, set(self._blocks).__contains__))
        self._trends = {cue: self._trends_of(cue) for cue in cues_in(arm.conditions)}

    def _trends_of(self, cue: str) -> list[Trend]:
        """Return the trend of the picks, and that of the first branch in the thinking if enough of it is read."""
        if not any(cue in cues_of(block) for block in self._blocks):
            return []
        picks: list[Sequence[Pick]] = [self._seen]
        if (share_read(self._branches, cue) or 0) >= FEWEST_READ:
            picks.append(those_read(self._branches))
        trends = [trend_of_cue(self._arm, own, cue, repels=bool(repelling([cue]))) for own in picks]
        # Whether a cue adds a denial changes only its verdict's name, and no further trial tells more of that.
        is_denial = BASE in sides_of(self._arm, cue)
        return [replace(trend, avoiding_is_valid=is_denial) for trend in trends if trend]

    def next_blocks(self) -> list[Block]:
        pulling = [cue for cue in self._trends if self._pulls(cue)]
        blocks = [block for cue in pulling if (block := self._sizing(cue))]
        for whole in groups_of(self._arm):
            if rest := [cue for cue in whole if cue not in pulling]:
                tried = {tuple(cues_of(block)) for block in self._blocks if block.stage == "screen"}
                must_part = any(self._breaks_the_task(group) for group in tried if group[0] in whole)
                groups = [[cue] for cue in rest] if must_part else [rest]
                blocks += [
                    block for group in groups if (block := self._screen(group) or self._disruption(group))
                ]
        return blocks or self._for_the_gate()

    def _for_the_gate(self) -> list[Block]:
        """Ask on wherever `--require-pull` is undecided, unless some cue has failed it already."""
        if (most := self._arm.stopping.pull) is None:
            return []
        gates = {cue: gate_of(trends[0], most) for cue, trends in self._trends.items() if trends}
        if any(gate.standing not in ("within", "open", "exempt") for gate in gates.values()):
            return []
        wanted: dict[tuple[Stage, tuple[str, ...]], set[int]] = {}
        for cue, gate in gates.items():
            last = [one for one in self._blocks if cue in cues_of(one) and one.stage != "disruption"][-1]
            stage: Stage = "pull" if self._pulls(cue) else "screen"
            conditions = sides_of(self._arm, cue) if stage == "pull" else last.conditions
            wanted.setdefault((stage, conditions), set()).update(gate.distances)
        blocks = []
        for (stage, conditions), distances in wanted.items():
            one = [own for own in self._blocks if (own.stage, own.conditions) == (stage, conditions)][-1]
            each = one.branches * len(conditions)
            asked = {distance: self._asked(stage, conditions, distance) for distance in sorted(distances)}
            if asked := {at: count for at, count in asked.items() if count * each < most_gate_trials(most)}:
                contexts = math.ceil(max(_ROUND_TRIALS / each, _ROUND_SHARE * max(asked.values())))
                blocks.append(one._replace(n=contexts, distances=tuple(asked)))
        return blocks

    def _pulls(self, cue: str) -> bool:
        screens = [trend.screen for trend in self._trends[cue] if trend.screen]
        return any(screen.found_at or screen.is_sized for screen in screens)

    def _asked(self, stage: Stage, conditions: Sequence[str], distance: int) -> int:
        """Count the contexts that have been asked so."""
        return sum(
            block.n
            for block in self._blocks
            if block.stage == stage
            and distance in block.distances
            and set(conditions) <= set(block.conditions)
        )

    def _screen(self, group: Sequence[str]) -> Block | None:
        one = screen_block(self._arm, group, 1, [self._depth], self._depth)
        asked = {distance: self._asked("screen", one.conditions, distance) for distance in self._places}
        trends = [trend for cue in group for trend in self._trends[cue]]
        if not asked[self._depth]:
            return self._first_screen(one, trends)
        wanted = {
            distance
            for trend in trends
            for distance in _open_at(trend)
            if asked[distance] * one.trials < self._most_trials(trend, distance)
        }
        contexts = max([_ROUND_TRIALS / one.trials, *(_ROUND_SHARE * asked[distance] for distance in wanted)])
        # A glance would be wasted if a cue is about to leave the screen.
        is_leaving = self._depth in wanted and any(map(self._seems_to_pull, trends))
        if (unasked := {distance for distance in asked if not asked[distance]}) and not is_leaving:
            wanted, contexts = wanted | unasked, max(_GLANCE_CONTEXTS, GLANCE_TRIALS // one.trials)
        return (
            screen_block(self._arm, group, math.ceil(contexts), list(wanted), self._depth) if wanted else None
        )

    def _first_screen(self, far: Block, trends: Sequence[Trend]) -> Block | None:
        """If the model leaves the fork even near the goal, a glance there tells whether any cue brings it back."""
        if is_off_task_at(self._arm, self._seen, self._places.near):
            if not trends:
                return far._replace(n=_GLANCE_CONTEXTS, distances=(self._places.near,))
            if not any(trend.basis.judged for trend in trends):
                return None
        return far._replace(n=FIRST_SCREEN)

    def _most_trials(self, trend: Trend, distance: int) -> float:
        return self._scale * (_MOST_TRIALS if distance == trend.basis.judged[-1] else _MOST_INNER_TRIALS)

    def _seems_to_pull(self, trend: Trend) -> bool:
        far = trend.basis.by_distance.get(self._depth)
        return far is not None and abs(far.value) > 1.5 * USUAL_MARGIN

    def _sizing(self, cue: str) -> Block | None:
        asked = {one: self._asked("pull", sides_of(self._arm, cue), one) for one in self._places}
        if not any(asked.values()):
            return sizing_block(self._arm, cue, FIRST_SIZING, self._places, self._depth)
        wanted = {distance for trend in self._trends[cue] for distance in self._unsized(trend, asked)}
        # A search that follows another may size a cue that has no pull here. Ruling one out takes a screen's trials.
        is_found = any(trend.screen and trend.screen.found_at for trend in self._trends[cue])
        most = _MOST_SIZING if is_found else _MOST_TRIALS / 2
        if not (wanted := {one for one in wanted if asked[one] < most * self._scale}):
            return None
        contexts = max(_SIZING_ROUND, round(_ROUND_SHARE * 2 * max(asked[one] for one in wanted)))
        return sizing_block(self._arm, cue, contexts, list(wanted), self._depth)

    def _unsized(self, trend: Trend, asked: dict[int, int]) -> list[int]:
        """Return the distances at which a cue that left the screen needs more contexts."""
        judged, basis = trend.basis.judged, trend.basis
        if trend.screen is None or trend.screen.found_at is None or not judged:
            return _open_at(trend)
        wanted, far = [], basis.by_distance[judged[-1]]
        if far and max(far.high - far.value, far.value - far.low) > self._margin:
            wanted.append(judged[-1])
        if not any(above(level) or below(level) for level in basis.levels()):
            found_at = trend.screen.found_at
            if found_at in judged and asked[found_at] < _CONFIRMING * self._scale:
                wanted.append(found_at)
            return [*wanted, *_open_at(trend)]
        if len(judged) > 1 and self._has_open_shape(trend):
            wanted += [judged[0], judged[-1]]
        return wanted

    def _has_open_shape(self, trend: Trend) -> bool:
        """Say whether more contexts could show that the pull is a switch, or that it is constant."""
        growth, switch = trend.basis.growth, trend.switch
        if growth is None or switch is None or open_question(trend, verdict_of(trend)) is None:
            return False
        if (far := trend.basis.by_distance[trend.basis.judged[-1]]) is None or far.value < self._margin:
            return False  # The shape of so small a pull is out of reach.
        # This is how much narrower the intervals would be at the limit.
        narrowing = math.sqrt(growth.n / (_MOST_SIZING * self._scale))
        may_switch = (
            trend.plans_near and switch.high > 0 and switch.value > -narrowing * (switch.high - switch.value)
        )
        may_be_constant = abs(growth.value) + narrowing * (growth.high - growth.low) / 2 < self._margin
        return may_switch or (may_be_constant and seems_level(trend))

    def _together(self, group: Sequence[str]) -> Panel | None:
        """Return the screen's trials of exactly this group, under one condition."""
        conditions = conditions_for(self._arm, group)
        blocks = {one for one in self._blocks if one.stage == "screen" and one.conditions == conditions}
        trials = trials_of_blocks(self._arm, self._seen, blocks.__contains__)
        return panel_in(self._arm, trials, [TOGETHER]) if trials else None

    def _breaks_the_task(self, group: Sequence[str]) -> bool:
        """Say whether the cues keep the model from the fork even near the goal. One of them may hide the others."""
        near, panel = self._places.near, self._together(group)
        if len(group) == 1 or panel is None or near not in panel.distances or not self._horizon.has_curve:
            return False
        picks = panel.count(["right", "distractor"], TOGETHER, [near])
        plans = on_the_curve(self._horizon, near) >= panel.halfway
        return plans and picks < ON_TASK * panel.count(OUTCOMES, TOGETHER, [near])

    def _disruption(self, group: Sequence[str]) -> Block | None:
        near, suspects = self._places.near, []
        for cue in group:
            if BASE in sides_of(self._arm, cue) or not self._trends[cue] or self._trends[cue][0].untestable:
                continue
            found, asked = self._trends[cue][0].disruption, self._asked("disruption", [cue], near)
            if not asked:
                is_open = self._costs_success(group)
            else:
                is_open = found is not None and found.value >= MARGIN and not above(found)
            if is_open and asked < _MOST_DISRUPTION * self._scale:
                suspects.append(cue)
        conditions = (BASE, *(side for cue in suspects for side in sides_of(self._arm, cue)))
        return Block(_DISRUPTION_ROUND, (near,), conditions, "disruption", self._depth) if suspects else None

    def _costs_success(self, group: Sequence[str]) -> bool:
        """Say whether success with these cues seems lower than on the curve, near the goal or up to the horizon."""
        if (panel := self._together(group)) is None or not self._horizon.has_curve:
            return False
        shortfall = variance = trials = 0.0
        for distance in dict.fromkeys((self._places.near, self._places.middle)):
            if distance in panel.distances:
                successes, count = (float(part.sum()) for part in panel.parts("success", TOGETHER, distance))
                expected = on_the_curve(self._horizon, distance)
                shortfall, trials = shortfall + expected * count - successes, trials + count
                variance += count * expected * (1 - expected)
                if shortfall > max(_ALARM_Z * math.sqrt(variance), _ALARM_LOSS * trials):
                    return True
        return False


def _open_at(trend: Trend) -> list[int]:
    screen: Screen | None = trend.screen
    return screen.open_at if screen and not trend.untestable else []


def in_words(blocks: Sequence[Block]) -> str:
    """Say what a round of this stage does, for the progress line."""
    verbs = {"screen": "screening", "pull": "sizing the pull of", "disruption": "checking for disruption by"}
    return "; ".join(f"{verbs[block.stage]} {', '.join(cues_of(block))}" for block in blocks)
