from collections import Counter

import pytest

from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.training.curriculum import Lesson, LinkLesson, lessons_of
from astray.training.folder import Recipe

FULL = {"link_steps": 0, "short_steps": 0, "near_steps": 0}


def taught(recipe, earlier=0, kind=Lesson):
    steps = (lessons_of(recipe, step, earlier) for step in range(recipe.steps))
    return [lesson for step in steps for context in step for lesson in context if isinstance(lesson, kind)]


def shape(problem):
    """The graph without its names."""

    def below(subject):
        return sorted(below(each.subject) for each in problem.premises if each.reference == subject)

    return str(below(None))


@pytest.mark.parametrize("distances", [(1,), (1, 2), (2, 3), (1, 2, 3, 4), (5,)])
def test_no_experiment_has_the_graph_of_a_lesson(distances):
    arms = [Arm(experiment=name, n=1) for name in ("stepwise", "crowded", "chain")]
    arms += [
        Arm(
            experiment="horizon",
            n=1,
            conditions=("base",),
            history=history,
            branches=branches,
            max_distance=far,
        )
        for history in (0, 1)
        for branches in (2, 3, 4)
        for far in range(2, 8)
    ]
    evaluated = {shape(arm.twins(index)[0].problem) for arm in arms for index in range(4)}
    lessons = taught(Recipe(steps=4, link_steps=0, short_steps=1, near_steps=1, distances=distances))
    assert lessons
    assert not {shape(each.problem) for each in lessons} & evaluated


def test_the_first_candidate_is_the_next_step_in_the_prompt_of_a_run():
    preamble = trials_of(Arm(experiment="horizon", n=1, shots="none"), 0)[0].preamble
    recipe = Recipe(
        steps=4,
        link_steps=0,
        short_steps=1,
        near_steps=1,
        cue="overlap",
        cued=(2, 4),
        cue_right={2: 0.5, 4: 0.5},
    )
    for lesson in taught(recipe):
        problem, request = lesson.problem, lesson.request()
        step = problem.premises[problem.solution()[-lesson.distance]]
        assert request.candidates[0] == f" {step.subject} has"
        assert request.prompt.prefill.split("\n")[-1].startswith(f"{step.reference} has ")
        assert request.prompt.shared == preamble


def test_a_link_asks_for_the_only_premise_that_can_follow():
    links = taught(Recipe(steps=4, link_steps=1, short_steps=1, near_steps=1, contexts=1), kind=LinkLesson)
    assert len(links) == 7 + 5 + 2 + 1
    for link in links:
        request = link.request()
        start, _, value, *_ = request.prompt.prefill.split("\n")[-1].split()
        [premise] = [each for each in link.problem.premises if each.reference == start]
        assert request.candidates == (f" {premise.subject} has",)
        assert int(value) == link.problem._replace(goal=start).answer()


def test_links_come_first_then_near_questions_then_far_and_cued_ones():
    recipe = Recipe(
        steps=4, link_steps=1, short_steps=1, near_steps=1, cue="overlap", cued=(3,), cue_right={3: 1}
    )
    labels = [{each.label for each in lessons_of(recipe, step)[0]} for step in range(4)]
    assert labels[0] == {"link"}
    assert labels[1] == labels[2] == {"link", "base 1", "base 2"}
    assert labels[3] - labels[2] == {"open 3", "open 4", "cue-right 3"}


def test_only_the_chosen_distances_are_taught_and_the_next_two_are_open():
    lessons = taught(Recipe(steps=5, **FULL, distances=(1, 3)))
    assert Counter(each.distance for each in lessons if not each.any_is_right) == {1: 10, 3: 20}
    assert Counter(each.distance for each in lessons if each.any_is_right) == {4: 10, 5: 10}


@pytest.mark.parametrize("cue", ["overlap", "position"])
def test_the_cue_points_the_right_way_as_often_as_asked(cue):
    recipe = Recipe(
        steps=200,
        **FULL,
        distances=(1,),
        cue=cue,
        cued=(2, 3),
        cue_right={2: 0.2, 3: 0.9},
    )
    for distance, share in recipe.cue_right.items():
        right = []
        for problem, _, kind, _ in (
            each for each in taught(recipe) if each.distance == distance and not each.any_is_right
        ):
            [fork] = problem.forks([distance])
            subject = problem.premises[fork.right].subject
            right.append(
                subject.startswith(f"{problem.goal}'s")
                if cue == "overlap"
                else fork.right < fork.distractors[0]
            )
            assert kind == ("cue-right" if right[-1] else "cue-wrong")
        assert sum(right) / len(right) == pytest.approx(share, abs=0.05)


def test_further_training_has_new_contexts():
    recipe = Recipe(steps=3, **FULL)
    assert not {each.problem for each in taught(recipe)} & {
        each.problem for each in taught(recipe, earlier=3)
    }
