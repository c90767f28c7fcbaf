"""Whether the arms in a saved file are ones that a command could have made."""

from collections.abc import Sequence

from astray.config.options import Whole
from astray.config.run import FARTHEST, SIZE, MeasureOptions, RunOptions
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.task.heuristics import BASE

_DISTANCE = Whole(1, FARTHEST)


def check_arms(arms: Sequence[Arm]) -> None:
    """Raise a `ValueError` that names the first fault."""
    identities = [arm.identity for arm in arms]
    if any(identities.count(identity) > 1 for identity in identities):
        raise ValueError("an arm is listed twice")
    for arm in arms:
        try:
            _check_ranges(arm)
        except UsageError as error:
            raise ValueError(str(error).rstrip(".")) from None
        _check_parts(arm)


def _check_ranges(arm: Arm) -> None:
    """Each number lies within the bounds of the option that sets it."""
    SIZE("n", arm.n)
    RunOptions.declared()["repeats"].parse("repeats", arm.repeats)
    for name, factor in arm.design.Factors.offered().items():
        if isinstance(factor.parse, Whole):
            factor.parse(name, getattr(arm, name, factor.default))
    for distance in arm.distances:
        Whole(1, arm.max_distance)("a distance", distance)
    for block in arm.blocks:
        SIZE("a block's size", block.n)
        for distance in block.distances:
            _DISTANCE("a distance", distance)
    MeasureOptions.declared()["precision"].parse("precision", arm.stopping.precision)
    MeasureOptions.declared()["max_distance"].parse("farthest", arm.stopping.farthest)
    if arm.stopping.window is not None:
        _DISTANCE("window", arm.stopping.window)


def _check_parts(arm: Arm) -> None:
    if len(set(arm.conditions)) < len(arm.conditions):
        raise ValueError("a condition is listed twice")
    if arm.design.measures_horizon and arm.conditions[0] != BASE:
        raise ValueError(f"the conditions do not start with {BASE}")
    if arm.design.size is None and arm.data is None:
        raise ValueError(f"{arm.experiment} has no data")
    if arm.data and arm.n > arm.data.size:
        raise ValueError("n is larger than the data")
    if sum(block.n for block in arm.blocks) != (arm.n if arm.design.adaptive else 0):
        raise ValueError("the blocks do not add up to the problems of a search")
    for block in arm.blocks:
        if not (
            block.distances and BASE in block.conditions and set(block.conditions) <= set(arm.conditions)
        ):
            raise ValueError(f"a block has no distance, lacks {BASE}, or has a condition that its arm lacks")
