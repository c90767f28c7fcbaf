"""Mirror-image forks, in which distance is the only thing that changes.

A stem leads to one fork into equal branches, each a premise longer than the largest distance, so
that no goal is a leaf. The question names the subject at each depth of each branch in turn.
"""

from astray.experiments.design import Arm, Twin
from astray.task.build import build
from astray.task.draw import Draw
from astray.task.heuristics import twin_of
from astray.task.problem import Fork, Problem


def twins(arm: Arm, index: int) -> list[Twin]:
    stem, length = arm.history + 1, arm.max_distance + 1
    heads = range(stem, stem + arm.branches * length, length)
    parents: list[int | None] = [None, *range(stem - 1)]
    for head in heads:
        parents += [stem - 1, *range(head, head + length - 1)]
    context, names = build(
        parents, heads[0], inner=heads, domain=arm.domain, seed=arm.seed, index=index, purpose="horizon"
    )
    places = {premise.subject: place for place, premise in enumerate(context.premises)}

    made = []
    for branch, head in enumerate(heads, 1):
        others = tuple(sorted(places[names[other]] for other in heads if other != head))
        for distance in range(1, length):
            base = Problem(context.premises, names[head + distance - 1], context.topic)
            forks = (Fork(distance, places[names[head]], others),)
            name = f"horizon-{arm.seed}-{index}-d{distance}-b{branch}"
            for condition in arm.conditions:
                # The same stream at every distance, so that a cue changes the context in the same way.
                draw = Draw(arm.seed, index, f"horizon/{condition}/{branch}")
                problem = twin_of(base, condition, forks, draw)
                made.append(
                    Twin(name, condition, problem, forks if problem is base else problem.forks([distance]))
                )
    return made
