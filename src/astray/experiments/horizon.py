"""Mirror-image forks, in which distance is the only thing that changes.

A stem leads to one fork into equal branches, each a premise longer than the largest distance, so
that no goal is a leaf. The question names the subject at each depth of each branch in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from astray.config.options import Whole
from astray.experiments.base import Arm, Experiment
from astray.experiments.factors import Factor, WordingFactors
from astray.experiments.twins import Twin
from astray.task.build import build
from astray.task.draw import Draw
from astray.task.heuristics import twin_of
from astray.task.problem import Fork, Problem


class Branches(NamedTuple):
    context: Problem
    subjects: list[list[str]]
    """Those of each branch, from the fork outward."""

    def asking(self, branch: int, distance: int) -> Problem:
        return Problem(self.context.premises, self.subjects[branch][distance - 1], self.context.topic)


def branching(
    history: int, lengths: Sequence[int], *, domain: str, seed: int, index: int, purpose: str
) -> Branches:
    """A stem of `history` steps, and one fork into branches of these lengths."""
    parents: list[int | None] = [None, *range(history)]
    heads = []
    for length in lengths:
        heads.append(head := len(parents))
        parents += [history, *range(head, head + length - 1)]
    context, names = build(
        parents, heads[0], inner=heads, domain=domain, seed=seed, index=index, purpose=purpose
    )
    return Branches(
        context, [names[head : head + length] for head, length in zip(heads, lengths, strict=True)]
    )


class HorizonExperiment(Experiment):
    name, rank, measures_horizon = "horizon", 1, True

    class Factors(WordingFactors):
        history = Factor(1, "0-10", "Steps forced before the fork.", Whole(0, 10), changes="wording")
        branches = Factor(2, "2-8", "Branches at the fork.", Whole(2, 8))
        max_distance = Factor(5, "2-20", "The farthest goal.", Whole(2, 20))

    def chance(self, arm: Arm) -> float:
        return 1 - 1 / arm.branches

    def twins(self, arm: Arm, index: int) -> list[Twin]:
        lengths = [arm.max_distance + 1] * arm.branches
        branches = branching(
            arm.history, lengths, domain=arm.domain, seed=arm.seed, index=index, purpose="horizon"
        )
        places = {premise.subject: place for place, premise in enumerate(branches.context.premises)}
        heads = [places[subjects[0]] for subjects in branches.subjects]

        made = []
        for branch, head in enumerate(heads, 1):
            others = tuple(sorted(other for other in heads if other != head))
            for distance in range(1, arm.max_distance + 1):
                base = branches.asking(branch - 1, distance)
                forks = (Fork(distance, head, others),)
                name = f"horizon-{arm.seed}-{index}-d{distance}-b{branch}"
                for condition in arm.conditions:
                    # The same stream at every distance, so that a cue changes the context in the same way.
                    draw = Draw(arm.seed, index, f"horizon/{condition}/{branch}")
                    problem = twin_of(base, condition, forks, draw)
                    made.append(
                        Twin(
                            name, condition, problem, forks if problem is base else problem.forks([distance])
                        )
                    )
        return made
