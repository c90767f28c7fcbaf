"""The part of a reply that answers the problem: no thinking, and no problem of the model's own."""

import re
from typing import NamedTuple

from astray.reading.answers import declared_answer
from astray.reading.markup import plain_text
from astray.reading.numerals import UNSIGNED
from astray.task.problem import Problem
from astray.task.words import WordProblem

_CUT_OFF = re.compile(r"length|max\w*?tokens?|tokenlimit|contextwindow|^limit$|incomplete|truncated")
_THINKING = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning)[>\]]", re.IGNORECASE)
_NEW_TURN = re.compile(r"<\|(?:im_start|im_end|endoftext|eot_id|user)\|>|</s>|\n(?:User|Human):")
_HEADING = re.compile(
    r"(?:^[ \t#]*+|(?<=[.!?] ))(?:(?:new|next|another) )?(context|question|q|problem|exercise)(?: \d{1,3})? ?:"
    r"\s*+((?:(?!question:|context:|answer:).)*+)",
    re.IGNORECASE | re.MULTILINE,
)
_ANY_HEADING = re.compile(r"(?:[tTnNqQmMeE\d]) ?:")
_NUMBER = re.compile(UNSIGNED)
_WORD = re.compile(r"[^\W\d_]++")


class Visible(NamedTuple):
    text: str
    """As plain text."""
    truncated: bool
    blank: bool
    """Whether nothing at all stands outside the thinking."""


def visible(reply: str, finish_reason: str | None, problem: Problem | WordProblem | None) -> Visible:
    text, unclosed = _without_thinking(reply)
    cut = finish_reason is not None and _CUT_OFF.search(re.sub(r"[\W_]", "", finish_reason.lower()))
    if turn := _NEW_TURN.search(text):
        text = text[: turn.start()]
    return Visible(_own_part(plain_text(text), problem), unclosed or bool(cut), not text.strip())


def _without_thinking(reply: str) -> tuple[str, bool]:
    parts: list[str] = []
    start, inside = 0, False
    for tag in _THINKING.finditer(reply):
        if tag[1]:
            if not inside:
                # The chat template opened the block, so all of this was thinking.
                parts.clear()
            start, inside = tag.end(), False
        elif not inside:
            parts.append(reply[start : tag.start()])
            inside = True
    return "\n".join(parts if inside else [*parts, reply[start:]]), inside


def _own_part(text: str, problem: Problem | WordProblem | None) -> str:
    """Up to the first `Question:` or the like that is more than a copy of the problem posed."""
    if not _ANY_HEADING.search(text):
        return text
    posed, start = None, 0
    for heading in _HEADING.finditer(text):
        before = text[start : heading.start()]
        if problem is None:
            new = _NUMBER.search(before) is not None
        else:
            posed = posed or _Posed(problem)
            new = declared_answer(before) is not None or not posed.is_copy(heading[1], heading[2])
        if new:
            return text[: heading.start()]
        start = heading.end()
    return text


class _Posed:
    def __init__(self, problem: Problem | WordProblem) -> None:
        self.goal: set[str] | None = None
        if isinstance(problem, Problem):
            self.goal = _words(problem.goal)
            self.numbers = {str(abs(premise.amount)) for premise in problem.premises}
            self.words = _words(" ".join(premise.subject for premise in problem.premises))
        else:
            whole = plain_text(" ".join([*problem.sentences, problem.question]))
            self.numbers, self.words = set(_NUMBER.findall(whole)), _words(whole)

    def is_copy(self, heading: str, line: str) -> bool:
        words = _words(line)
        if not self.numbers.issuperset(_NUMBER.findall(line)):
            return False
        if self.goal is None:
            return 2 * len(words & self.words) >= len(words)
        return bool(words & self.words) if heading.lower() == "context" else self.goal <= words


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
