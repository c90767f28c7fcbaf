"""This module finds the part of a reply that answers the problem.

It leaves out the thinking and any problem that the model makes up, and tells what is only restated from what is new.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from astray.models.thinking import is_inseparable, without_thinking
from astray.reading.claims import Claim, ParsedSentence, parse_sentences
from astray.reading.final_answer import declared_answer
from astray.reading.graph import Graph, graph_of
from astray.reading.name_finder import NameFinder, is_first_name
from astray.reading.records import Status
from astray.reading.text import (
    BOLD,
    SPELLED,
    UNSIGNED,
    exact_value,
    marked_text,
    plain_text,
    without_annotations,
    without_programs,
    without_struck,
)
from astray.task.problem import Problem, WordProblem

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


_AMOUNT = re.compile(
    rf"{UNSIGNED}(?! (?:facts|premises|statements|sentences|steps|clues|people)\b)", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d_]++")
_CALCULATION = re.compile(r"\d[ )]*+=")
_CONCLUDES = frozenset(("so", "thus", "therefore", "hence"))
_NOBODY = NameFinder(())


class ProblemText:
    """This holds a problem's words and numbers, to tell what a reply only restates from what it adds."""

    def __init__(self, problem: Problem | WordProblem) -> None:
        self._goal: set[str] | None = None
        self._numbers: set[object]
        if isinstance(problem, Problem):
            self._goal = _words(problem.goal)
            self._numbers = {abs(premise.amount) for premise in problem.premises}
            self._words = _words(" ".join(f"{one.subject} {one.reference or ''}" for one in problem.premises))
        else:
            whole = plain_text(" ".join([*problem.sentences, problem.question]))
            self._words = _words(whole)
            self._numbers = {*map(exact_value, re.findall(UNSIGNED, whole))}
            self._numbers |= {SPELLED[word] for word in self._words if word in SPELLED}

    def is_copy(self, heading: str, line: str) -> bool:
        words = _words(line)
        if self._has_new_number(line):
            return False
        if self._goal is None:
            return 2 * len(words & self._words) >= len(words)
        return bool(words & self._words) if heading.lower() == "context" else self._goal <= words

    def is_work(self, text: str) -> bool:
        return bool(_CALCULATION.search(text)) or self._has_new_number(text)

    def is_another(self, line: str) -> bool:
        """Return whether a heading's line brings new people or numbers. A calculation in it is the solution's."""
        if calculation := _CALCULATION.search(line):
            line = line[: calculation.start()].rpartition(". ")[0]
        if self._has_new_number(line):
            return True
        names = [word for word in _WORD.findall(line) if word.istitle() and is_first_name(word)]
        names += [one.named.partition("'")[0] for one in parse_sentences(line, _NOBODY) if one.named]
        return any(name.lower() not in self._words for name in names)

    def is_restated(self, sentence: str, reply: str) -> bool:
        words = _words(sentence)
        return (
            3 * len(words & self._words) >= 2 * len(words) > 0
            and _CONCLUDES.isdisjoint(words)
            and (len(words) > 1 or ":" in sentence)
            and not self.is_work(reply)
        )

    def _has_new_number(self, text: str) -> bool:
        return any(exact_value(number[0]) not in self._numbers for number in _AMOUNT.finditer(text))


def restates(problem: Problem | WordProblem | None, reply: str, sentence: str) -> bool:
    """Return whether a sentence of the reply only gives premises again, so that its numbers answer nothing."""
    if not isinstance(problem, Problem):
        return problem is not None and ProblemText(problem).is_restated(sentence, reply)
    graph = graph_of(problem)
    claims = [claim for one in parse_sentences(sentence, graph.names) for claim in one.claims]
    return bool(claims) and all(_is_premise(claim, graph) for claim in claims)


def _is_premise(claim: Claim, graph: Graph) -> bool:
    if claim.subject is None or claim.operands:
        return False
    if claim.compares:
        return claim.value is None
    index = graph.premise_of(claim.subject, None, claim.negated)
    return index is not None and claim.subject != graph.goal and claim.value == graph.premises[index].amount


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


_WHOLE_CLAUSES = re.compile(r".*(?:[.;!?\n]|(?<!\d),|, |= ?-?\d++ )", re.DOTALL)
_CONTINUED = re.compile(r"\n[ \n]{0,9}+(?==[^=>])")
_END = ParsedSentence([], None, False, set(), "")


def sentences_of(visible: VisiblePart, graph: Graph) -> Iterator[ParsedSentence]:
    """Return the parsed sentences of a reply in which steps are sought."""
    # Where thinking has no end mark, the end still gives the answer, but any step may be a thought.
    text = "" if is_inseparable(visible.source) else without_annotations(visible.text)
    if visible.truncated:
        # `than Judy` may have been about to become `than Judy's son`, and `has 1` to become `has 12`.
        whole = _WHOLE_CLAUSES.match(text)
        text = whole[0] if whole else ""
    return parse_sentences(_CONTINUED.sub(" ", text), graph.names)


def with_next(said: Iterator[ParsedSentence]) -> Iterator[tuple[ParsedSentence, ParsedSentence]]:
    """Pair each sentence with the one after it. The last is paired with an empty one."""
    return pairwise(chain(said, [_END]))
