"""The places where a reply takes one of the ways at a fork, and which of them it turns down."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from astray.reading.commitment.passages import Passage
from astray.reading.commitment.signs import CORRECTS, DECLARES, DENIES, DISMISSES, POINTS_BACK, SOMETHING_ELSE
from astray.reading.name_finder import NameFinder
from astray.reading.thinking.branches import ForkBranches

_CLAUSE = re.compile(r"[,:()]|\b(?=(?:while|whereas|because|since|während|weil)\b)")
_SUM = re.compile(r"\d ?[-+*/] ?\d")
_FEW_WORDS = 3


@dataclass
class StepAttempt:
    """This is one statement of a step at the fork. `first` and `last` are places among the reply's passages."""

    head: str
    """This is the subject of the step's premise, and so the first on its branch."""
    first: int
    last: int
    quoted: bool = False
    """This says whether it states the premise."""
    worked: bool = False
    """This says whether it draws the result."""
    withdrawn: bool = False

    @property
    def whole(self) -> bool:
        """Return whether it has both parts of a step as the task asks for it."""
        return self.quoted and self.worked

    @property
    def only_named(self) -> bool:
        return not self.quoted and not self.worked


def attempts_in(passages: Sequence[Passage], branches: ForkBranches, names: NameFinder) -> list[StepAttempt]:
    """Return each place where a reply takes a way at the fork, and mark those that it turns down."""
    attempts: list[StepAttempt] = []
    for place, passage in enumerate(passages):
        for head in dict.fromkeys(passage.subjects("link", "value")):
            if head in branches.heads:
                _add(attempts, head, place, passage)
        declared = _declared(passage, branches)
        # Without amounts there is nothing to work out, so to name a place is to go there.
        if declared and (not branches.counts or any(attempt.head == declared for attempt in attempts)):
            attempts.append(StepAttempt(declared, place, place))
    for place, head in _dismissals(passages, branches, names):
        for attempt in attempts:
            if attempt.head == head and attempt.first <= place:
                attempt.withdrawn = True
    return attempts


def _add(attempts: list[StepAttempt], head: str, place: int, passage: Passage) -> None:
    """Start an attempt, or give the last one its result. A value that is only cited again is neither."""
    quoted, worked = head in passage.subjects("link"), head in passage.subjects("value")
    last = attempts[-1] if attempts else None
    if last and last.head == head and last.last == place - 1 and not last.worked and not quoted:
        last.last, last.worked = place, True
        return
    is_known = any(attempt.head == head and attempt.worked for attempt in attempts)
    goes_on = set(passage.subjects("link", "value")) != {head}
    if is_known and not quoted and (goes_on or not (_SUM.search(passage.text) or attempts[-1].head != head)):
        return
    attempts.append(StepAttempt(head, place, place, quoted, worked))


def _declared(passage: Passage, branches: ForkBranches) -> str | None:
    """Return the head that a comment such as `So the first step is Walter` chooses."""
    heads = branches.heads.intersection(passage.subjects())
    if not passage.comments or len(heads) != 1:
        return None
    if DENIES.search(passage.text) or DISMISSES.search(passage.text):
        return None
    goes_there = not branches.counts and (passage.subjects("try") or CORRECTS.search(passage.text))
    return min(heads) if goes_there or DECLARES.search(passage.text) else None


def _dismissals(
    passages: Sequence[Passage], branches: ForkBranches, names: NameFinder
) -> Iterator[tuple[int, str]]:
    """Yield each place at which a branch is turned down, with its head.

    That is the branch that the clause names. If it names none, it is the one that was last spoken of.
    """
    spoken_of, rethinks = None, False
    for place, passage in enumerate(passages):
        rethinks = rethinks and passage.comments
        for clause in _CLAUSE.split(passage.text):
            people = [mention.name for mention in names.found_in(clause)]
            # `That does not lead to Judy` names the goal, and is about another branch.
            heads = {branches.head[one] for one in people if one in branches.head and one != branches.goal}
            rethinks = rethinks or bool(CORRECTS.search(clause))
            denies = passage.comments and rethinks and DENIES.search(clause)
            if not (denies or DISMISSES.search(clause)):
                spoken_of = min(heads) if len(heads) == 1 else spoken_of
                if branches.goal in branches.heads and branches.goal in passage.subjects("link", "value"):
                    spoken_of = spoken_of if heads else branches.goal
            elif len(heads) == 1:
                yield place, min(heads)
            elif not heads and spoken_of and _is_about_the_last(clause, people):
                yield place, spoken_of
        if worked := [one for one in passage.subjects("value") if one in branches.head]:
            spoken_of = branches.head[worked[-1]]


def _is_about_the_last(clause: str, people: Sequence[str]) -> bool:
    """Return whether a clause that names no branch is about one, unlike `I ignored the irrelevant facts`."""
    if SOMETHING_ELSE.search(clause):
        return False
    return bool(people or POINTS_BACK.search(clause)) or len(clause.split()) <= _FEW_WORDS
