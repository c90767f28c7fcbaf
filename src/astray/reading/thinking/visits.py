"""From remarks to work on branches. Tells a chain that is followed from premises that are listed."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from astray.reading.thinking.branches import ForkBranches
from astray.reading.thinking.remarks import Remark

_LISTED = 0.75
"""Links that cover this share of the branches without a break are a list, in whatever order."""
_SEARCHED = 3
"""This many names in a row, from the goal back, are a search."""


class Visit(NamedTuple):
    """This is one piece of work on a branch."""

    subject: str
    backward: bool | None


def visits_in(remarks: Iterable[Remark], branches: ForkBranches) -> Iterator[Visit]:
    """Yield each piece of work on a branch, until the goal is solved. Premises that are only listed are no work."""
    run: dict[str, bool] = {}
    """These are the links since the last break, each with whether the thought then asks after its reference."""
    needed: list[str] = []
    """This is the goal, and each reference back from it, as far as the thought has just named them in turn."""
    last, strayed, gave_up = "", False, False
    for kind, subject in (*remarks, Remark("turn")):
        if kind == "solved":
            return
        if kind == "try" and run and _only_reads(last, subject, branches):
            kind = "name"
        if kind in ("name", "try") and run and subject == branches.reference[last]:
            run[last] = True
        again = kind == "link" and subject in run and subject != last
        visits: list[Visit] = []
        if again or kind in ("value", "try", "turn", "walked") or (kind, subject) == ("name", branches.goal):
            visits, run = list(_followed(run, branches)), {}
        if kind == "link":
            last = subject
            run.setdefault(subject, False)
        needed = _named_back(needed, Remark(kind, subject), branches)
        if len(needed) == _SEARCHED:
            visits.append(Visit(branches.goal, backward=True))
        if subject in branches.wrong:
            # Once a wrong branch is given up, to name someone on the right one is to return.
            returns = gave_up and not branches.wrong[subject] and subject != branches.goal
            if kind in ("value", "try") or returns:
                visits.append(Visit(subject, _direction(Remark(kind, subject), branches)))
        strayed |= any(branches.wrong[visit.subject] for visit in visits)
        gave_up |= strayed and kind == "turn"
        yield from visits


def _named_back(needed: list[str], remark: Remark, branches: ForkBranches) -> list[str]:
    """Follow names back from the goal, which needs none of the words of `I need Ed, and for that Dan`."""
    if remark.kind not in ("name", "try", "link"):
        return []
    if needed and remark.subject == branches.reference.get(needed[-1]) and remark.subject in branches.wrong:
        return [*needed, remark.subject]
    # The goal's own premise may be part of a list, so only the goal's bare name starts such a search.
    return [remark.subject] if remark.subject == branches.goal and remark.kind != "link" else []


def _only_reads(link: str, wanted: str, branches: ForkBranches) -> bool:
    """Return whether it just says what a premise in the middle of a branch needs: "Ed has 4 more, so I need Dan"."""
    pair = (link, branches.reference[link])
    return wanted in pair and wanted not in branches.heads and branches.goal not in pair


def _direction(remark: Remark, branches: ForkBranches) -> bool | None:
    if remark == Remark("try", branches.goal):
        # One step from the fork, a search from either end takes up the goal first.
        return None if branches.goal in branches.heads else True
    if remark.subject in branches.heads or (remark.kind == "value" and remark.subject != branches.goal):
        return False
    return False if branches.wrong[remark.subject] else None


def _followed(run: dict[str, bool], branches: ForkBranches) -> Iterator[Visit]:
    """Yield the chains among a run of links that are followed, and not just listed."""
    links = [subject for subject in run if subject in branches.wrong]
    if len(links) >= _LISTED * len(branches.wrong) and len({branches.wrong[one] for one in links}) > 1:
        return
    links = [subject for subject in _out_of_order(list(run), branches) if subject in branches.wrong]
    chains = _chains(links, branches)
    for chain in chains:
        first, last = chain[0], chain[-1]
        back = len(chain) == 1 or branches.reference[first] == chain[1]
        length = len(chain)
        if first == branches.goal and run[last]:
            length += 1
        anchored = first == branches.goal if back else first in branches.heads
        if length > 2 or (length == 2 and (len(chains) == 1 or (anchored and chain is chains[0]))):
            # A chain that is followed back from the middle of the right branch does not show how it got there.
            yield Visit(
                first, None if back and not (anchored or branches.wrong[first]) else back and anchored
            )


def _out_of_order(links: list[str], branches: ForkBranches) -> Iterator[str]:
    """Leave out the stretches that are read off the context, from its start or for three premises on end."""
    stretches: list[list[str]] = []
    for subject in links:
        if stretches and branches.place[subject] == branches.place[stretches[-1][-1]] + 1:
            stretches[-1].append(subject)
        else:
            stretches.append([subject])
    for stretch, after in zip_longest(stretches, stretches[1:]):
        from_the_top = len(stretch) > 1 and branches.place[stretch[0]] == 0
        if not from_the_top and (len(stretch) < 3 or len(_chains(stretch, branches)) == 1):
            yield from stretch
        elif after and (stretch[-1], after[0]) == (branches.goal, branches.reference[branches.goal]):
            yield branches.goal  # It read as far as the goal's premise, and follows that.


def _chains(links: list[str], branches: ForkBranches) -> list[list[str]]:
    """Cut the links wherever one does not continue from the one before."""
    chains: list[list[str]] = []
    for subject in links:
        if chains and branches.linked(chains[-1][-1], subject):
            chains[-1].append(subject)
        else:
            chains.append([subject])
    return chains
