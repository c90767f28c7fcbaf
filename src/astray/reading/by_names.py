"""This module reads a reply's steps and answer by the names in it, and so in any language.

Arithmetic in English is read by `steps`, which also knows variables and pronouns.

- With amounts, a step gives a subject its value. To quote a premise is no step.
- With links, a step states a link from a subject that was reached, or says that the next subject is reached. It is
  no step to copy the context, to name several ways on from one place, or to deny or turn down a link.
- A chain that is stated from the goal backward counts once it is whole.
- A reply that weighs several premises at a fork has picked the one that it draws a conclusion from.

Outside a fork, words of dismissal, of denial and of backing up are known only in English.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from astray.reading.records import NextStep, Reading
from astray.reading.visible import VisiblePart
from astray.reading.walk import (
    ARROW,
    NAME,
    NEGATION,
    NUMBER,
    SentenceShape,
    Walk,
    follow_links,
    follow_values,
    sentences_in,
    shapes_of,
)
from astray.task.domain import ENGLISH
from astray.task.domains import topic_named
from astray.task.domains.prosqa import ProsQA
from astray.task.problem import Answer, Problem


def is_read_by_names(problem: Problem) -> bool:
    """Return whether a problem is anything but arithmetic in English."""
    return not problem.counts or topic_named(problem.topic).words != ENGLISH


def solution_by_names(visible: VisiblePart, problem: Problem) -> Reading:
    walk, sentences = _walked(visible, problem, ())
    steps = tuple(walk.steps)
    answer = None if visible.truncated else answer_in(sentences, walk)
    premises = [step.premise for step in steps]
    off_path = [index is not None and walk.is_distractor(index) for index in premises]
    wrong_turn = next((at for at, index in enumerate(premises) if index is None or off_path[at]), None)
    whole = visible.truncated or None in premises or not walk.left
    followed = any(off_path) or (bool(steps) and whole and not walk.unexplained)
    shortest = [step.distance for step in steps] == list(range(problem.distance()))[::-1]
    return Reading(
        "ok" if answer is not None else visible.unread_status,
        answer,
        steps,
        any(off_path) if followed else None,
        any(off_path) or any(name not in walk.steps_left for one in sentences for name in one.names),
        shortest if followed or wrong_turn is not None else None,
        wrong_turn,
        None if wrong_turn is None else not walk.left and steps[wrong_turn].distance > 0,
    )


def next_by_names(
    visible: VisiblePart, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> NextStep:
    """Return the next step of a reply.

    One that weighs several premises has picked only the one that it draws a conclusion from.
    """
    walk, _ = _walked(visible, problem, history)
    picks, last = [step.premise for step in walk.steps], problem.premises[history[-1]].subject
    options = [
        i for i in dict.fromkeys([*picks, *walk.stated]) if i is not None and walk.reference(i) == last
    ]
    starts_elsewhere = bool(picks) and picks[0] in walk.concluded and picks[0] not in options
    if len(options) > 1 and not starts_elsewhere:
        # A reply that may not repeat itself goes on from a forced opening, so its first line is its step.
        line, _, more = visible.text.strip().partition("\n")
        if more and not skip_repeats:
            first = next_by_names(
                visible._replace(text=line, truncated=False), problem, history, skip_repeats=False
            )
            if first.premise is not None and first.premise in (*options, *picks[:1]):
                return first
        drawn = [index for index in walk.concluded if index in options]
        return NextStep("ok", drawn[0]) if drawn else NextStep(visible.unread_status)
    if picks:
        return NextStep("ok", picks[0])
    named = [index for index in walk.stated if not (skip_repeats and index in history)]
    if len(named) == 1 and not visible.truncated:
        return NextStep("ok", named[0])
    return NextStep(visible.unread_status)


def _walked(
    visible: VisiblePart, problem: Problem, history: Sequence[int]
) -> tuple[Walk, list[SentenceShape]]:
    walk, sentences = Walk(problem, history), sentences_in(visible, problem)
    if problem.counts:
        follow_values(sentences, walk)
    else:
        follow_links(sentences, walk)
    return walk, sentences


_SIGNED = re.compile(rf"-?{NUMBER.pattern}")
_BOXED = re.compile(r"\\boxed ?(.*)")
_LABELLED = re.compile(r"\S{1,20}: ?-?\d+ ?\S{0,12}")
_CLAUSE = re.compile(r",|\bbut\b|\band\b|(?=\b(?:rather than|instead of)\b)")
_PASSED_OVER = re.compile(r"rather than|instead of")
_UNDECIDED = re.compile(r"\b(?:or|whether|if)\b")


def answer_in(sentences: Sequence[SentenceShape], walk: Walk) -> Answer | None:
    """Return the final answer, which is a number, a route or one of two options."""
    if isinstance(walk.domain, ProsQA):
        return _option(sentences, walk, walk.domain.options(walk.problem))
    declaring = shapes_of(walk.domain.conclusion)[0]
    if walk.problem.counts:
        return _number(sentences, walk, declaring)
    return _route(sentences, walk, declaring)


def _number(sentences: Sequence[SentenceShape], walk: Walk, declaring: re.Pattern[str]) -> float | None:
    """Return the last number that is declared, said of the goal or worked out for it, or else a reply's only number."""
    goal = walk.problem.goal
    for sentence in reversed(sentences):
        found = declaring.search(sentence.shape) or _BOXED.search(sentence.shape)
        words = found[1] if found else sentence.shape
        labelled = sentence is sentences[-1] and _LABELLED.fullmatch(words)
        alone = sentence.names == [goal] or (not sentence.names and (len(sentences) == 1 or labelled))
        if (found or alone) and len(numbers := _SIGNED.findall(words.rpartition("=")[2])) == 1:
            return int(numbers[0])
        if "=" in words and goal in walk.values:
            break
    return walk.values.get(goal)


def _route(sentences: Sequence[SentenceShape], walk: Walk, declaring: re.Pattern[str]) -> str | None:
    """Return the route that is declared, or else that of the steps. Any sound route counts as the problem's own."""
    problem = walk.problem
    route, sound = walk.route, problem.goal in walk.known
    for sentence in reversed(sentences):
        arrows = len(sentence.names) > 2 and all(map(ARROW.fullmatch, sentence.gaps[1:-1]))
        if len(sentence.names) > 1 and (
            declaring.search(sentence.shape) or (arrows and sentence is sentences[-1])
        ):
            route = list(dict.fromkeys(sentence.names))
            if sound and set(route) <= walk.known & walk.steps_left.keys():
                break  # It sums up the steps, in whatever order and however briefly.
            links = [walk.linking.get(pair) for pair in pairwise(route)]
            given = {one.subject for one in walk.premises if one.reference is None}
            starts = route[0] in given or any((name, route[0]) in walk.linking for name in given)
            sound = starts and route[-1] == problem.goal
            sound &= all(index is not None and not walk.premises[index].negated for index in links)
            break
    if sound:
        return str(walk.domain.answer(problem))
    return ", ".join(route) if len(route) > 1 else None


def _option(sentences: Sequence[SentenceShape], walk: Walk, options: Sequence[str]) -> str | None:
    """Return the last option affirmed in a sentence about no other category, or else the one that the steps reach."""
    person = walk.premises[-1].subject
    for sentence in reversed(sentences):
        if set(sentence.names) <= {person, *options} and not _UNDECIDED.search(sentence.shape):
            names, affirmed = iter(sentence.names), set[str]()
            for clause in _CLAUSE.split(sentence.shape):
                own = {next(names) for _ in range(clause.count(NAME))} - {person}
                if not NEGATION.search(clause) and not _PASSED_OVER.search(clause):
                    affirmed |= own
            if len(affirmed) == 1:
                return affirmed.pop()
    reached = [option for option in options if option in walk.reached]
    return reached[0] if len(reached) == 1 else None
