"""This module cuts a reply into sentences, for every reader."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_DECIMAL_POINT = r"(?<![^\W\d]|\.)\.(?=\d)"
_ABBREVIATION = r"\b(?:Mrs?|Ms|Dr|vs|approx|i\.e|e\.g)\.|[ap]\.m\.(?= [a-z(])"
_BEFORE_A_WORD = r"[.!?](?=[^\s\"])"


class Sentence(NamedTuple):
    """This is one sentence, with its place in the text."""

    words: str
    mark: str
    """This is the character that ends it, which may be a line break. It is empty if the text ends first."""
    start: int

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.words)

    @property
    def text(self) -> str:
        """Return the words with their punctuation."""
        return self.words + self.mark.strip()


def split_sentences(
    text: str, start: int = 0, end: int = sys.maxsize, *, at_semicolons: bool = False, as_prose: bool = False
) -> Iterator[Sentence]:
    """Yield the sentences between two places of a text. Each ends with its line, or at `.`, `!` or `?`.

    A decimal point ends nothing. In a text that is split `as_prose`, neither does the point of an abbreviation,
    nor a mark that touches the next word. Steps are not split so, because models run them together without spaces.
    """
    for found in _sentence_pattern(at_semicolons, as_prose).finditer(text, start, end):
        yield Sentence(found[1], found[2], found.start())


@cache
def _sentence_pattern(at_semicolons: bool, as_prose: bool) -> re.Pattern[str]:
    marks = r"\n.!?;" if at_semicolons else r"\n.!?"
    inside = f"{_ABBREVIATION}|[^{marks}]|{_BEFORE_A_WORD}" if as_prose else f"[^{marks}]++|{_DECIMAL_POINT}"
    return re.compile(f"((?:{inside})++)([{marks}]?)")
