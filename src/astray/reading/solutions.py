"""The reader: a whole solution, or the one step after forced ones. docs/reader.md has the rules."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise

from astray.models.thinking import is_inseparable
from astray.reading.answers.final import final_answer
from astray.reading.answers.languages import in_english_notation
from astray.reading.answers.question import Question
from astray.reading.graph import Graph, graph_of
from astray.reading.markup import without_annotations
from astray.reading.names import is_read_by_names, next_by_names, solution_by_names
from astray.reading.records import NextStep, Reading, Status
from astray.reading.restatement import restates
from astray.reading.steps.claims import Sentence, sentences
from astray.reading.steps.distractors import calculates, distractor_in
from astray.reading.steps.following import StepReader
from astray.reading.steps.owners import stands_alone
from astray.reading.steps.trail import Trail
from astray.reading.visible import Visible, visible
from astray.task.problem import Problem
from astray.task.words import WordProblem

_WHOLE_CLAUSES = re.compile(r".*(?:[.;!?\n]|(?<!\d),|, |= ?-?\d++ )", re.DOTALL)
_CONTINUED = re.compile(r"\n[ \n]{0,9}+(?==[^=>])")
_END = Sentence([], None, False, set(), "")


def read_solution(
    reply: str, finish_reason: str | None, problem: Problem | WordProblem | None, language: str | None = None
) -> Reading:
    """The final answer of a reply and, as far as the problem allows, its steps and its use of distractors."""
    reply, problem = in_english_notation(reply, problem, language)
    seen = visible(reply, finish_reason, problem)
    if not isinstance(problem, Problem):
        status, answer = _ending(seen, problem, None)
        if problem is None or not problem.numbers or is_inseparable(seen.source):
            return Reading(status, answer)
        distracted, mentioned = distractor_in(seen.text, problem, answer)
        return Reading(status, answer, (), distracted, mentioned, calculated=calculates(seen.text))

    if is_read_by_names(problem):
        return solution_by_names(seen, problem)
    graph = graph_of(problem)
    trail = Trail(graph)
    reader = StepReader(trail, seen.text)
    for sentence, following in _with_next(_sentences(seen, graph)):
        reader.read(sentence, following)
    trail.finish()
    steps, needed = tuple(trail.steps), graph.needed
    wrong_turn = next((place for place, step in enumerate(steps) if step.premise not in needed), None)
    distracted = any(step.premise is not None and step.premise not in needed for step in steps)
    followed = distracted or _is_followed(trail, truncated=seen.truncated)
    aside = {premise.subject for index, premise in enumerate(problem.premises) if index not in needed}
    came_back = None
    if wrong_turn is not None:
        came_back = any(
            step.premise == graph.solution[-1] and not step.distance for step in steps[wrong_turn:]
        )
    return Reading(
        *_ending(seen, problem, _goal_value(trail)),
        steps,
        distracted if followed else None,
        distracted or graph.people.names_any(seen.text, aside),
        [step.premise for step in steps] == graph.solution if followed or wrong_turn is not None else None,
        wrong_turn,
        came_back,
    )


def read_next(
    reply: str, finish_reason: str | None, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> NextStep:
    """The first step after the forced `history`. With `skip_repeats`, a repeat of a forced step is ignored."""
    seen = visible(reply, finish_reason, problem)
    if is_read_by_names(problem):
        return next_by_names(seen, problem, history, skip_repeats=skip_repeats)
    graph = graph_of(problem)
    trail = Trail(graph, history)
    reader = StepReader(trail, seen.text)
    passed = set(history) if skip_repeats else set()
    # A reply that may not repeat itself is one that continues the forced `Walter has 7 apples, and`.
    opened = not skip_repeats and not _copies_context(seen, graph)
    opening: list[int] = []
    for sentence, following in _with_next(_sentences(seen, graph)):
        done = len(trail.steps)
        reader.read(sentence, following, opened=opened and not sentence.quotes)
        if opened and not sentence.quotes:
            opening = trail.run[:1]
        opened = False
        for step in trail.steps[done:]:
            if step.premise not in passed:
                doubt = step.premise in trail.doubted or not trail.unexplained.isdisjoint(trail.ties)
                return NextStep("unreadable") if doubt else NextStep("ok", step.premise)
    trail.finish()
    if trail.ties:
        return NextStep("truncated" if seen.truncated else "unreadable")
    picks = [step.premise for step in trail.steps if step.premise is not None and step.premise not in passed]
    if picks and (graph.premises[picks[0]].reference is not None or picks[:1] == opening):
        return NextStep("ok", picks[0])
    # One premise on its own, with nothing worked out, is still a choice. Several are a list, as a cut one may be.
    named = picks[:1] or [index for index in trail.restated if index not in passed]
    if len(named) == 1 and not seen.truncated and stands_alone(trail, named[0], seen.text):
        return NextStep("ok", named[0])
    if not trail.unexplained.isdisjoint(graph.path):
        # A value from further on is a reply to the question, but takes neither way at the fork.
        return NextStep("ok", None)
    return NextStep("truncated" if seen.truncated else "empty" if seen.blank else "unreadable")


def _is_followed(trail: Trail, *, truncated: bool) -> bool:
    """Whether the steps that were read account for the reply, so that no use of a distractor can have been missed."""
    premises = [step.premise for step in trail.steps]
    if trail.unexplained or all(premise is None for premise in premises):
        return False
    return truncated or None in premises or trail.graph.solution[-1] in trail.used


def _goal_value(trail: Trail) -> float | None:
    """The last value that the reply writes for the goal."""
    goal, believed = trail.graph.goal, trail.believed
    if goal in believed and goal not in believed.implied:
        return believed[goal]
    return trail.graph.answer if trail.gave_early(goal) else None


def _sentences(seen: Visible, graph: Graph) -> Iterator[Sentence]:
    # Where thinking has no end mark, the end still gives the answer, but any step may be a thought.
    text = "" if is_inseparable(seen.source) else without_annotations(seen.text)
    if seen.truncated:
        # `than Judy` may have been about to become `than Judy's son`, and `has 1` to become `has 12`.
        whole = _WHOLE_CLAUSES.match(text)
        text = whole[0] if whole else ""
    return sentences(_CONTINUED.sub(" ", text), graph.people)


def _with_next(said: Iterator[Sentence]) -> Iterator[tuple[Sentence, Sentence]]:
    return pairwise(chain(said, [_END]))


def _copies_context(seen: Visible, graph: Graph) -> bool:
    """Whether the reply starts with the context's first three premises, in their order."""
    start = graph.premises[:3]
    copied = 0
    for premise, sentence in zip(start, islice(_sentences(seen, graph), 3), strict=False):
        if [(claim.subject, claim.reference) for claim in sentence.claims] != [
            (premise.subject, premise.reference)
        ]:
            break
        copied += 1
    return copied == len(start)


def _ending(
    seen: Visible, problem: Problem | WordProblem | None, goal_value: float | None
) -> tuple[Status, float | None]:
    if seen.truncated or seen.blank:
        return "truncated" if seen.truncated else "empty", None
    if goal_value is not None:
        # Claims hold floats, which are exact only this far.
        exact = abs(goal_value) < 2**53
        goal_value = None if not exact else int(goal_value) if goal_value % 1 == 0 else goal_value
    question, restated = Question(problem, seen.source), partial(restates, problem, seen.text)
    answer = final_answer(without_annotations(seen.marked), goal_value, question, restated)
    return "unreadable" if answer is None else "ok", answer
