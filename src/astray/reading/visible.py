"""The part of a reply that answers the problem: no thinking, and no problem of the model's own."""

import re
from typing import NamedTuple

from astray.models.thinking import without_thinking
from astray.reading.answers.final import declared_answer
from astray.reading.markup import BOLD, marked_text, without_programs, without_struck
from astray.reading.numerals import UNSIGNED
from astray.reading.records import Status
from astray.reading.restatement import ProblemText
from astray.task.problem import Problem
from astray.task.words import WordProblem

_CUT_OFF = re.compile(r"length|max\w*?tokens?|tokenlimit|contextwindow|^limit$|incomplete|truncated")
_FILTERED = re.compile(r"contentfilter|refus|safety|recitation|prohibited|blocklist")
_NEW_TURN = re.compile(
    r"<\|(?:im_start|im_end|endoftext|eot_id|user|return|end|end_of_msg)\|>|<\|close\|>response|</s>|"
    r"<turn\|>|<end_of_turn>|<｜(?:end▁of▁sentence|User)｜>|\n(?:User|Human):"
)
_TOKEN = re.compile(r"<\|\w{1,30}+\|>")
_HEADING = re.compile(
    r"(?:^[ \t#]*+|(?<=[.!?] ))(?:(?:new|next|another) )?(context|question|q|problem|exercise)(?: \d{1,3})? ?:"
    r"\s*+((?:(?!question:|context:|answer:).)*+)",
    re.IGNORECASE | re.MULTILINE,
)
_ANY_HEADING = re.compile(r"(?:[tTnNqQmMeE\d]) ?:")
_NUMBER = re.compile(UNSIGNED)


class VisiblePart(NamedTuple):
    """This is the part of a reply that answers the problem, without thinking or a problem of the model's own."""

    text: str
    """This is the part of the reply that answers, as plain text."""
    truncated: bool
    blank: bool
    """This says whether nothing at all stands outside the thinking."""
    marked: str
    """The answer is sought in this text, which has its bold numbers marked, and no programs or struck words."""
    source: str = ""
    """This is the reply outside the thinking, as it was written."""

    @property
    def unread_status(self) -> Status:
        """Return the status that the reply has if no answer or step is found in it."""
        if self.truncated:
            return "truncated"
        return "empty" if self.blank else "unreadable"


def visible_part(reply: str, finish_reason: str | None, problem: Problem | WordProblem | None) -> VisiblePart:
    """Return the part of a reply that answers the problem, and whether the reply was cut off."""
    reason = re.sub(r"[\W_]", "", finish_reason.lower()) if finish_reason else ""
    # What a filter let through is no whole reply, and its last number no answer.
    text, unclosed = without_thinking("" if _FILTERED.search(reason) else reply)
    cut = _CUT_OFF.search(reason)
    if turn := _NEW_TURN.search(text):
        text = text[: turn.start()]
    if "<|" in text:
        text = _TOKEN.sub(" ", text.replace("<|begin_of_box|>", "\\boxed "))
    own = _own_part(marked_text(text), problem)
    prose = without_programs(without_struck(text))
    marked = own if prose == text else _own_part(marked_text(prose), problem)
    return VisiblePart(own.replace(BOLD, ""), unclosed or bool(cut), not text.strip(), marked, text)


def _own_part(text: str, problem: Problem | WordProblem | None) -> str:
    """Return the text up to the first `Question:` or the like that opens another problem."""
    if not _ANY_HEADING.search(text):
        return text
    posed, start, worked = None, 0, False
    harmless: set[tuple[str, bool]] = set()
    for heading in _HEADING.finditer(text):
        before, line = text[start : heading.start()], heading[2].replace(BOLD, "")
        if problem is None:
            new = _NUMBER.search(before) is not None
        else:
            posed = posed or ProblemText(problem)
            worked = worked or posed.is_work(before)
            new = declared_answer(before) is not None or (
                (heading[0], worked) not in harmless
                and not posed.is_copy(heading[1], line)
                and (worked or posed.is_another(line))
            )
            harmless.add((heading[0], worked))
            worked = worked or posed.is_work(line)
        if new:
            return text[: heading.start()]
        start = heading.end()
    return text
