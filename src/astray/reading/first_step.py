"""The first step that a text takes after the forced ones, whether or not the reply later takes it back."""

from collections.abc import Sequence
from itertools import islice

from astray.reading.graph import Graph, graph_of
from astray.reading.names import is_read_by_names, next_by_names
from astray.reading.records import NextStep
from astray.reading.steps.following import StepReader
from astray.reading.steps.owners import stands_alone
from astray.reading.steps.said import sentences_of, with_next
from astray.reading.steps.trail import Trail
from astray.reading.visible import VisiblePart
from astray.task.problem import Problem


def first_step(
    visible: VisiblePart, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> NextStep:
    """Return the first step that a reply takes after the forced `history`, even if it later takes that step back.

    With `skip_repeats`, a repeat of a forced step is ignored.
    """
    if is_read_by_names(problem):
        return next_by_names(visible, problem, history, skip_repeats=skip_repeats)
    graph = graph_of(problem)
    trail = Trail(graph, history)
    reader = StepReader(trail, visible.text)
    passed = set(history) if skip_repeats else set()
    # A reply that may not repeat itself is one that continues the forced `Walter has 7 apples, and`.
    opened = not skip_repeats and not _copies_context(visible, graph)
    opening: list[int] = []
    for sentence, following in with_next(sentences_of(visible, graph)):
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
        return NextStep("truncated" if visible.truncated else "unreadable")
    picks = [step.premise for step in trail.steps if step.premise is not None and step.premise not in passed]
    if picks and (graph.premises[picks[0]].reference is not None or picks[:1] == opening):
        return NextStep("ok", picks[0])
    # One premise on its own, with nothing worked out, is still a choice. Several are a list, as a cut one may be.
    named = picks[:1] or [index for index in trail.restated if index not in passed]
    if len(named) == 1 and not visible.truncated and stands_alone(trail, named[0], visible.text):
        return NextStep("ok", named[0])
    if not trail.unexplained.isdisjoint(graph.path):
        # A value from further on is a reply to the question, but takes neither way at the fork.
        return NextStep("ok", None)
    return NextStep(visible.unread_status)


def _copies_context(visible: VisiblePart, graph: Graph) -> bool:
    """Return whether the reply starts with the context's first three premises, in their order."""
    start = graph.premises[:3]
    copied = 0
    for premise, sentence in zip(start, islice(sentences_of(visible, graph), 3), strict=False):
        if [(claim.subject, claim.reference) for claim in sentence.claims] != [
            (premise.subject, premise.reference)
        ]:
            break
        copied += 1
    return copied == len(start)
