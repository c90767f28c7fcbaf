"""This module finds the step that a reply at a fork commits to. All its work before that step is thinking.

Of the reply's attempts, `AttemptJudge` says which one stands, and `works_before` says whether a search came before it.

With A and B for steps on the two branches:

- A is the pick, with no thinking, if only a greeting, the question, the forced steps or the context comes before
  it. A reason or the rest of the solution may follow it, and so may B after a mere heading.
- A is the pick, with thinking, after a search from the goal, a try of either branch, or a long comment.
- B is the pick if A is struck through, or if a remark stands between them. A is then the first branch.
- The reply is unreadable if A is taken back with nothing in its place, or if A and B are alternatives.
- It is truncated if the token limit ends it before a step stands. A step that stood before the cut counts.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from astray.models.thinking import is_inseparable
from astray.reading.attempts import (
    CARRIES_ON,
    CONTRASTS,
    CORRECTS,
    DECLARES,
    DENIES,
    DISMISSES,
    OFFERS,
    SOMETHING_ELSE,
    TRIES,
    Passage,
    StepAttempt,
    attempts_in,
    passages_in,
)
from astray.reading.graph import ForkBranches, branches_of, graph_of
from astray.reading.name_finder import NameFinder, names_of
from astray.reading.records import NextStep
from astray.reading.steps import first_step
from astray.reading.thinking import Remark, Span, place_as_written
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
    tried_at: tuple[Span, ...] = ()
    """These are the words of `search` that take each of the premises in `tried`."""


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


def place_in_reply(reply: str, search: str, span: Span, problem: Problem, fork: Fork) -> Span:
    """Return the sentences of a reply from which a span of its commitment's `search` comes."""
    branches = branches_of(problem, fork)

    def as_searched(start: str) -> str:
        return _joined(passages_in(visible_part(start, None, problem).text, problem, branches, (), cut=False))

    return place_as_written(reply, as_searched, search, span)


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
        return self._after_a_search(step, final)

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
        return self._after_a_search(step, None)

    def _works_before(self, step: StepAttempt | None) -> bool:
        return works_before(step, self._passages, self._branches, self._known, self._names)

    def _after_a_search(self, step: NextStep, final: StepAttempt | None) -> Commitment:
        """Return the commitment with its search, which ends with the `final` attempt, or else with the reply."""
        passages = self._passages[: final.last + 1] if final else self._passages
        attempts = self._attempts[: self._attempts.index(final) + 1] if final else self._attempts
        tried = [one for one in attempts if one.worked or one.withdrawn or one is final]
        # One space or line break stands between two passages of the search.
        starts = [0, *accumulate(len(passage.text) + 1 for passage in self._passages)]
        return Commitment(
            step,
            _joined(passages),
            tuple(self._premise_of[one.head] for one in tried),
            final.first if final else 0,
            tuple((starts[one.first], starts[one.last + 1] - 1) for one in tried),
        )


def _joined(passages: Sequence[Passage]) -> str:
    """Return the passages as text again, on their own lines."""
    lines: dict[int, list[str]] = {}
    for passage in passages:
        lines.setdefault(passage.line, []).append(passage.text)
    return "\n".join(" ".join(line) for line in lines.values())


class AttemptJudge:
    """This weighs the attempts of one reply by their order, their form and what stands between them."""

    def __init__(
        self, passages: Sequence[Passage], attempts: Sequence[StepAttempt], branches: ForkBranches
    ) -> None:
        self._passages, self._attempts, self._branches = passages, attempts, branches

    def final(self, start: StepAttempt) -> StepAttempt | None:
        """Return the attempt that stands at the end, going on from `start`.

        The result is None if the reply leaves that open.
        """
        chosen, is_open = start, False
        for later in self._attempts[self._attempts.index(start) + 1 :]:
            if later.withdrawn:
                continue
            if chosen.withdrawn:
                chosen, is_open = later, False
            elif later.head == chosen.head:
                if self._restates(chosen, later, is_open=is_open):
                    chosen, is_open = later, False
            elif self._is_offered(chosen, later):
                chosen, is_open = later, True
            elif self._replaces(chosen, later, is_open=is_open):
                chosen, is_open = later, self._is_questioned(later)
        return None if chosen.withdrawn or is_open else chosen

    def outlasts_a_cut(self, attempt: StepAttempt, *, after_work: bool) -> bool:
        """Return whether a reply that was cut off had given this step, and was only carrying on from it."""
        lead_in = self._passages[max(0, attempt.first - 2) : attempt.last + 1]
        if _says(TRIES, lead_in) or _says(OFFERS, lead_in):
            return False
        after = self._passages[attempt.last + 1 :]
        comments = [passage for passage in after if passage.comments]
        if _says(CORRECTS, comments) or (comments and not _carries_on(comments[0])):
            return False
        if attempt.whole:
            return True
        # Short notes such as `Bob 55, Carl 61` are how a search is written, so the step may be still to come.
        worked = [subject for passage in after for subject in passage.subjects("value")]
        is_walking = bool(worked) and not comments and len(set(worked)) == len(worked)
        return not after_work and not is_walking

    def closes(self, attempt: StepAttempt) -> bool:
        """Return whether the reply works nobody else out after it."""
        after = self._passages[attempt.last + 1 :]
        return all(subject == attempt.head for passage in after for subject in passage.subjects("value"))

    def _restates(self, chosen: StepAttempt, later: StepAttempt, *, is_open: bool) -> bool:
        """Return whether the reply gives its step only at `later`, so that `chosen` was part of its search."""
        if is_open or not chosen.worked:
            return later.worked or self.closes(later)
        if not chosen.whole:
            return later.whole or (self.closes(later) and self._is_set_off(chosen, later))
        # After a whole step, a passing mention of it belongs to a justification.
        is_tried = _says(TRIES, self._passages[max(0, chosen.first - 2) : chosen.last + 1])
        return (later.whole or is_tried) and self._is_set_off(chosen, later)

    def _replaces(self, chosen: StepAttempt, later: StepAttempt, *, is_open: bool) -> bool:
        """Return whether the reply gives up `chosen` for a step on another branch, as against working out both."""
        between = self._between(chosen, later)
        if later.only_named:
            return self.closes(later)
        if self._goes_back(chosen, later):
            return False
        if _says(CORRECTS, between) or _says(DECLARES, between):
            return later.worked or self.closes(later)
        # With no such word, a premise that is only quoted may be part of a list.
        if self._is_questioned(later) or not later.worked:
            return False
        if later.whole and not chosen.whole and (chosen.worked or is_open) and self.closes(later):
            return True
        return self._is_set_off(chosen, later)

    def _is_offered(self, chosen: StepAttempt, later: StepAttempt) -> bool:
        """Return whether the two stand side by side as alternatives."""
        between = self._between(chosen, later)
        decides = _says(CORRECTS, between) or _says(DECLARES, between)
        return later.worked and chosen.worked and _says(OFFERS, between) and not decides

    def _is_set_off(self, chosen: StepAttempt, later: StepAttempt) -> bool:
        """Return whether the reply comments between the two, in more than a heading for its next step."""
        between = self._between(chosen, later)
        return _says(DECLARES, between) or any(
            passage.comments and not _carries_on(passage) for passage in between
        )

    def _is_questioned(self, attempt: StepAttempt) -> bool:
        """Return whether a comment on it, or on the branch after it, denies something."""
        following = [other.first for other in self._attempts if other.first > attempt.last]
        for passage in self._passages[attempt.last + 1 : min(following, default=None)]:
            heads = {self._branches.head.get(one) for one in passage.subjects() if one != self._branches.goal}
            is_about_it = heads <= {attempt.head, None} and not SOMETHING_ELSE.search(passage.text)
            is_about_the_way = bool(passage.subjects())
            if passage.comments and is_about_it and is_about_the_way and DENIES.search(passage.text):
                return True
        return False

    def _goes_back(self, chosen: StepAttempt, later: StepAttempt) -> bool:
        """Return whether the reply carries on down the first branch after `later`, without taking it afresh."""
        for passage in self._passages[later.last + 1 :]:
            for subject in passage.subjects("value"):
                if self._branches.head.get(subject) == chosen.head:
                    return subject != chosen.head or len(set(passage.subjects("link", "value"))) > 1
        return False

    def _between(self, chosen: StepAttempt, later: StepAttempt) -> Sequence[Passage]:
        """Return the passages between two attempts, with the later one's first, which may open with `Actually,`."""
        return self._passages[min(chosen.last + 1, later.first) : later.first + 1]


def _says(sign: re.Pattern[str], passages: Sequence[Passage]) -> bool:
    return any(sign.search(passage.text) for passage in passages)


def _carries_on(comment: Passage) -> bool:
    """Return whether a comment only leads to the next step of the same solution, or ends that solution."""
    doubts = (CORRECTS, DISMISSES, DENIES, CONTRASTS, TRIES)
    return bool(CARRIES_ON.search(comment.text)) and not any(sign.search(comment.text) for sign in doubts)


_LONGEST_OPENING = 400
"""More characters of comment than this are thinking, even if they name nobody."""
_ARROW = re.compile(r"<-|->|=>|<=|[←⇐]")


def works_before(
    step: StepAttempt | None,
    passages: Sequence[Passage],
    branches: ForkBranches,
    known: Collection[str],
    names: NameFinder,
) -> bool:
    """Return whether the passages before the step, or all if there is none, look past the fork.

    To repeat the `known` steps, the question or the whole context is no work, and nor is a heading for the step.
    """
    before = passages[: step.first] if step else passages
    head = step.head if step else None
    remarks = [remark for passage in before for remark in passage.remarks]
    if [subject for kind, subject in remarks if kind == "link"] == list(branches.place) and not any(
        kind == "value" for kind, _ in remarks
    ):
        return False
    if step:
        remarks += _leading_up(passages[step.first], step.head)
    if any(
        subject and subject not in known and subject not in (branches.goal, head) for _, subject in remarks
    ):
        return True
    if sum(len(passage.text) for passage in before if passage.comments) > _LONGEST_OPENING:
        return True
    # A chain of arrows is a search even in a notation that is not followed, such as initials.
    if any(passage.comments and len(_ARROW.findall(passage.text)) > 1 for passage in before):
        return True

    # Near the goal a whole search names nobody else, so it shows only in how it ties these together.
    if Remark("value", head or "") in remarks:
        after_trying = remarks[remarks.index(Remark("value", head or "")) :]
        if any(subject == branches.goal != head for _, subject in after_trying):
            return True
    if head and _checks_the_branch(before, head, branches.goal):
        return True
    if step and head != branches.goal:
        before = passages[: step.first + 1]
    return any(_looks_up_the_goal(passage, branches, names) for passage in before)


def _checks_the_branch(before: Sequence[Passage], head: str, goal: str) -> bool:
    """Return whether the reply first tries the step's own branch, or says that the goal lies that way."""
    for place, passage in enumerate(before):
        if passage.comments and head in passage.subjects():
            goal_follows = head != goal and any(goal in later.subjects() for later in before[place + 1 :])
            return goal_follows or bool(TRIES.search(passage.text))
    return False


def _leading_up(passage: Passage, head: str) -> list[Remark]:
    """Return the remarks that come before a step in its own sentence."""
    steps = [Remark("link", head), Remark("value", head)]
    places = [place for place, remark in enumerate(passage.remarks) if remark in steps]
    return passage.remarks[: max(places, default=0)]


def _looks_up_the_goal(passage: Passage, branches: ForkBranches, names: NameFinder) -> bool:
    """Return whether one clause ties the goal to its premise. `To find Judy, start with Bob` only announces a step."""
    for clause in passage.text.split(","):
        named = {mention.name for mention in names.found_in(clause)}
        if branches.goal in named and not named.isdisjoint(branches.references[branches.goal]):
            return True
    return False
