"""Of several attempts at a step, the one that a reply stands by."""

import re
from collections.abc import Sequence

from astray.reading.commitment.attempts import StepAttempt
from astray.reading.commitment.passages import Passage
from astray.reading.commitment.signs import (
    CARRIES_ON,
    CONTRASTS,
    CORRECTS,
    DECLARES,
    DENIES,
    DISMISSES,
    OFFERS,
    SOMETHING_ELSE,
    TRIES,
)
from astray.reading.thinking.branches import ForkBranches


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
