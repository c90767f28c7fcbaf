"""The reader: a whole solution, or the one step after forced ones. docs/reader.md has the rules."""

from collections.abc import Sequence
from functools import partial

from astray.models.thinking import is_inseparable
from astray.reading.answers.final import final_answer
from astray.reading.answers.languages import in_english_notation
from astray.reading.answers.question import Question
from astray.reading.commitment import read_commitment
from astray.reading.graph import graph_of
from astray.reading.markup import without_annotations
from astray.reading.names import is_read_by_names, solution_by_names
from astray.reading.records import NextStep, Reading, Status
from astray.reading.restatement import restates
from astray.reading.steps.distractors import calculates, distractor_in
from astray.reading.steps.following import StepReader
from astray.reading.steps.said import sentences_of, with_next
from astray.reading.steps.trail import Trail
from astray.reading.visible import VisiblePart, visible_part
from astray.task.problem import Problem
from astray.task.words import WordProblem


def read_solution(
    reply: str, finish_reason: str | None, problem: Problem | WordProblem | None, language: str | None = None
) -> Reading:
    """Return the final answer of a reply and, as far as the problem allows, its steps and its use of distractors."""
    reply, problem = in_english_notation(reply, problem, language)
    visible = visible_part(reply, finish_reason, problem)
    if not isinstance(problem, Problem):
        status, answer = _status_and_answer(visible, problem, None)
        if problem is None or not problem.numbers or is_inseparable(visible.source):
            return Reading(status, answer)
        distracted, mentioned = distractor_in(visible.text, problem, answer)
        return Reading(status, answer, (), distracted, mentioned, calculated=calculates(visible.text))

    if is_read_by_names(problem):
        return solution_by_names(visible, problem)
    graph = graph_of(problem)
    trail = Trail(graph)
    reader = StepReader(trail, visible.text)
    for sentence, following in with_next(sentences_of(visible, graph)):
        reader.read(sentence, following)
    trail.finish()
    steps, needed = tuple(trail.steps), graph.needed
    wrong_turn = next((place for place, step in enumerate(steps) if step.premise not in needed), None)
    distracted = any(step.premise is not None and step.premise not in needed for step in steps)
    followed = distracted or _is_followed(trail, truncated=visible.truncated)
    aside = {premise.subject for index, premise in enumerate(problem.premises) if index not in needed}
    came_back = None
    if wrong_turn is not None:
        came_back = any(
            step.premise == graph.solution[-1] and not step.distance for step in steps[wrong_turn:]
        )
    return Reading(
        *_status_and_answer(visible, problem, _goal_value(trail)),
        steps,
        distracted if followed else None,
        distracted or graph.names.names_any(visible.text, aside),
        [step.premise for step in steps] == graph.solution if followed or wrong_turn is not None else None,
        wrong_turn,
        came_back,
    )


def read_next(
    reply: str, finish_reason: str | None, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> NextStep:
    """Return the step that a reply commits to. With `skip_repeats`, a repeat of the forced `history` is ignored."""
    return read_commitment(reply, finish_reason, problem, history, skip_repeats=skip_repeats).step


def _is_followed(trail: Trail, *, truncated: bool) -> bool:
    """Return whether the steps account for the whole reply, so that no use of a distractor was missed."""
    premises = [step.premise for step in trail.steps]
    if trail.unexplained or all(premise is None for premise in premises):
        return False
    return truncated or None in premises or trail.graph.solution[-1] in trail.used


def _goal_value(trail: Trail) -> float | None:
    """Return the last value that the reply writes for the goal."""
    goal, believed = trail.graph.goal, trail.believed
    if goal in believed and goal not in believed.implied:
        return believed[goal]
    return trail.graph.answer if trail.gave_early(goal) else None


def _status_and_answer(
    visible: VisiblePart, problem: Problem | WordProblem | None, goal_value: float | None
) -> tuple[Status, float | None]:
    if visible.truncated or visible.blank:
        return visible.unread_status, None
    if goal_value is not None:
        # Claims hold floats, which are exact only this far.
        if not abs(goal_value) < 2**53:
            goal_value = None
        elif goal_value % 1 == 0:
            goal_value = int(goal_value)
    question, restated = Question(problem, visible.source), partial(restates, problem, visible.text)
    answer = final_answer(without_annotations(visible.marked), goal_value, question, restated)
    return "unreadable" if answer is None else "ok", answer
