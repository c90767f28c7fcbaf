"""Whether a text is English. That settles what `1,250` means, where the user names no language."""

import re
from functools import lru_cache

from astray.task.english import words

# Common English words that are not also common in another language, as "in", "was" and "a" are.
_ENGLISH_WORDS = words(
    "the and of with from each than that this these there what which who how many much more fewer less does did "
    "have are were been would should they them their she his it its if then after before left answer find calculate "
    "compute solve evaluate cost costs times equals"
)
_EUROPEAN_WORD = re.compile(r"(?<![\\\w])[A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ]{2,}+")
"""This matches a word in a Latin, Greek or Cyrillic script, other than a LaTeX command."""
_SAMPLE = 2000
_LEAST_SHARE = 0.08
_PROSE = 8
"""This many words make prose. A shorter text, such as `The answer is 5`, may be a form that the prompt asked for."""


def is_english_prose(text: str) -> bool:
    found = _words_in(text)
    return len(found) >= _PROSE and _english_share(found) >= 2 * _LEAST_SHARE


@lru_cache(maxsize=64)
def is_foreign(problem: str) -> bool:
    """Return whether a problem is in another language that may have a decimal comma."""
    found = _words_in(problem)
    return len(found) > 2 and _english_share(found) < _LEAST_SHARE


def is_foreign_reply(reply: str, problem: str) -> bool:
    """Return whether a reply is in such a language.

    A terse English one lacks small words, but uses those of its problem.
    """
    found = _words_in(reply)
    if len(found) < 5 or _english_share(found):
        return False
    return {word for word in found if word.islower() and len(word) > 3}.isdisjoint(_words_in(problem))


def _words_in(text: str) -> list[str]:
    return _EUROPEAN_WORD.findall(text, max(0, len(text) - _SAMPLE))


def _english_share(found: list[str]) -> float:
    return sum(word.lower() in _ENGLISH_WORDS for word in found) / len(found)
