"""A problem's sentences, and the places between them where another can stand."""

import re
from collections.abc import Sequence

from astray.task.gsm8k.reasons import FORM, Ineligible

# Several rules look back over the text from each word, so their cost grows with its square.
MOST_CHARACTERS = 3000

ASKS = re.compile(
    r"\b(?:[Hh]ow|[Ww]hat)\b|(?:^|, )(?:[Cc]alculate|[Ff]ind|[Dd]etermine|[Cc]ompute)\b",
)
_BREAK = re.compile(r"(?<=[.?!]) (?=[A-Z0-9$])")
_ABBREVIATED = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|No|vs|approx|Rs|[A-Za-z])\.$")
_DUMMY_IT = re.compile(r"\bit (?:will |would )?(?:takes?|took)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|these|those|both|same|such|former|latter)\b"
    r"|\b(?:this|that)\b(?! (?:week|month|year|morning|weekend)\b)",
    re.IGNORECASE,
)
_LEANS_BACK = re.compile(
    r"\b(?:rest|remain\w*|others?|ones?|half|third|quarter|twice|double|as (?:many|much)|of the)\b|%|/",
    re.IGNORECASE,
)


def split(text: str) -> list[str]:
    """Split a problem into its statements and, last, its question."""
    if len(text) > MOST_CHARACTERS or re.search('["“”]', text):
        raise Ineligible(FORM)
    sentences: list[str] = []
    for piece in _BREAK.split(" ".join(text.replace("’", "'").split())):
        if sentences and _ABBREVIATED.search(sentences[-1]):
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    if len(sentences) < 2 or "?" in " ".join(sentences).rstrip("?") or not ASKS.search(sentences[-1]):
        raise Ineligible(FORM)
    return sentences


def later_places(sentences: Sequence[str], name: str) -> list[int]:
    """Return the places after the first where a distractor does not capture what the next sentence refers to.

    In `Ann buys 3 hats. Bob buys 17 hats. They cost $5 each.` the price has become Bob's.
    """
    return [place for place in range(1, len(sentences)) if _stands_alone(sentences[place], name)]


def _stands_alone(sentence: str, name: str) -> bool:
    named = re.search(rf"\b{re.escape(name)}\b", sentence)
    if not named or _POINTS_BACK.search(_DUMMY_IT.sub("", sentence)):
        return False
    return not _LEANS_BACK.search(sentence[: named.start()] if ASKS.search(sentence) else sentence)
