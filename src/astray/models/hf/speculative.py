"""Drafts for speculative decoding, by n-gram lookup in the prompt and in the replies so far."""

from collections import Counter
from collections.abc import Sequence

ORDERS = (24, 12, 8, 5, 3, 2, 1)
"""These are the n-gram lengths to look up, longest first."""
LONGEST_DRAFT = 64

Followers = dict[int, tuple[int, int]]
"""For the hash of some tokens, this holds the one that last followed them, and how often in a row, up to 3.

A collision costs only a wrong guess.
"""
GuessKind = tuple[int, bool, int]
"""A guess rests on how many tokens matched, whether in the row's own text, and how often in a row."""


class NgramDrafter:
    """This drafts tokens for the replies of one call, and tracks how often each kind of guess is right.

    It depends on nothing but the call's tokens, so the same call always makes the same passes.
    """

    def __init__(self, opening: Sequence[int]) -> None:
        self._start = len(opening)
        self._common: Followers = {}
        self._own: dict[int, Followers] = {}
        self._guesses: Counter[GuessKind] = Counter()
        self._right_guesses: Counter[GuessKind] = Counter()
        for place, token in enumerate(opening):
            _note(self._common, _keys(opening, place), token)

    def add(self, row: int, text: Sequence[int]) -> None:
        """Learn from a row's text, whose last token the model has just written."""
        if row not in self._own:
            self._own[row] = {}
            for place in range(self._start, len(text) - 1):
                _note(self._own[row], _keys(text, place), text[place])
        keys = _keys(text, len(text) - 1)
        if guess := self._guess(row, keys):
            token, kind = guess
            self._guesses[kind] += 1
            if token == text[-1]:
                self._right_guesses[kind] += 1
        for followers in (self._own[row], self._common):
            _note(followers, keys, text[-1])

    def forget(self, row: int) -> None:
        self._own.pop(row, None)

    def draft(self, row: int, text: Sequence[int], most: int, least_chance: float) -> list[int]:
        """Return up to `most` tokens after `text`, as long as all are right with at least that chance."""
        tail = list(text[-ORDERS[0] :])
        known, chance = len(tail), 1.0
        for _ in range(min(most, LONGEST_DRAFT)):
            if not (guess := self._guess(row, _keys(tail, len(tail)))):
                break
            token, kind = guess
            chance *= self._chance(kind)
            if chance < least_chance:
                break
            tail.append(token)
        return tail[known:]

    def _guess(self, row: int, keys: Sequence[int]) -> tuple[int, GuessKind] | None:
        for order, key in zip(ORDERS, keys, strict=True):
            for followers in (self._own[row], self._common):
                if key in followers:
                    token, streak = followers[key]
                    return token, (order, followers is not self._common, streak)
        return None

    def _chance(self, kind: GuessKind) -> float:
        """Return the chance that this kind of guess is right.

        Until there is a record, a longer match is trusted more.
        """
        order = kind[0]
        return (self._right_guesses[kind] + 4 * order / (order + 2)) / (self._guesses[kind] + 4)


def _keys(text: Sequence[int], place: int) -> list[int]:
    """Return the hash of each n-gram that ends before `place`, one for each of `ORDERS`."""
    tail = tuple(text[max(place - ORDERS[0], 0) : place])
    return [hash(tail[-order:]) for order in ORDERS]


def _note(followers: Followers, keys: Sequence[int], token: int) -> None:
    for key in keys:
        last, streak = followers.get(key, (token, 0))
        followers[key] = token, min(streak + 1, 3) if last == token else 0
