"""The first stage of `measure` searches for the horizon. `stats/search.py` has its rules."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from astray.experiments.base import Arm, Block
from astray.observations import Observation
from astray.stats import search
from astray.stats.horizons import Horizon, horizon_of
from astray.stats.panel import Panel, Pick, panel_of
from astray.task.draw import Draw
from astray.task.heuristics import BASE, DIRECT

P = TypeVar("P", bound=Pick)

LEAST_ROOM = 1.5
"""A control needs contexts that are this many times as deep as the horizon."""
_STILL_STANDS = 1.5
"""After a finer search, the controls and cues so far still stand if their depth is off by less than this factor."""


def trials_of_blocks(arm: Arm, seen: Sequence[P], wanted: Callable[[Block], bool]) -> list[P]:
    indices = {index for block, own in arm.placed_blocks() if wanted(block) for index in own}
    return [one for one in seen if one.problem in indices]


def panel_in(arm: Arm, seen: Sequence[Pick], conditions: Sequence[str] = (BASE,)) -> Panel:
    return panel_of(seen, conditions, 1 / arm.branches)


def is_second_search(block: Block) -> bool:
    return block.stage == "search" and block.conditions == (DIRECT,)


def second_search_in(arm: Arm, seen: Sequence[Observation]) -> list[Observation]:
    """Return the trials of the search under the direct question, labelled like those of any search."""
    return [one._replace(condition=BASE) for one in trials_of_blocks(arm, seen, is_second_search)]


def searched_horizon(arm: Arm, seen: Sequence[Observation]) -> Horizon | None:
    """Fit the horizon to the search alone, since later stages ask near goals in deep contexts."""
    own = [
        one
        for one in trials_of_blocks(arm, seen, lambda block: block.stage == "search")
        if one.condition == BASE
    ]
    return _fit(arm, own) if own else None


def horizon_by_size(arm: Arm, seen: Sequence[Observation]) -> Horizon:
    """Fit the search's success against the depth of each context, in place of the distance that was asked."""
    depths = {
        index: block.deepest for block, own in arm.placed_blocks() if block.stage == "search" for index in own
    }
    own = [
        one._replace(distance=depths[one.problem])
        for one in seen
        if one.problem in depths and one.condition == BASE
    ]
    return _fit(arm, own)


def yardstick(arm: Arm, seen: Sequence[Observation], horizon: Horizon) -> Horizon:
    """Return the horizon that the later stages are laid out by.

    The search asks several distances of one context. So if the size of the context is what limits a model, its
    success may seem flat in the distance, while it falls clearly with the size.
    """
    if horizon.clear or horizon.limited_by:
        return horizon
    by_size = horizon_by_size(arm, seen)
    return by_size if by_size.clear and by_size.fitted.value else horizon


def _fit(arm: Arm, seen: Sequence[Observation]) -> Horizon:
    sets = map(arm.example_set, sorted({one.problem for one in seen}))
    return _fitted(tuple(seen), arm.branches, tuple(sets))


# Every round of the later stages needs the same fit.
@lru_cache(maxsize=8)
def _fitted(seen: tuple[Observation, ...], branches: int, sets: tuple[int, ...]) -> Horizon:
    return horizon_of(panel_of(seen, [BASE], 1 / branches), searched=True, sets=sets)


def is_off_task_at(arm: Arm, seen: Sequence[Observation], distance: int) -> bool:
    """Say whether the model is away from the fork in its trials with no cue at this distance, if there are any."""
    own = [one for one in seen if (one.condition, one.distance) == (BASE, distance)]
    return bool(own) and panel_in(arm, own).off_task(BASE, distance)


def next_search_blocks(arm: Arm, horizon: Horizon, condition: str = BASE) -> list[Block]:
    """Return the next round of a search, which is empty once the search has ended."""
    cap = arm.stopping.cap
    if search.ending(horizon, arm.stopping.precision, cap):
        return []
    asked = search.next_contexts(horizon, cap, Draw(arm.seed, arm.n, "measure/search"), arm.repeats)
    return [Block(count, distances, (condition,)) for distances, count in sorted(asked.items())]


def latest_depth(arm: Arm) -> int | None:
    """Return the depth of the latest contexts of the controls or the cues, if there are any."""
    return next((block.depth for block in reversed(arm.blocks) if block.depth), None)


def depth_of(arm: Arm, horizon: Horizon) -> int:
    """Return how deep the contexts of the controls and the cues are to be."""
    wanted, latest = search.depth_for(horizon, arm.stopping.cap), latest_depth(arm)
    if latest is None or latest > arm.stopping.farthest:
        return latest or wanted
    shallowest = min(wanted, max(wanted / _STILL_STANDS, LEAST_ROOM * (horizon.fitted.value or 0)))
    return latest if shallowest <= latest <= min(_STILL_STANDS * wanted, arm.stopping.cap) else wanted
