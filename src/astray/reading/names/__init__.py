"""Reads steps by the names in them, so in any language. docs/domains.md has the rules.

Arithmetic in English has a reader of its own, which also knows variables, tables and pronouns.
"""

from collections.abc import Sequence

from astray.reading.names.answers import answer_in
from astray.reading.names.links import follow_links
from astray.reading.names.sentences import SentenceShape, sentences_in
from astray.reading.names.values import follow_values
from astray.reading.names.walk import Walk
from astray.reading.records import NextStep, Reading
from astray.reading.visible import VisiblePart
from astray.task.domains import topic_named
from astray.task.phrases import ENGLISH
from astray.task.problem import Problem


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
