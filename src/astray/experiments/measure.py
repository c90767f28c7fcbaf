"""`astray measure` searches for the horizon, checks it with controls, and then tests the cues.

`stages/` has a file for each. They are imported on use, because every start of the command line imports this file.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from astray.experiments.base import (
    Arm,
    Block,
    Circumstances,
    Experiment,
    Length,
    Proposal,
    Stopped,
    Twin,
    short_set,
)
from astray.experiments.mirror import HISTORY, MIRROR_CUES, MirrorFactors, mirror_chance, mirrored_twins
from astray.observations import Observation
from astray.stats.levels import ASKED_BRANCHES, TRIALS_A_DISTANCE
from astray.task.heuristics import DIRECT, cues_in

if TYPE_CHECKING:
    from astray.stats.controls import Control
    from astray.stats.horizons import Horizon
    from astray.stats.panel import Panel, Pick
    from astray.stats.trends import Trend

_FIRST_BLOCK = Block(TRIALS_A_DISTANCE // ASKED_BRANCHES, (1, 2))


class MeasureExperiment(Experiment):
    name = "measure"
    rank = 0
    measures_horizon = True
    adaptive = True
    usual_cues = MIRROR_CUES
    # Worked examples can move a horizon. With about a set for each context, the interval allows for that.
    example_sets = 64
    examples_a_set = 2

    class Factors(MirrorFactors):
        history = replace(HISTORY, default=0)

    def chance(self, arm: Arm) -> float:
        return mirror_chance(arm)

    def arms(self, arm: Arm) -> list[Arm]:
        return super().arms(arm.model_copy(update={"n": 0}).extended([_FIRST_BLOCK]))

    def examples(self, arm: Arm, number: int) -> str:
        return short_set(arm, number)

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        block = next(block for block, indices in arm.placed_blocks() if index in indices)
        questions = [
            (branch + 1, distance) for branch in range(block.branches) for distance in block.distances
        ]
        asked = set(block.questions)
        twins = mirrored_twins(arm, index, block.deepest, questions, block.conditions)
        return [twin for twin in twins if (twin.forks[0].distance, twin.condition) in asked]

    def propose(self, arm: Arm, seen: Sequence[Observation], circumstances: Circumstances) -> Proposal:
        from astray.experiments.stages.outlook import blocks_to_come, expected_horizon
        from astray.experiments.stages.search import searched_horizon

        if (horizon := searched_horizon(arm, seen)) is None:
            return Proposal()
        stage, doing, blocks = _next_round(arm, seen, horizon, circumstances)
        if not blocks:
            return Proposal([], f"Horizon {horizon.in_brief()}")
        later = blocks_to_come(arm.extended(blocks), expected_horizon(horizon), "usual", circumstances, stage)
        status = f"Horizon {horizon.in_brief()}; {doing}"
        return Proposal(blocks, status, arm.repeats * sum(block.trials for block in later), stage == "cues")

    def typical(
        self, arm: Arm, seen: Sequence[Observation], length: Length, circumstances: Circumstances
    ) -> tuple[Arm, str]:
        from astray.experiments.stages.outlook import SIZES, blocks_to_come, expected_horizon
        from astray.experiments.stages.search import searched_horizon

        if len(arm.blocks) == 1 and arm.like:
            words = "the earlier run's trials. A model whose horizon has moved takes up to as many again"
            followed = arm.extended(arm.like[1:] * (2 if length == "long" else 1))
            if not arm.stopping.pull:
                return followed, words
            reach = max(block.deepest for block in arm.like) // 2
            gated = blocks_to_come(followed, max(1, reach), length, circumstances, "cues")
            return followed.extended(gated), f"{words}, and --require-pull asks more"
        horizon, basis = searched_horizon(arm, seen), ""
        if horizon and any(horizon.fitted):
            more = "" if horizon.fitted.value or horizon.fitted.high else ", and it may be far more"
            basis = f" (so far {horizon.in_brief()}{more})"
        reach, sizes = expected_horizon(horizon, length), SIZES[length]
        words = f"a horizon of {reach}{basis}, {sizes.search} trials to find it"
        if cues_in(arm.conditions):
            words += f", {sizes.screen} to screen the cues, and one cue that pulls"
        whole = arm.extended(blocks_to_come(arm, reach, length, circumstances))
        return whole, f"{words}. Tokens grow with the horizon"

    def split(self, arm: Arm, seen: Sequence[Observation]) -> tuple[Sequence[Observation], list[Observation]]:
        from astray.experiments.stages.search import is_second_search, second_search_in, trials_of_blocks

        own = trials_of_blocks(arm, seen, lambda block: not is_second_search(block))
        return own, second_search_in(arm, seen)

    def horizon(self, arm: Arm, seen: Sequence[Observation], panel: "Panel") -> "Horizon | None":
        from astray.experiments.stages.search import searched_horizon

        return searched_horizon(arm, seen)

    def controls(
        self, arm: Arm, seen: Sequence[Observation], circumstances: Circumstances
    ) -> list["Control"]:
        from astray.experiments.stages.controls import Controls
        from astray.experiments.stages.search import searched_horizon

        horizon = searched_horizon(arm, seen)
        return Controls(arm, seen, horizon, circumstances).results if horizon else []

    def trend(self, arm: Arm, seen: Sequence["Pick"], panel: "Panel", cue: str, *, repels: bool) -> "Trend":
        from astray.experiments.stages.cues import trend_of_cue, untested

        return trend_of_cue(arm, seen, cue, repels=repels) or untested(panel, cue, repels=repels)

    def why_stopped(self, arm: Arm, seen: Sequence[Observation]) -> Stopped | None:
        from astray.experiments.stages.search import searched_horizon
        from astray.stats import search

        if (horizon := searched_horizon(arm, seen)) is None:
            return None
        ending = search.ending(horizon, arm.stopping.precision, arm.stopping.cap)
        if ending == "out of reach":
            return "window" if arm.stopping.cap < arm.stopping.farthest else "max-distance"
        return "most-trials" if ending in ("most trials", None) else "settled"


def _next_round(
    arm: Arm, seen: Sequence[Observation], horizon: "Horizon", circumstances: Circumstances
) -> tuple[str, str, list[Block]]:
    """Return the first stage that is not finished, what it does in words, and its blocks."""
    from astray.experiments.stages.controls import Controls
    from astray.experiments.stages.cues import Cues, in_words
    from astray.experiments.stages.search import (
        depth_of,
        next_search_blocks,
        searched_horizon,
        second_search_in,
        yardstick,
    )

    if blocks := next_search_blocks(arm, horizon):
        return "search", "searching", blocks
    laid_out_by = yardstick(arm, seen, horizon)
    # The first holds if replies are lost even next to the goal, and the second after a lower --max-distance.
    if (horizon.limited_by and not horizon.fitted.low) or depth_of(arm, laid_out_by) > arm.stopping.farthest:
        return "cues", "", []

    controls = Controls(arm, seen, horizon, circumstances)
    if blocks := controls.next_blocks():
        return "controls", "running the controls", blocks
    can_say = any(one.name == "direct-question" and one.status == "failed" for one in controls.results)
    if can_say and not circumstances.asks_directly:
        second = searched_horizon(arm, second_search_in(arm, seen))
        first_round = [_FIRST_BLOCK._replace(conditions=(DIRECT,))]
        if blocks := next_search_blocks(arm, second, DIRECT) if second else first_round:
            return "cues", "searching under the direct question", blocks

    blocks = Cues(arm, seen, laid_out_by).next_blocks()
    return "cues", in_words(blocks), blocks
