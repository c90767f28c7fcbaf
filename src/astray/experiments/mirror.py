"""Mirror-image forks: a stem leads to one fork into equal branches, so that only the question tells them apart."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from astray.config.options import Whole
from astray.experiments.base import Arm
from astray.experiments.factors import Factor, WordingFactors
from astray.experiments.twins import Twin
from astray.task.build import build
from astray.task.domains import topics_of
from astray.task.draw import Draw
from astray.task.heuristics import cue_of, twin_of
from astray.task.problem import Fork, Problem

HISTORY = Factor(1, "0-10", "Steps forced before the fork.", Whole(0, 10), changes="wording")


class MirrorFactors(WordingFactors):
    history = HISTORY
    branches = Factor(2, "2-8", "Branches at the fork.", Whole(2, 8))


def mirror_chance(arm: Arm) -> float:
    return 1 - 1 / arm.branches


class Branches(NamedTuple):
    context: Problem
    subjects: list[list[str]]
    """Those of each branch, from the fork outward."""

    def asking(self, branch: int, distance: int) -> Problem:
        return Problem(self.context.premises, self.subjects[branch][distance - 1], self.context.topic)


def branching(
    history: int,
    lengths: Sequence[int],
    *,
    domain: str,
    seed: int,
    index: int,
    purpose: str,
    deep: bool = False,
) -> Branches:
    """A stem of `history` steps, and one fork into branches of these lengths."""
    parents: list[int | None] = [None, *range(history)]
    heads = []
    for length in lengths:
        heads.append(head := len(parents))
        parents += [history, *range(head, head + length - 1)]
    deep = deep or not topics_of(domain)[0].released_numbers
    context, names = build(
        parents, heads[0], inner=heads, domain=domain, seed=seed, index=index, purpose=purpose, deep=deep
    )
    return Branches(
        context, [names[head : head + length] for head, length in zip(heads, lengths, strict=True)]
    )


def mirrored_twins(
    arm: Arm,
    index: int,
    depth: int,
    questions: Iterable[tuple[int, int]],
    conditions: Sequence[str],
    *,
    deep: bool,
) -> Iterator[Twin]:
    """One context, asked about each branch and distance. Branches are a premise longer, so no goal is a leaf."""
    name, lengths = arm.experiment, [depth + 1] * arm.branches
    branches = branching(
        arm.history, lengths, domain=arm.domain, seed=arm.seed, index=index, purpose=name, deep=deep
    )
    places = {premise.subject: place for place, premise in enumerate(branches.context.premises)}
    heads = [places[subjects[0]] for subjects in branches.subjects]
    for branch, distance in questions:
        base, head = branches.asking(branch - 1, distance), heads[branch - 1]
        forks = (Fork(distance, head, tuple(sorted(other for other in heads if other != head))),)
        for condition in conditions:
            # At distance 1 the right premise is the goal's own, and a cue on it could rename the goal.
            if distance > 1 or condition == cue_of(condition):
                # The same stream at every distance and on either side, so that the cue has the same form.
                draw = Draw(arm.seed, index, f"{name}/{cue_of(condition)}/{branch}")
                problem = twin_of(base, condition, forks, draw)
                own = forks if problem is base else problem.forks([distance])
                yield Twin(f"{name}-{arm.seed}-{index}-d{distance}-b{branch}", condition, problem, own)
