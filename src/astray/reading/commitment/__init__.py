"""Finds the step that a reply at a fork commits to. All its work before that step is thinking.

`passages` cuts the reply up, `attempts` finds each place where it takes a way at the fork, `choice` says which
of them stands, and `work` whether anything before it was a search. docs/reader.md has the rules.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from astray.models.thinking import is_inseparable
from astray.reading.commitment.attempts import StepAttempt, attempts_in
from astray.reading.commitment.choice import AttemptJudge
from astray.reading.commitment.passages import Passage, passages_in
from astray.reading.commitment.signs import CORRECTS, DECLARES, OFFERS
from astray.reading.commitment.work import works_before
from astray.reading.first_step import first_step
from astray.reading.graph import graph_of
from astray.reading.name_finder import names_of
from astray.reading.records import NextStep
from astray.reading.thinking.branches import branches_of
from astray.reading.visible import VisiblePart, visible_part
from astray.task.domains import topic_named
from astray.task.problem import Fork, Problem

_CALCULATION = re.compile(r"\d ?[-+*/] ?\d++ ?= ?-?\d")


class Commitment(NamedTuple):
    """This is the step that a reply commits to, with the search that came before it."""

    step: NextStep
    search: str = ""
    """This is the reply as far as its step, if it works on the problem before that. Otherwise it is empty."""
    tried: tuple[int, ...] = ()
    """These are the premises at the fork that such a search works out or takes back, in order, with the step itself."""
    place: int = 0
    """This is how many sentences come before the step, if it is not simply the first one."""


def read_commitment(
    reply: str, finish_reason: str | None, problem: Problem, history: Sequence[int], *, skip_repeats: bool
) -> Commitment:
    """Return the step after the forced `history`. With `skip_repeats`, a repeat of a forced step is ignored."""
    visible = visible_part(reply, finish_reason, problem)
    known = problem.facts(history)
    ways = [
        index
        for index, premise in enumerate(problem.premises)
        if premise.reference in known and premise.subject not in known
    ]
    # Most replies are one line in the task's own words, and calibration reads millions of them.
    written, domain = visible.source.strip(), topic_named(problem.topic)
    for index in ways:
        if written == domain.step_line(problem.premises[index], known, problem):
            return Commitment(NextStep("ok", index))
    if visible.blank or not ways or is_inseparable(visible.source):
        return Commitment(first_step(visible, problem, history, skip_repeats=skip_repeats))
    return _Reply(visible, problem, history, ways, skip_repeats=skip_repeats).commitment()


class _Reply:
    """This is a reply that is more than one plain step."""

    def __init__(
        self,
        visible: VisiblePart,
        problem: Problem,
        history: Sequence[int],
        ways: list[int],
        *,
        skip_repeats: bool,
    ) -> None:
        self._visible, self._problem, self._history, self._skip_repeats = (
            visible,
            problem,
            history,
            skip_repeats,
        )
        self._known, self._names = problem.facts(history), names_of(problem)
        # Where two ways lead to one subject, the one from the latest step counts.
        order = list(self._known)
        ways = sorted(ways, key=lambda index: order.index(problem.premises[index].reference or ""))
        self._premise_of = {problem.premises[index].subject: index for index in ways}
        # The reader must not know which way is right, so any one stands in.
        self._branches = branches_of(problem, Fork(0, ways[-1], tuple(ways[:-1])))
        self._passages = passages_in(
            visible.text, problem, self._branches, self._known, cut=visible.truncated
        )
        self._attempts = attempts_in(self._passages, self._branches, self._names)
        self._choice = AttemptJudge(self._passages, self._attempts, self._branches)

    @cached_property
    def _first(self) -> NextStep:
        return first_step(self._visible, self._problem, self._history, skip_repeats=self._skip_repeats)

    def commitment(self) -> Commitment:
        start = self._first_attempt()
        if start is None:
            return self._without_an_attempt()
        final = self._choice.final(start)
        if self._is_off_the_fork() and self._stays_off_the_fork(final):
            return Commitment(self._first)
        if final is None:
            return self._undecided()
        step = NextStep("ok", self._premise_of[final.head])
        searched = (final is not start and start.withdrawn) or self._works_before(final)
        if step != self._first and final is start and not self._reads_alone(final, step):
            return self._without_an_attempt()
        if self._visible.truncated and not self._choice.outlasts_a_cut(final, after_work=searched):
            return self._undecided()
        if not searched:
            return Commitment(step)
        return Commitment(step, _joined(self._passages[: final.last + 1]), self._tried(final), final.first)

    def _first_attempt(self) -> StepAttempt | None:
        """Return the attempt with the reply's first step. Premises that it lists before that are passed over."""
        own = [one for one in self._attempts if self._premise_of[one.head] == self._first.premise]
        if self._first.premise in self._premise_of.values() and not own:
            return None  # It is in a notation that only the reader of first steps follows, such as initials.
        attempts = own or self._attempts
        worked = [attempt for attempt in attempts if attempt.worked]
        return next(iter(worked or attempts), None)

    def _is_off_the_fork(self) -> bool:
        """Return whether the first step seems to use a premise that is no way at the fork, or an invented one."""
        return self._first.status == "ok" and self._first.premise not in self._premise_of.values()

    def _stays_off_the_fork(self, final: StepAttempt | None) -> bool:
        """Return whether such a step is a real one that stands, and not a line of a search that only looks like one."""
        before = self._passages[: final.first + 1] if final else self._passages
        if any(sign.search(one.text) for one in before for sign in (CORRECTS, DECLARES)):
            return False
        if self._opens_with_its_step():
            return True
        return not self._visible.truncated and not (final and self._choice.closes(final))

    def _opens_with_its_step(self) -> bool:
        """Return whether the first line with a step gives the first step alone, from a known subject or by a sum."""
        for number in dict.fromkeys(passage.line for passage in self._passages):
            line = _joined([passage for passage in self._passages if passage.line == number])
            named = [mention.name for mention in self._names.found_in(line)]
            step = self._read(line, skip_repeats=self._skip_repeats)
            if any(self._passages[attempt.first].line == number for attempt in self._attempts[:1]):
                return step == self._first and bool(_CALCULATION.search(line))
            if step.status == "ok":
                starts_well = bool(named) and (
                    named[0] in self._known or named[0] in graph_of(self._problem).given
                )
                return step == self._first and (starts_well or bool(_CALCULATION.search(line)))
            if set(named) - {*self._known, self._problem.goal}:
                break
        return False

    def _reads_alone(self, attempt: StepAttempt, step: NextStep) -> bool:
        """Return whether an attempt gives that step by itself, though the reply as a whole gave another or none."""
        text = _joined(self._passages[attempt.first : attempt.last + 1])
        return attempt.worked and self._read(text) == step

    def _read(self, text: str, *, skip_repeats: bool = True) -> NextStep:
        part = VisiblePart(text, truncated=False, blank=False, marked=text)
        return first_step(part, self._problem, self._history, skip_repeats=skip_repeats)

    def _without_an_attempt(self) -> Commitment:
        """Commit to the first step, unless the reply was cut off in a search or only offers a choice of steps."""
        if any(map(self._offers_several, self._passages)):
            return self._undecided()
        if self._visible.truncated:
            stands = self._first.status == "ok" and self._opens_with_its_step()
            return self._undecided() if self._works_before(None) and not stands else Commitment(self._first)
        if self._first.status == "unreadable" and self._only_gives_the_start():
            return Commitment(NextStep("ok", self._history[0]))
        return Commitment(self._first)

    def _offers_several(self, passage: Passage) -> bool:
        """Return whether it has the form `Either Bob has 55 or Carl has 61`."""
        named = {mention.name for mention in self._names.found_in(passage.text)}
        return len(named & self._branches.heads) > 1 and bool(OFFERS.search(passage.text))

    def _only_gives_the_start(self) -> bool:
        """Return whether, with no step forced, it states where the solution starts and takes neither way from there."""
        named = {subject for passage in self._passages for subject in passage.subjects()}
        stated = any(passage.subjects() and not passage.comments for passage in self._passages)
        return len(self._history) == 1 and stated and named <= self._known.keys()

    def _undecided(self) -> Commitment:
        step = NextStep("truncated" if self._visible.truncated else "unreadable")
        if not self._works_before(None):
            return Commitment(step)
        return Commitment(step, _joined(self._passages), self._tried(None))

    def _works_before(self, step: StepAttempt | None) -> bool:
        return works_before(step, self._passages, self._branches, self._known, self._names)

    def _tried(self, final: StepAttempt | None) -> tuple[int, ...]:
        attempts = self._attempts[: self._attempts.index(final) + 1] if final else self._attempts
        return tuple(
            self._premise_of[one.head] for one in attempts if one.worked or one.withdrawn or one is final
        )


def _joined(passages: Sequence[Passage]) -> str:
    """Return the passages as text again, on their own lines."""
    lines: dict[int, list[str]] = {}
    for passage in passages:
        lines.setdefault(passage.line, []).append(passage.text)
    return "\n".join(" ".join(line) for line in lines.values())
