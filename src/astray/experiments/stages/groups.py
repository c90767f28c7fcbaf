"""Which cues can stand in one problem together.

Cues can if they change different things about it: its names, the order of its premises, or their words. That is
tried on a few problems, so it holds for a plugin's cue too.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.mirror import mirrored_twins
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE, HEURISTICS, combined, cues_in, on_the_right
from astray.task.problem import Problem

_SAMPLES, _DEPTH = 4, 4


def sides_of(arm: Arm, cue: str) -> tuple[str, str]:
    """Return the two conditions that test a cue. One that cannot mark the right premise is set against `base`."""
    return (cue, on_the_right(cue)) if on_the_right(cue) in arm.conditions else (BASE, cue)


def conditions_for(arm: Arm, group: Sequence[str]) -> tuple[str, ...]:
    """Return every way to put the cues of a group on the two sides."""
    return tuple(map(combined, product(*(sides_of(arm, cue) for cue in group))))


def groups_of(arm: Arm) -> list[list[str]]:
    """Put each of the arm's cues into the first group that it can join."""
    plain = arm.model_copy(update={"n": 0, "blocks": ()})
    definitions = (DOMAINS.get(arm.domain), *map(HEURISTICS.get, arm.conditions))
    return [list(group) for group in _groups_of(plain, definitions)]


@lru_cache(maxsize=16)
def _groups_of(arm: Arm, definitions: object) -> list[list[str]]:
    """`definitions` is only for the cache's key, because a plugin may define its cue or domain anew."""
    groups: list[list[str]] = []
    changes = {cue: _changed_by(arm, cue) for cue in cues_in(arm.conditions)}

    def can_join(cue: str, group: list[str]) -> bool:
        is_apart = all(
            changes[cue] and changes[other] and not changes[cue] & changes[other] for other in group
        )
        return is_apart and _can_be_made(arm, [*group, cue])

    for cue in changes:
        if group := next((group for group in groups if can_join(cue, group)), None):
            group.append(cue)
        else:
            groups.append([cue])
    return groups


def _problems(arm: Arm, index: int, conditions: Sequence[str]) -> list[Problem]:
    return [twin.problem for twin in mirrored_twins(arm, index, _DEPTH, [(1, _DEPTH)], conditions)]


def _changed_by(arm: Arm, cue: str) -> set[str]:
    """Return what a cue changes. The set is empty for a cue that must be tested alone."""
    if BASE in sides_of(arm, cue):
        return set()
    changed = set()
    for index in range(_SAMPLES):
        plain, *cued = map(_aspects, _problems(arm, index, [BASE, *sides_of(arm, cue)]))
        changed |= {name for aspects in cued for name in plain if aspects[name] != plain[name]}
    return changed


def _aspects(problem: Problem) -> dict[str, object]:
    places = {premise.subject: place for place, premise in enumerate(problem.premises)}
    return {
        "names": set(places),
        "order": [places.get(premise.reference or "") for premise in problem.premises],
        "words": sorted((one.relation, one.amount, one.negated, one.wording) for one in problem.premises),
    }


def _can_be_made(arm: Arm, group: Sequence[str]) -> bool:
    try:
        for index in range(_SAMPLES):
            _problems(arm, index, conditions_for(arm, group))
    except UsageError:
        return False
    return True
