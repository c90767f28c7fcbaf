"""`astray measure` searches adaptively for the horizon, and then tests each cue near and far.

A context is as deep as its farthest question. `stats/search.py` has the rules. It is imported on use,
because every start of the command line imports this file.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

from astray.experiments.base import Arm, Block, Experiment, Length, Proposal, Stopped, Twin, short_set
from astray.experiments.mirror import HISTORY, MIRROR_CUES, MirrorFactors, mirror_chance, mirrored_twins
from astray.observations import Observation
from astray.stats.levels import ASKED_BRANCHES, TRIALS_A_DISTANCE
from astray.task.draw import Draw
from astray.task.heuristics import BASE, cue_of, cues_in, repelling

if TYPE_CHECKING:
    from astray.stats.horizons import Horizon
    from astray.stats.panel import Panel
    from astray.stats.trends import Trend

_PLAIN = (BASE,)
_LENGTHS = {"short": (64, 25), "usual": (256, 200), "long": (512, 400)}
"""A dry run assumes this many trials to find the horizon, and this many problems to settle the cues."""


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
        first = Block(TRIALS_A_DISTANCE // ASKED_BRANCHES, (1, 2), _PLAIN)
        return super().arms(arm.model_copy(update={"n": 0}).extended([first]))

    def examples(self, arm: Arm, number: int) -> str:
        return short_set(arm, number)

    def typical(
        self, arm: Arm, seen: Sequence[Observation] = (), length: Length = "usual"
    ) -> tuple[Arm, str]:
        from astray.stats.panel import panel_of

        found = self.horizon(arm, panel_of(seen, arm.conditions, 1 - self.chance(arm))) if seen else None
        reach, basis = 8, ""
        if found and (found.fitted.value or found.fitted.high):
            reach = round(found.fitted.value or found.fitted.high or 0)
            basis = f" (so far {found.in_brief()})"
        elif found and found.fitted.low:
            reach = max(reach, found.farthest)
            basis = f" (so far {found.in_brief()}, and it may be far more)"
        far = min(max(4, 2 * reach), arm.stopping.cap)
        trials, contexts = _LENGTHS[length]
        searched = sum(one.n for one in arm.blocks if one.conditions == _PLAIN)
        asked = sum(one.n * len(one.distances) for one in arm.blocks if one.conditions == _PLAIN)
        near = tuple(sorted({max(1, min(reach, far) * 3 // 4), min(reach, far)}))
        blocks = [Block((trials // ASKED_BRANCHES - asked) // len(near), near, _PLAIN)]
        if arm.conditions != _PLAIN:
            pair = tuple(sorted({max(2, min(reach, far) // 2), far}))
            blocks.append(Block(contexts - (arm.n - searched), pair, arm.conditions))
        (few, fewest), (many, most) = _LENGTHS["short"], _LENGTHS["long"]
        words = f"a horizon of {reach}{basis}, {few} to {many} trials to find it"
        if len(blocks) > 1:
            words += f" and {fewest} to {most} contexts for the cues"
        return arm.extended([one for one in blocks if one.n > 0]), f"{words}. Tokens grow with the horizon"

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        block = next(block for block, indices in _placed(arm) if index in indices)
        # A cued twin has a context of its own, so a second branch would share nothing.
        branches = range(1, 1 + (ASKED_BRANCHES if block.conditions == _PLAIN else 1))
        questions = product(branches, block.distances)
        return list(mirrored_twins(arm, index, max(block.distances), questions, block.conditions))

    def horizon(self, arm: Arm, panel: "Panel") -> "Horizon | None":
        """Fit the horizon without the problems of the cue tests, whose contexts are deeper than their near question."""
        from astray.stats.horizons import horizon_of

        own = _part(arm, panel, lambda block: block.conditions == _PLAIN)
        return horizon_of(own, searched=True, example_sets=arm.example_sets) if own.problems else None

    def trend(self, arm: Arm, panel: "Panel", cue: str, *, repels: bool) -> "Trend":
        from astray.stats.search import sequential_trend

        pair = _last_tested(arm)
        own = _part(arm, panel, lambda block: cue in block.conditions and block.distances == pair)
        return sequential_trend(own, cue, repels=repels, cues=len(cues_in(arm.conditions)))

    def propose(self, arm: Arm, seen: Sequence[Observation]) -> Proposal:
        from astray.stats import search
        from astray.stats.panel import panel_of

        panel, cap = panel_of(seen, arm.conditions, 1 - self.chance(arm)), arm.stopping.cap
        horizon = self.horizon(arm, panel)
        if horizon is None:
            return Proposal()
        status = f"Horizon {horizon.in_brief()}"
        if not search.ending(horizon, arm.stopping.precision, cap):
            asked = search.next_contexts(horizon, cap, Draw(arm.seed, arm.n, "measure/search"), arm.repeats)
            blocks = [Block(count, distances, _PLAIN) for distances, count in sorted(asked.items())]
            return Proposal(blocks, status)

        if horizon.limited_by and not horizon.fitted.low:
            # So many replies are lost, even next to the goal, that no cue can be tested.
            return Proposal([], status)

        # After a finer search, the tests so far still stand if their distances lie on either side of the horizon.
        pair, last = search.cue_distances(horizon, cap), _last_tested(arm)
        if last and last[-1] > arm.stopping.farthest:
            return Proposal([], status)
        if last and last[0] < (horizon.fitted.value or 0) < last[-1] <= cap:
            pair = last
        wanted: dict[int, list[str]] = {}
        for cue in cues_in(arm.conditions):
            done = sum(one.n for one in arm.blocks if cue in one.conditions and one.distances == pair)
            if done and pair == last:
                trend = self.trend(arm, panel, cue, repels=bool(repelling([cue])))
                if search.is_settled(replace(trend, avoiding_is_valid=cue in arm.spoiling_cues())):
                    continue
            if done < search.LOOKS[-1]:
                wanted.setdefault(min(look for look in search.LOOKS if look > done) - done, []).append(cue)
        blocks = [
            Block(count, pair, tuple(name for name in arm.conditions if cue_of(name) in (BASE, *cues)))
            for count, cues in wanted.items()
        ]
        tested_cues = ", ".join(cue for cues in wanted.values() for cue in cues)
        return Proposal(blocks, f"{status}; testing {tested_cues}")

    def why_stopped(self, arm: Arm, seen: Sequence[Observation]) -> Stopped | None:
        from astray.stats import search
        from astray.stats.panel import panel_of

        horizon = self.horizon(arm, panel_of(seen, arm.conditions, 1 - self.chance(arm))) if seen else None
        if horizon is None:
            return None
        ending = search.ending(horizon, arm.stopping.precision, arm.stopping.cap)
        if ending == "out of reach":
            return "window" if arm.stopping.cap < arm.stopping.farthest else "max-distance"
        return "most-trials" if ending in ("most trials", None) else "settled"


def _placed(arm: Arm) -> Iterator[tuple[Block, range]]:
    """Yield each block with the indices of its problems."""
    start = 0
    for block in arm.blocks:
        yield block, range(start, start + block.n)
        start += block.n


def _part(arm: Arm, panel: "Panel", wanted: Callable[[Block], bool]) -> "Panel":
    """Return the part of the panel that comes from the wanted blocks."""
    indices = {index for block, own in _placed(arm) if wanted(block) for index in own}
    return panel.only([index for index in panel.problems if index in indices]).trimmed()


def _last_tested(arm: Arm) -> tuple[int, ...]:
    """Return the distances of the latest cue test, if there was one."""
    return next((block.distances for block in reversed(arm.blocks) if block.conditions != _PLAIN), ())
