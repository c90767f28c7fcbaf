"""Finds a problem's names in text of any script."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from astray.task.problem import Problem

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
"""Scripts in which a name may touch the next word."""
_IN_A_WORD = re.compile(rf"[^\W{_UNSPACED}]")
_KATAKANA = re.compile("[\u30a1-\u30fa\u30fc]{2}")
_INFLECTION = re.compile(r"(?:'s|e?s)?(?![^\W" + _UNSPACED + "])", re.IGNORECASE)
_TOUCHING = re.compile(rf"(?<=[{_UNSPACED}])(?=\d)|(?<=\d)(?=[{_UNSPACED}])")
_MARKS = str.maketrans(
    {"。": ". ", "、": ", ", "？": "? ", "！": "! ", "：": ": ", "＝": "=", "＋": "+", "－": "-"}
)


class Mention(NamedTuple):
    name: str
    start: int
    end: int


class Names:
    """The longest name wins, so `Judy's son` is not Judy. Letter case, a plural and a genitive do not matter."""

    def __init__(self, problem: Problem) -> None:
        names = {name for one in problem.premises for name in (one.subject, one.reference) if name}
        self._starting: dict[str, list[str]] = {}
        for name in sorted(names, key=len, reverse=True):
            self._starting.setdefault(name[0].lower(), []).append(name)
        self._start = re.compile(f"[{re.escape(''.join(self._starting))}]", re.IGNORECASE)

    def found_in(self, text: str) -> Iterator[Mention]:
        end = 0
        for start in (found.start() for found in self._start.finditer(text)):
            if start >= end and not _is_inside_a_word(text, start) and (mention := self._at(text, start)):
                end = mention.end
                yield mention

    def _at(self, text: str, start: int) -> Mention | None:
        for name in self._starting.get(text[start].lower(), ()):
            if text[start : (end := start + len(name))].lower() == name.lower():
                if not _is_inside_a_word(text, end):
                    return Mention(name, start, end)
                if _IN_A_WORD.match(text, end) and (ending := _INFLECTION.match(text, end)):
                    return Mention(name, start, ending.end())
        return None

    def spaced(self, text: str) -> str:
        """The text with each name and number as a word of its own, and with Latin punctuation."""
        parts, end = [], 0
        for name, start, after in self.found_in(text):
            parts += [text[end:start], name]
            end = after
        return _TOUCHING.sub(" ", in_latin_marks(" ".join([*parts, text[end:]])))


def in_latin_marks(text: str) -> str:
    return text.translate(_MARKS)


def _is_inside_a_word(text: str, place: int) -> bool:
    if not 0 < place < len(text):
        return False
    return bool(_KATAKANA.match(text, place - 1)) or all(
        _IN_A_WORD.match(text, at) for at in (place - 1, place)
    )


@lru_cache(maxsize=64)
def names_of(problem: Problem) -> Names:
    return Names(problem)
