"""This module makes the questions of each step of a fine-tuning.

A context is like one of `horizon`, but its first branch is a premise longer than the others. No experiment
has that shape, so no seed or size makes one of these an evaluation problem.

The steps come in four phases: links alone, short branches, near questions, and then all questions. The order
matters, at least for SmolLM2-135M: far questions that come before the near steps undo distance 2.

That model solves distance 2 by naming the goal's parent, and does not learn to check that the parent is at the
fork. So the weight of open questions trades one fault for another. If it is too low, the model names the parent at
every distance, and if it is too high, the model ignores the question. Teaching distances 3 and 4 has the effect of
a high weight.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.experiments.base import Twin
from astray.experiments.mirror import MirrorContext, branching, twins_in
from astray.experiments.trials import STEP_TOKENS, ForkTrial
from astray.models.base import Prompt, ScoreRequest
from astray.task import text
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.heuristics import BASE, on_the_right
from astray.task.problem import Problem
from astray.task.text import NO_REMEDY, REMEDIES
from astray.training.folder import Phase, Recipe

NEAR = 2
"""This is the farthest distance that is asked before the full steps."""
OPEN = "open"
OPEN_DISTANCES = 2
"""This says how many distances past the taught ones are asked with every premise at the fork as right."""


def _preamble(problem: Problem) -> str:
    return text.preamble(topic_named(problem.topic).instruction, "", REMEDIES[NO_REMEDY])


class Lesson(NamedTuple):
    problem: Problem
    distance: int
    kind: str
    """The kind is `base`, `open`, or where the cue is: `cue-right` or `cue-wrong`."""
    weight: float = 1

    @property
    def label(self) -> str:
        return f"{self.kind} {self.distance}"

    @property
    def any_is_right(self) -> bool:
        """Return whether every candidate counts as right. An open question teaches only to stay at the fork."""
        return self.kind == OPEN

    def request(self) -> ScoreRequest:
        """Return the request as `astray run --shots none` asks it.

        The right premise comes first, then the distractors.
        """
        problem = self.problem
        [fork] = forks = problem.forks([self.distance])
        trial = ForkTrial(
            Twin("", self.kind, problem, forks), fork, _preamble(problem), REMEDIES[NO_REMEDY], STEP_TOKENS
        )
        return trial.score_request()._replace(
            candidates=_candidates(problem, (fork.right, *fork.distractors)), prunable=()
        )


class LinkLesson(NamedTuple):
    """This is a step that is started at a subject with one successor, whatever the question.

    A context has one fork, but many of these. They are taught first: a model that learns to name the goal's
    parent before it knows which premises can come next loses that again to the far questions.
    """

    problem: Problem
    premise: int
    forced: str = ""
    """These are the lines that stand before it."""
    weight: float = 1

    @property
    def label(self) -> str:
        return "link"

    @property
    def any_is_right(self) -> bool:
        return True

    def request(self) -> ScoreRequest:
        problem, premise = self.problem, self.problem.premises[self.premise]
        assert premise.reference is not None
        value = problem._replace(goal=premise.reference).answer()
        start = topic_named(problem.topic).opening(premise.reference, value, problem)
        prompt = Prompt(_preamble(problem), text.posed(problem, REMEDIES[NO_REMEDY]), self.forced + start)
        return ScoreRequest(prompt, _candidates(problem, [self.premise]))


def _candidates(problem: Problem, indices: Sequence[int]) -> tuple[str, ...]:
    premises = [problem.premises[index] for index in indices]
    return tuple(text.candidate(each, problem.topic) for each in premises)


def lessons_of(recipe: Recipe, step: int, earlier_steps: int = 0) -> list[list[Lesson | LinkLesson]]:
    """Return the lessons of each context in a step, counted from 0. A model trained before gets new contexts."""
    first = (earlier_steps + step) * recipe.contexts
    return [list(_lessons_of_context(recipe, step, index)) for index in range(first, first + recipe.contexts)]


def _lessons_of_context(recipe: Recipe, step: int, index: int) -> Iterator[Lesson | LinkLesson]:
    phase = recipe.phase_at(step)
    context = _context(recipe, phase, index)
    count, links = len(context.subjects), _links(context)
    if phase in ("link", "short"):
        yield from links
    elif phase == "near":
        yield from links[:2]
    if phase == "link":
        return
    for distance in (each for each in recipe.distances if each <= NEAR or phase == "full"):
        # Distance 1 rewards copying the goal's name, so it gets few questions.
        branches = range(count) if distance > 1 else [step % count]
        yield from (Lesson(context.asking(branch, distance), distance, BASE) for branch in branches)
    if phase != "full":
        return
    for distance in range(max(recipe.distances) + 1, _farthest(recipe) + 1):
        problem = context.asking((step + distance) % count, distance)
        yield Lesson(problem, distance, OPEN, recipe.open_weight)
    # This link follows the last open question, so that it is taught against the pull of a goal's parent.
    forced, _ = text.forced(problem, *problem.forks([distance]))
    yield LinkLesson(problem, links[0].premise, forced, recipe.open_weight)
    for place, distance in enumerate(recipe.cued):
        yield _cued_lesson(recipe, context, distance, index, f"training/cue/{place}")


def _farthest(recipe: Recipe) -> int:
    return max(recipe.distances) + OPEN_DISTANCES


def _context(recipe: Recipe, phase: Phase, index: int) -> MirrorContext:
    whole = [max([_farthest(recipe), *recipe.cued])] * 2
    # A forced step more than doubles a question's tokens, so the early phases have few or none.
    history, (first, *others) = {
        "link": (0, whole),
        "short": (0, [NEAR] * 4),
        "near": (1 if index % 4 == 3 else 0, [NEAR + 1] * 3),
        "full": (1, whole),
    }[phase]
    purpose = f"training/{recipe.contexts}"
    return branching(
        history, [first + 1, *others], domain=recipe.domain, seed=recipe.seed, index=index, purpose=purpose
    )


def _links(context: MirrorContext) -> list[LinkLesson]:
    premises = context.context.premises
    # The question is about the given value, so that the goal has no parent to name.
    asked = context.context._replace(goal=next(each.subject for each in premises if each.reference is None))
    later = {subject for subjects in context.subjects for subject in subjects[1:]}
    return [LinkLesson(asked, place) for place, premise in enumerate(premises) if premise.subject in later]


def _cued_lesson(recipe: Recipe, context: MirrorContext, distance: int, index: int, purpose: str) -> Lesson:
    """The cue has the form that it has in a measurement, so `overlap` comes with a stranger's relative."""
    assert recipe.cue is not None
    draw = Draw(recipe.seed, index, purpose)
    branch, is_right = draw.integer(1, 2), draw.fraction() < recipe.cue_right[distance]
    condition = on_the_right(recipe.cue) if is_right else recipe.cue
    [twin] = twins_in(context, purpose, recipe.seed, index, [(branch, distance)], [condition])
    return Lesson(twin.problem, distance, "cue-right" if is_right else "cue-wrong")
