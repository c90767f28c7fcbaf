"""The questions of each training step.

A context is like one of `horizon`, but its first branch is a premise longer than the others. No experiment
has that shape, so no seed or size makes one of these an evaluation problem.
"""

from collections.abc import Iterator
from typing import NamedTuple

from astray.experiments.design import Arm, Twin
from astray.experiments.horizon import Branches, branching
from astray.experiments.preambles import preamble_of
from astray.experiments.trials import STEP_TOKENS, Trial
from astray.models.base import ScoreRequest
from astray.task import text
from astray.task.draw import Draw
from astray.task.heuristics import BASE, twin_of
from astray.task.problem import Problem
from astray.task.remedies import NO_REMEDY, REMEDIES
from astray.training.recipe import Recipe

SHORT_BRANCHES, SHORT_DISTANCE = 4, 2
HISTORIES = (0, 0, 0, 1)
"""How many steps are forced before the fork, in turn. A forced step more than doubles a question's tokens."""
_PREAMBLE = preamble_of(Arm(experiment="horizon", n=1, shots="none"), 0)


class Lesson(NamedTuple):
    problem: Problem
    distance: int
    kind: str
    """`base`, or where the cue is: `cue-right` or `cue-wrong`."""

    def request(self) -> ScoreRequest:
        """As `astray run --shots none` asks. The right premise is the first candidate, then the distractors."""
        problem = self.problem
        [fork] = forks = problem.forks([self.distance])
        trial = Trial(Twin("", self.kind, problem, forks), fork, _PREAMBLE, REMEDIES[NO_REMEDY], STEP_TOKENS)
        premises = [problem.premises[index] for index in (fork.right, *fork.distractors)]
        candidates = tuple(f" {each.subject} {text.verb(each, problem.topic)}" for each in premises)
        return trial.score_request()._replace(candidates=candidates)


def lessons_of(recipe: Recipe, step: int, earlier_steps: int = 0) -> list[list[Lesson]]:
    """For each context of a step, counted from 0. A model that was trained before goes on to new contexts."""
    short = step < recipe.short_steps
    return [
        list(_of_context(recipe, earlier_steps + step, number, short)) for number in range(recipe.contexts)
    ]


def _of_context(recipe: Recipe, step: int, number: int, short: bool) -> Iterator[Lesson]:
    index = step * recipe.contexts + number
    count, length = (
        (SHORT_BRANCHES, SHORT_DISTANCE) if short else (2, max(2, *recipe.distances, *recipe.cued))
    )
    context = branching(
        0 if short else HISTORIES[index % len(HISTORIES)],
        [length + 1, *[length] * (count - 1)],
        domain=recipe.domain,
        seed=recipe.seed,
        index=index,
        purpose=f"training/{recipe.contexts}",
    )
    taught = [distance for distance in recipe.distances if distance <= length] or [length]
    for distance in taught:
        # Distance 1 is learned at once, and it rewards copying the goal's name.
        branches = range(count) if distance > 1 else [step % count]
        yield from (Lesson(context.asking(branch, distance), distance, BASE) for branch in branches)
    for place, distance in enumerate(() if short else recipe.cued):
        yield _cued(recipe, context, distance, Draw(recipe.seed, index, f"training/cue/{place}"))


def _cued(recipe: Recipe, context: Branches, distance: int, draw: Draw) -> Lesson:
    assert recipe.cue is not None
    problem = context.asking(draw.integer(0, 1), distance)
    [fork] = problem.forks([distance])
    right = draw.fraction() < recipe.cue_right[distance]
    if right:
        # A cue marks a fork's distractors, so the two change places.
        fork = fork._replace(right=fork.distractors[0], distractors=(fork.right,))
    return Lesson(twin_of(problem, recipe.cue, [fork], draw), distance, "cue-right" if right else "cue-wrong")
