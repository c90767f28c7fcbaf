"""The second stage of `measure` runs the controls. `stats/controls.py` judges them.

The size of the context, the taste and the direct question share their first contexts, which are twice as deep as
the horizon. The fit is checked at distances that the search passed over, and at some far beyond it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from astray.experiments.base import Arm, Block, Circumstances, Stage
from astray.experiments.stages.search import (
    LEAST_ROOM,
    depth_of,
    horizon_by_size,
    is_off_task_at,
    panel_in,
    trials_of_blocks,
    yardstick,
)
from astray.observations import LOST, OUTCOMES, ForkObservation, Observation
from astray.stats.controls import (
    FIRST_LOOK,
    Control,
    ControlName,
    WhyNotRun,
    direct_control,
    rise_control,
    size_control,
    suspected_rise,
    taste_control,
)
from astray.stats.horizons import Horizon
from astray.stats.levels import ASKED_BRANCHES, RIGHT_TO_PASS, TRIALS_A_DISTANCE
from astray.stats.search import places_in
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE, DIRECT

PASSED_OVER = (5, 11, 23, 47, 95, 191, 383)
"""The search doubles the distance, so it passes over these on its way."""
_ALSO_PASSED_OVER = (3, 7)
_FAR_BEYOND = (1.5, 3)
"""The fit is also checked at these multiples of the depth, which are 3 and 6 times the horizon."""
_MOST_RISES = 3
_READ = [outcome for outcome in OUTCOMES if outcome not in LOST]
_SHARING: tuple[ControlName, ...] = ("context-size", "taste", "direct-question")


class Controls:
    """These are the controls of one arm, as its trials so far leave them."""

    def __init__(
        self, arm: Arm, seen: Sequence[Observation], horizon: Horizon, circumstances: Circumstances
    ) -> None:
        horizon = yardstick(arm, seen, horizon)
        self._arm, self._horizon, self._circumstances = arm, horizon, circumstances
        self._seen = [one for one in seen if isinstance(one, ForkObservation)]
        self._depth = depth_of(arm, horizon)
        self._reach = horizon.fitted.value or horizon.fitted.high

    @cached_property
    def results(self) -> list[Control]:
        size, taste, direct = map(self._shared_control, _SHARING)
        return [size, self._fit[0], taste, direct]

    def next_blocks(self) -> list[Block]:
        """The far checks of the fit wait for the first round, since they may not fit the model's window."""
        size, _, taste, direct = (one.status == "open" for one in self.results)
        distances: tuple[int, ...] = (self._near,) if size else ()
        if taste or direct:
            distances += (self._beyond,)
        if not distances:
            return self._fit[1]
        conditions = (BASE, DIRECT) if direct else (BASE,)
        shared = Block(FIRST_LOOK, distances, conditions, "controls", self._depth, self._arm.branches)
        return [shared, *self._fit[1]] if self._own("controls") else [shared]

    def _own(self, stage: Stage) -> list[Block]:
        return [block for block in self._arm.blocks if self._is_own(block, stage)]

    def _is_own(self, block: Block, stage: Stage) -> bool:
        return block.stage == stage and (stage != "controls" or block.depth == self._depth)

    @property
    def _near(self) -> int:
        near = places_in(self._depth).near
        return near if near <= 0.8 * (self._reach or near) else 1

    @property
    def _beyond(self) -> int:
        """Return twice the horizon. Under a horizon of 2, the contexts are deeper than that."""
        return (
            min(self._depth, max(2, round(2 * (self._reach or self._depth))))
            if self._depth <= 4
            else self._depth
        )

    def _shared_control(self, name: ControlName) -> Control:
        if why := self._why_not_run(name):
            return Control(name, "not-run", why)
        distance = self._near if name == "context-size" else self._beyond
        condition = DIRECT if name == "direct-question" else BASE
        trials = trials_of_blocks(self._arm, self._seen, lambda block: self._is_own(block, "controls"))
        if not any((one.distance, one.condition) == (distance, condition) for one in trials):
            return Control(name, "open")
        panel = panel_in(self._arm, trials, (BASE, DIRECT))
        if name == "context-size":
            return size_control(panel, horizon_by_size(self._arm, self._seen), distance)
        if name == "taste":
            return taste_control(panel, trials, self._horizon, distance)
        return direct_control(panel, self._horizon, distance)

    def _why_not_run(self, name: ControlName) -> WhyNotRun | None:
        horizon, arm = self._horizon, self._arm
        if not self._circumstances.runs_controls:
            return "earlier-release"
        if horizon.limited_by:
            return "lost-replies"
        if horizon.off_task and name != "direct-question":
            return "off-task"
        if name == "poor-fit":
            return "off-task" if is_off_task_at(arm, self._seen, 2) else None
        if self._reach is None:
            return "never-fails" if horizon.fitted.low else "no-horizon"
        if name == "context-size" and horizon.fitted.value is None:
            return "never-succeeds"
        if name == "taste" and not horizon.panel.scored:
            return "protocol"
        if name == "taste" and arm.branches > 2:
            return "branches"
        if name == "direct-question":
            if arm.question == "direct":
                return "asked-directly"
            if not self._circumstances.reads_words:
                return "model"
            # A report may lack a plugin's domain, and then goes by whether the question was asked.
            topics = DOMAINS.get(arm.domain)
            if not (topics[0].has_direct_question if topics else DIRECT in arm.asked_conditions):
                return "domain"
        return self._what_caps_the_distance if self._depth < LEAST_ROOM * self._reach else None

    @property
    def _what_caps_the_distance(self) -> WhyNotRun:
        return "window" if self._arm.stopping.cap < self._arm.stopping.farthest else "max-distance"

    @cached_property
    def _fit(self) -> tuple[Control, list[Block]]:
        """Return the control of the fit, and the blocks that it still needs."""
        if why := self._why_not_run("poor-fit"):
            return Control("poor-fit", "not-run", why), []
        rises = self._rises()
        if failed := next((one for one in rises if one.status in ("failed", "undecided")), None):
            return failed, []
        if unasked := self._unasked_probes():
            return Control("poor-fit", "open"), unasked
        tried = [(one.nearer or 0, one.distance or 0) for one in rises]
        panel, pair = panel_in(self._arm, self._in_contexts_of_their_size()), None
        if rises and rises[-1].status == "open":
            pair = tried[-1]
        elif len(rises) < _MOST_RISES:
            pair = suspected_rise(panel, tried)
        if pair and pair[-1] <= self._arm.stopping.cap:
            return Control("poor-fit", "open"), [Block(FIRST_LOOK, (one,), stage="rise") for one in pair]
        farthest = max((one for one in panel.distances if panel.count(_READ, BASE, [one])), default=0)
        if self._reach and farthest <= 2 * self._reach:
            was_asked_farther = panel.distances[-1] > 2 * self._reach
            return Control(
                "poor-fit", "not-run", "lost-replies" if was_asked_farther else self._what_caps_the_distance
            ), []
        return Control("poor-fit", "held", distance=farthest), []

    def _unasked_probes(self) -> list[Block]:
        cap, contexts = self._arm.stopping.cap, TRIALS_A_DISTANCE // ASKED_BRANCHES
        if self._reach or self._horizon.flat:
            wanted = {one for one in PASSED_OVER if one < places_in(self._depth).near}
            wanted |= {
                far for times in _FAR_BEYOND if (far := min(cap, round(times * self._depth))) > self._depth
            }
        else:
            # A model that never fails has no other control, and may be careless anywhere.
            wanted = {one for one in (*_ALSO_PASSED_OVER, *PASSED_OVER) if one < self._horizon.farthest}
            contexts *= 2
        asked = Counter(block.deepest for block in self._own("fit"))
        # One look cannot tell a lucky distance far beyond the horizon from one where the model is right again.
        lucky = {one for one in wanted if one > self._depth and asked[one] == 1 and self._passes_at(one)}
        distances = sorted(lucky | {one for one in wanted if not asked[one]})
        return [Block(contexts, (one,), stage="fit") for one in distances if one <= cap]

    def _passes_at(self, distance: int) -> bool:
        probes = trials_of_blocks(self._arm, self._seen, lambda block: block.stage == "fit")
        right = sum((one.distance, one.outcome) == (distance, "right") for one in probes)
        return right >= RIGHT_TO_PASS * self._arm.repeats

    def _in_contexts_of_their_size(self) -> list[ForkObservation]:
        """Return the steps with no cue, without the near ones that were asked in deep contexts."""
        trials = trials_of_blocks(
            self._arm, self._seen, lambda block: block.stage in ("search", "fit", "rise")
        )
        deep = trials_of_blocks(self._arm, self._seen, lambda block: self._is_own(block, "controls"))
        trials += [one for one in deep if one.distance == self._depth]
        return [one for one in trials if one.condition == BASE]

    def _rises(self) -> list[Control]:
        """Judge each suspected rise. Its blocks come in pairs, the nearer distance first."""
        placed = [(block.deepest, own) for block, own in self._arm.placed_blocks() if block.stage == "rise"]
        contexts: dict[tuple[int, int], set[int]] = {}
        for (nearer, first), (farther, second) in zip(placed[::2], placed[1::2], strict=False):
            contexts.setdefault((nearer, farther), set()).update(first, second)
        rises = []
        for (nearer, farther), indices in contexts.items():
            trials = [one for one in self._seen if one.problem in indices]
            if {one.distance for one in trials} == {nearer, farther}:
                rises.append(rise_control(panel_in(self._arm, trials), nearer, farther))
            else:
                rises.append(Control("poor-fit", "open", distance=farther, nearer=nearer))
        return rises
