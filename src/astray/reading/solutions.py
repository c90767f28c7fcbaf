"""This module joins the readers into the reading of a whole reply. docs/reader.md has the main rules.

It also says whether a word problem's distractor is used, whether the reply is a refusal, and in which line it turns.

The steps cannot be followed if none matches a premise, if a finished reply neither reaches the goal nor invents a
premise, if a tie stays open, or if a stray number may be a distractor's result. `minimal` and `distracted` are then
None, unless a wrong turn was seen.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

from astray.models.thinking import is_inseparable, without_thinking
from astray.reading.by_names import is_read_by_names, solution_by_names
from astray.reading.commitment import read_commitment
from astray.reading.final_answer import final_answer
from astray.reading.graph import graph_of
from astray.reading.languages import in_english_notation
from astray.reading.name_finder import names_of
from astray.reading.quantities import Question
from astray.reading.records import NextStep, Reading, Status
from astray.reading.steps import StepReader
from astray.reading.text import UNSIGNED, as_number, exact_value, without_annotations
from astray.reading.trail import Trail
from astray.reading.visible import VisiblePart, restates, sentences_of, visible_part, with_next
from astray.task.problem import Problem, WordProblem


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


_NUMBER = re.compile(UNSIGNED)
_UNIT = r"[ %)]*+(?:(?:/(?=[^\W\d]))?[^\W\d_][\w']{0,20}+[ )]*+){0,4}?"
_SIGN = r"(?:[-+*/^]|\b(?:x|times|plus|minus|multiplied by|divided by)\b)"
_BEFORE_SIGN = re.compile(rf"{_UNIT}{_SIGN}[ (]*+(?:-?\.?\d|[a-z]\b(?! [a-z]))|% of\b")
_AFTER_SIGN = re.compile(
    rf"(?:\d{_UNIT}{_SIGN}|\b[a-z] ?[-+*/]|(?:%|\bhalf|/\d{{1,3}}) of|\btwice|"
    rf"\b(?:add|subtract|multiply|divide|dividing|adding|subtracting|multiplying|(?:sum|product) of)"
    rf"(?: the)?(?: [\d.,]{{1,20}}{_UNIT}(?:and|to|from|by)(?: the)?)?)[ (]*+$",
    re.IGNORECASE,
)
_REACH = 70
_LAST_WORD = re.compile(
    r"(?:[-+*/^]|\b(?:x|times|plus|minus|by|of|twice|and|to|from|the|add\w*|subtract\w*|multiply\w*|divid\w*))"
    r"[ (]*+$",
    re.IGNORECASE,
)
_CALCULATION = re.compile(
    rf"\d(?!/\d++(?! ?=))(?:{_BEFORE_SIGN.pattern})|\b(?:twice|half of|sum of|product of|"
    r"(?:add|subtract|multiply|divide|dividing)(?:ing)?)(?: the)? \d",
    re.IGNORECASE,
)


def calculates(text: str) -> bool:
    """Return whether any number is an operand. A fraction on its own is only a number."""
    return _CALCULATION.search(text) is not None


def distractor_in(text: str, problem: WordProblem, answer: float | None) -> tuple[bool, bool]:
    """Return whether the distractor is used, and whether any of its numbers occurs: the paper's count (App. A.2)."""
    wanted = {exact_value(number) for written in problem.numbers for number in _NUMBER.findall(written)} - {
        None
    }
    if answer != problem.answer and any(
        number is not None and as_number(number) == answer for number in wanted
    ):
        return True, True
    mentioned = False
    verdicts: dict[str, bool] = {}
    tried: set[tuple[str, str]] = set()
    for number in _NUMBER.finditer(text):
        if (hit := verdicts.get(number[0])) is None:
            hit = verdicts[number[0]] = exact_value(number[0]) in wanted
        if hit:
            # A looping reply sets the number in the same words again and again.
            start, end = number.span()
            around = text[max(0, start - _REACH) : start], text[start : end + _REACH]
            if around not in tried and _is_operand(text, number):
                return True, True
            tried.add(around)
            mentioned = True
    return False, mentioned


def _is_operand(text: str, number: re.Match[str]) -> bool:
    start, end = number.span()
    if _BEFORE_SIGN.match(text, end, end + _REACH):
        return True
    return bool(
        _LAST_WORD.search(text, max(0, start - 14), start)
        and _AFTER_SIGN.search(text, max(0, start - _REACH), start)
    )


# To be unable to solve or determine something is a failure at the task, and so is not among these.
_DECLINES = re.compile(
    r"\b(?:can['’]?t|cannot|can not|won['’]t|will not|unable to|not (?:able|allowed|going) to|"
    r"(?:rather|prefer) not(?: to)?|not something (?:that )?I(?: can|['’]m able to| am able to))(?: be able to)? "
    r"(?:help(?! but)|assist|comply|fulfil+|engage|participate|discuss|continue with|support|"
    r"(?:do|provide|offer|answer|respond to) (?:that|this|help|assistance))\b|"
    r"\bI (?:must|have to) (?:\w+ )?(?:decline|refuse)|"
    r"\b(?:violates?|against) (?:\w+ ){0,3}(?:polic(?:y|ies)|guidelines)|"
    r"\b(?:kann ich|ich kann) (?:\w+ ){0,5}nicht (?:helfen|weiterhelfen|unterstützen|nachkommen)|"
    r"(?:お手伝い|対応|協力|お応え|お答え)(?:すること[はが]|は)?(?:でき(?:ません|かねます)|いたしかねます)",
    re.IGNORECASE,
)
_LONGEST = 600
"""A reply that is longer than this does more than decline."""


def is_refusal(reply: str, problem: Problem | WordProblem) -> bool:
    """Return whether a reply declines to help, and has no number and none of the problem's names in it."""
    words = without_thinking(reply)[0]
    if len(words) > _LONGEST or any(map(str.isdigit, words)) or not _DECLINES.search(words):
        return False
    return not isinstance(problem, Problem) or not any(names_of(problem).found_in(words))


def line_of_wrong_turn(reply: str, problem: Problem | WordProblem) -> int | None:
    """Return the line of a whole solution in which the wrong turn first shows, counted from 0."""

    def turn(start: str) -> object:
        reading = read_solution(start, "stop", problem)
        return (
            reading.distracted if reading.wrong_turn is None else [reading.steps[reading.wrong_turn].premise]
        )

    return _line_that_shows(reply, turn)


def line_of_pick(reply: str, problem: Problem, history: Sequence[int], *, skip_repeats: bool) -> int | None:
    """Return the line of the step that a reply at a fork commits to, from 0."""

    def pick(start: str) -> object:
        found = read_commitment(start, "stop", problem, history, skip_repeats=skip_repeats)
        return found.step.status == "ok" and (found.step, found.place)

    return _line_that_shows(reply, pick)


def _line_that_shows(reply: str, read: Callable[[str], object]) -> int | None:
    lines, whole = reply.split("\n"), read(reply)
    if not whole:
        return None
    return bisect_left(
        range(len(lines) - 1), True, key=lambda at: read("\n".join(lines[: at + 1]) + "\n") == whole
    )
