"""Whether what a reply writes before its step is work on the problem, or only an opening."""

import re
from collections.abc import Collection, Sequence

from astray.reading.commitment.attempts import StepAttempt
from astray.reading.commitment.passages import Passage
from astray.reading.commitment.signs import TRIES
from astray.reading.name_finder import NameFinder
from astray.reading.thinking.branches import ForkBranches
from astray.reading.thinking.remarks import Remark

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
