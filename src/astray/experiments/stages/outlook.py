"""A guess at the blocks that `measure` has yet to ask, for the forecast and the progress line."""

from collections import Counter
from typing import NamedTuple

from astray.experiments.base import Arm, Block, Circumstances, Length
from astray.experiments.stages.controls import PASSED_OVER
from astray.experiments.stages.cues import GLANCE_TRIALS, screen_block, sizing_block
from astray.experiments.stages.groups import groups_of
from astray.stats.controls import FIRST_LOOK
from astray.stats.horizons import Horizon
from astray.stats.levels import ASKED_BRANCHES, TRIALS_A_DISTANCE
from astray.stats.screen import USUAL_MARGIN, margin_for
from astray.stats.search import places_in
from astray.task.heuristics import BASE, DIRECT

USUAL_HORIZON = 8


class Sizes(NamedTuple):
    search: int
    """The search takes this many trials."""
    screen: int
    """Each group of cues takes this many trials far from the goal."""
    pull: int
    """One cue that pulls takes this many contexts."""


SIZES: dict[Length, Sizes] = {
    "short": Sizes(200, 340, 0),
    "usual": Sizes(256, 400, 24),
    "long": Sizes(360, 520, 48),
}
"""These are for the usual precision. Most runs of docs/calibration.md lie between the short and the long."""


_FITTED_SPREAD, _UNKNOWN_SPREAD = 1.25, 2.5


def expected_horizon(horizon: Horizon | None, length: Length = "usual") -> int:
    """Guess where the search will end. A short run has a horizon on the low side, and a long one on the high."""
    reach: float = USUAL_HORIZON
    spread = _UNKNOWN_SPREAD
    if horizon and (fitted := horizon.fitted.value or horizon.fitted.high):
        reach, spread = fitted, _FITTED_SPREAD
    elif horizon and horizon.fitted.low:
        reach = max(USUAL_HORIZON, horizon.farthest)
    return max(1, round(reach * {"short": 1 / spread, "usual": 1, "long": spread}[length]))


def blocks_to_come(
    arm: Arm, reach: int, length: Length, circumstances: Circumstances, stage: str = "search"
) -> list[Block]:
    """Return a run's blocks from this stage on, for a horizon of `reach`, less as many trials as each has had."""
    done: Counter[str] = Counter()
    for block in arm.blocks:
        done[block.stage] += block.trials
    over = {"search": (), "controls": ("search",), "cues": ("search", "controls", "fit")}[stage]
    blocks = []
    for block in _whole_run(arm, reach, SIZES[length], circumstances):
        each = block.trials // block.n
        had = min(block.n, done[block.stage] // each)
        done[block.stage] -= had * each
        if had < block.n and block.stage not in over:
            blocks.append(block._replace(n=block.n - had))
    return blocks


def _whole_run(arm: Arm, reach: int, sizes: Sizes, circumstances: Circumstances) -> list[Block]:
    cap, precision = arm.stopping.cap, arm.stopping.precision
    depth = min(max(4, 2 * reach), cap)
    places, reach = places_in(depth), min(reach, depth)
    around = tuple(sorted({max(1, reach * 3 // 4), reach}))
    searched = sizes.search * (0.2 / precision) ** 2
    blocks = [Block(max(1, round(searched / ASKED_BRANCHES / len(around))), around)]

    asks_directly = circumstances.reads_words and arm.question == "step"
    conditions = (BASE, DIRECT) if asks_directly else (BASE,)
    ends = tuple(sorted({places.near, depth}))
    blocks.append(Block(FIRST_LOOK, ends, conditions, "controls", depth, arm.branches))
    probes = {one for one in PASSED_OVER if one < places.near}
    if circumstances.reads_words:  # A small network's window holds no more than the depth.
        probes |= {min(cap, 3 * depth // 2), min(cap, 3 * depth)} - {depth}
    blocks += [Block(TRIALS_A_DISTANCE // ASKED_BRANCHES, (one,), stage="fit") for one in sorted(probes)]

    scale, groups = (USUAL_MARGIN / margin_for(precision)) ** 2, groups_of(arm)
    for group in groups:
        one = screen_block(arm, group, 1, [depth], depth)
        blocks.append(one._replace(n=round(scale * sizes.screen / one.trials)))
        if arm.stopping.pull:
            # The gate bounds a pull at the nearer distances too, and a finer limit takes more trials.
            gated = screen_block(arm, group, 1, places, depth)
            trials = sizes.screen * len(places) * (USUAL_MARGIN / arm.stopping.pull) ** 2
            blocks.append(gated._replace(n=max(1, round((trials - sizes.screen) / gated.trials))))
        blocks.append(screen_block(arm, group, GLANCE_TRIALS // one.trials, places[:2], depth))
    if groups and sizes.pull:
        blocks.append(sizing_block(arm, groups[0][0], round(scale * sizes.pull), places, depth))
    return blocks
