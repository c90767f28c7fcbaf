"""A search can follow another, so that the two are compared in pairs.

It first asks every trial that the other asked, and only then proposes its own. Under `--like`, the other is an
earlier run, whose blocks the arm holds. An arm with a system prompt follows the one without, in the same run.
"""

from collections.abc import Callable, Sequence
from functools import cache

from astray.experiments.base import Arm, Circumstances, Proposal
from astray.observations import Observation


def proposals_for(
    arms: Sequence[Arm], observations: Callable[[int], Sequence[Observation]], circumstances: Circumstances
) -> list[Proposal]:
    """Propose the next round of each arm. `observations` gives those of the arm at a place."""

    @cache
    def proposal_at(place: int) -> Proposal:
        arm = arms[place]
        followed = arm.like
        if len(arm.blocks) == 1 and (leader := _leader_of(arm, arms)) is not None:
            if (leading := proposal_at(leader)).blocks:
                return Proposal(later=leading.later + sum(block.trials for block in arms[leader].blocks))
            followed = arms[leader].blocks
        if len(arm.blocks) == 1 and len(followed) > 1:
            return Proposal(followed[1:], "Asking the trials that it is compared on")
        return arm.design.propose(arm, observations(place), circumstances)

    return list(map(proposal_at, range(len(arms))))


def _leader_of(arm: Arm, arms: Sequence[Arm]) -> int | None:
    """Return the place of the arm of the same run that this one follows, if there is one."""
    if not arm.system or arm.like or not arm.design.adaptive:
        return None
    plain = arm.identity | {"system": ""}
    return next((place for place, other in enumerate(arms) if other.identity == plain), None)


def shared_problems(arm: Arm, other: Arm) -> int:
    """Count the problems, from the first on, that two searches with the same settings have in common."""
    shared = 0
    for ours, theirs in zip(arm.blocks, other.blocks, strict=False):
        if ours != theirs:
            break
        shared += ours.n
    return shared
