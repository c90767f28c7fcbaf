"""The final answer in plain text: the last one that is declared and not taken back, else the closing one."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from astray.reading.answers.closing import CONFIRMS, closing_statement, concludes, likeliest, without_remarks
from astray.reading.answers.failures import is_failure
from astray.reading.answers.quantities import Quantity, follows, quantities
from astray.reading.answers.question import Question
from astray.reading.answers.statements import AnswerSentence
from astray.reading.asides import REFUSAL, without_asides
from astray.reading.markup import BOLD
from astray.reading.splitting import split_sentences

_MARK = re.compile(
    r"(?=[\\fa<#]|^ )(?:(?P<sure>\\boxed|final answer\b(?: is\b)?|"
    r"\banswer(?: to [a-z ]{1,30}?)? (?:is|would be|will be|should be)\b)"
    r"(?! not\b)|(?<![^\W_])answer[\"']? ?[:=;]|<(?:final_)?answer>|####(?!#)|^ *+A:)",
    re.IGNORECASE | re.MULTILINE,
)
_GAP = re.compile(r"[\s:]*+")
_SUPPOSES = re.compile(r"\b(?:if|had|otherwise|unless)\b[^.\n]*+$", re.IGNORECASE)
_BELIEVED = re.compile(
    r"\b(?:thought|assumed|(?:might|may|could|would|tempt\w++ to) (?:think|say|guess|assume)|not say)"
    r"(?: that)? the (?:\w++ )?$"
)
_RETRACTS = re.compile(
    r"\b(?:(?:wait|hmm|actually|oh)\W{1,3}no\b|no\W{1,3}(?:wait|that)|oops|whoops|(?:sorry|apolog)(?=.{0,200}\d)|"
    r"scratch that|(?:edit|update):|correction\b|corrected\b|my (?:mistake|error|bad)|"
    r"I (?:mis[a-z]{3,12}|forgot|made an? (?:\w++ )?(?:mistake|error|slip)|overlooked|was wrong)|"
    r"(?:that|this|it|above|line|answer|figure)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|"
    r"an? (?:mistake|error))|(?:isn't|wasn't|can't be) (?:right|correct)|(?:doesn't|does not) (?:match|add up|check)|"
    r"(?:let me|I (?:need to|must|should)) (?:correct|fix|redo|revise))|(?:[.!\n]|\d\?)\s?No[,;.]",
    re.IGNORECASE,
)
_HESITATES = re.compile(
    r"(?:[.!?\n] ?|\bbut )(?:wait|actually|hold on|hmm|on (?:second thought|reflection))\b|"
    r"\bre-?(?:read|check|consider|calculat|comput)",
    re.IGNORECASE,
)
_OBJECTS = re.compile(r"[.!\n] ?(?:but|however)\b(?!,? if)", re.IGNORECASE)
_LIST = re.compile(r"(?:[^\n:|]{0,60}+[:|][^\n]{1,100}+(?:\n|\Z)){2,30}")
_UNFINISHED = re.compile(r"(?:[a-z]:|\d ?[-+*/=])\s*+\Z")
_ASSERTS = re.compile(r"=|\b(?:is|be|are|get|it's|that's|result|total)\W{1,3}\d", re.IGNORECASE)
_PLAIN_ENDING = re.compile(r"\banswer is (-?\d{1,15})\.?\s*+\Z")
_LAST_DIGIT = re.compile(r".*\d", re.DOTALL)
_DIGIT = re.compile(r"\d")
_TAIL = 3000
"""This is how much of the text before an answer is weighed as evidence."""

Restates = Callable[[str], bool]


def final_answer(marked: str, likely: float | None, question: Question, restates: Restates) -> float | None:
    """Return the reply's answer, or None if it has none or leaves it in doubt.

    `likely` is the last value that the steps give to the goal. It counts where no answer is declared.
    """
    # Most replies end on a plain declaration, which nothing before it can change.
    if ending := _PLAIN_ENDING.search(marked, max(0, len(marked) - 40)):
        return int(ending[1])
    return _AnswerFinder(marked, likely, question, restates).answer()


def declared_answer(marked: str) -> float | None:
    if not _MARK.search(marked):
        return None
    declared = _AnswerFinder(marked, None, Question(None), lambda _: False).declared()
    return declared[0] if declared else None


def _is_subject(text: str, numbers: list[Quantity]) -> bool:
    """Return whether a sentence's opening number word says whom it is about, as in `One ticket costs 9`."""
    first, *others = numbers
    if not first.spelled:
        return False
    if text.startswith(" of ", first.end) and first.value == 1:
        return True
    return (bool(first.units) or text.startswith(" of ", first.end)) and not all(
        one.spelled for one in others
    )


class _AfterMark(NamedTuple):
    """This is the sentence that follows a mark such as `The answer is`. It is empty if none does."""

    words: str
    start: int
    end: int
    mark_end: int
    on_a_new_line: bool


def _sentence_after(text: str, mark_end: int, limit: int) -> _AfterMark:
    gap = _GAP.match(text, mark_end, limit)
    assert gap is not None
    start = gap.end()
    sentence = next(split_sentences(text, start, limit, as_prose=True), None)
    words = sentence.words if sentence and sentence.start == start else ""
    return _AfterMark(words, start, start + len(words), mark_end, "\n" in gap[0])


class _AnswerFinder:
    """This finds the final answer in the text of one reply."""

    def __init__(self, marked: str, likely: float | None, question: Question, restates: Restates) -> None:
        self.likely, self.question, self.restates = likely, question, restates
        parts = without_asides(marked).split(BOLD)
        self.text = "".join(parts)
        self.bold = set(accumulate(map(len, parts[:-1])))
        """These are the places where bold numbers end."""
        digits = _LAST_DIGIT.match(self.text)
        self.last_digit = digits.end() if digits else 0

    def answer(self) -> float | None:
        declared = self.declared()
        if declared is None:
            return None if is_failure(self.text, self.last_digit, self.question.text) else self._closing(0)
        answer, end = declared
        if _RETRACTS.search(self.text, end - 1):
            return self._closing(end)
        return answer if answer is None or end >= self.last_digit else self._after_more_work(answer, end)

    def _after_more_work(self, answer: float, end: int) -> float | None:
        """Return a declared answer, unless the work after it arrives elsewhere."""
        text, question = self.text, self.question
        later = [one for one in without_remarks(self._statements(len(text))) if one.start >= end]
        last = closing_statement(later)
        if last is None or last.best is None or last.value == answer or last.is_given(last.best):
            return answer
        answers = (question.has_unit(last.best) or not question.units) and question.about(last.words) >= 0
        if (hesitates := _HESITATES.search(text, end)) and not CONFIRMS.search(text, hesitates.end()):
            settled = last.value == self.likely or (
                answers and not (answer in last.inputs and last.value in last.earlier_values)
            )
            return last.value if settled else None
        if not (
            answers and (last.value == last.computed or concludes(last)) and question.fit(last.words) > 0.5
        ):
            return answer
        if _OBJECTS.search(text, end):
            return last.value
        supported = "=" in text[:end] or any(
            one.value == answer for sentence in later for one in sentence.quantities
        )
        return answer if supported and not concludes(last) else None

    def declared(self) -> tuple[float | None, int] | None:
        """Return the last declaration that stands: its answer, which may be in doubt, and where it ends.

        One that only restates the declaration before it in another unit gives way to that one.
        """
        declarations = self._declarations()
        if (last := next(declarations, None)) is None:
            return None
        declaring, chosen, end = last
        if chosen and self.question.has_other_unit(chosen) and (before := next(declarations, None)):
            taken_back = _RETRACTS.search(self.text, before[2], end) or _HESITATES.search(
                self.text, before[2], end
            )
            if before[1] and self.question.has_unit(before[1]) and not taken_back:
                declaring, chosen, _ = before
        return declaring.value_of(chosen) if chosen else None, end

    def _declarations(self) -> Iterator[tuple[AnswerSentence, Quantity | None, int]]:
        """Yield each declaring sentence, from the last back, with the number that it names and where it ends."""
        text = self.text
        marks = list(_MARK.finditer(text))
        first_sure = next((mark.start() for mark in marks if mark["sure"]), len(text))
        first_equals, last_equals = text.find("="), text.rfind("=")
        end, refused = len(text), False
        for mark in reversed(marks):
            found = _sentence_after(text, mark.end(), min(end, mark.end() + _TAIL))
            sentence, end = found.words, mark.start()
            last = found.end >= self.last_digit
            numbers = quantities(text, found.start, found.end) if sentence.strip() else []
            opens = bool(numbers) and not text[found.start : numbers[0].start].strip(" (\"'")
            if opens and _is_subject(text, numbers):
                opens = False
            if not opens and not _DIGIT.search(sentence):
                # "The answer is unknown": the number before it is not the answer.
                refused |= bool(mark["sure"]) and last and not mark[0].lower().endswith("answer")
                continue
            if follows(text, _BELIEVED, end) or (
                "would" in mark[0] and mark is not marks[0] and _SUPPOSES.search(text, max(0, end - 200), end)
            ):
                continue
            alone = opens and not numbers[0].operand and "=" not in sentence
            in_prose = text[max(0, end - 4) : end].lower() == "the "
            boxed = mark[0] == "\\boxed"
            if mark["sure"]:
                labelled = not in_prose and text.startswith((":", "\n", " \n"), mark.end())
                stands = " is" in mark[0] or boxed or last
                stands |= labelled and (last_equals < found.end or not found.on_a_new_line)
            else:
                # `Answer:` also opens whole solutions, `####` is also a heading, and prose speaks of answers.
                after_work = mark[0] != "####" and 0 <= first_equals < end and last_equals < found.end
                stands = (last or after_work) and not (in_prose and first_sure < end)
                stands = stands and (alone or not self.restates(sentence))
            if (alone or stands) and (last or boxed or not self._only_echoes(numbers, found)):
                yield self._named(found, opens=opens, boxed=boxed)
        if refused:
            yield AnswerSentence(text, (0, 0), (), self.question, None), None, len(text)

    def _only_echoes(self, numbers: list[Quantity], found: _AfterMark) -> bool:
        """Return whether a sentence after the mark only sets the scene, as in `Answer: 12 trays hold 7 each`."""
        wordy = len(found.words.split()) > 3 or found.words.rstrip().endswith(":")
        return wordy and all(one.units and self.question.is_echo(one) for one in numbers)

    def _named(
        self, found: _AfterMark, *, opens: bool, boxed: bool
    ) -> tuple[AnswerSentence, Quantity | None, int]:
        """Return the answer among the numbers of a declaring sentence, or of the list that a mark opens."""
        text, start, end = self.text, found.start, found.end
        if not opens and found.on_a_new_line and (lines := _LIST.match(text, start)):
            listed = [one for one in self._statements(lines.end()) if one.start >= start and one.candidates]
            if listed:
                line = likeliest(listed)
                return line or listed[0], line.best if line else None, lines.end() - 1
        declaring = AnswerSentence(text, (start, end), self.bold, self.question, None, declares=opens)
        if len(declaring.quantities) > 1 or any(one.units or one.converted for one in declaring.quantities):
            # Only a choice needs the work before it.
            earlier = next(reversed(self._statements(found.mark_end)), None)
            declaring = AnswerSentence(text, (start, end), self.bold, self.question, earlier, declares=opens)
        if not opens:
            return declaring, declaring.best, end
        first, following = (
            declaring.quantities[0],
            [one for one in declaring.quantities[1:] if not one.operand],
        )
        if first.operand or (following and text[first.end : following[0].start].strip() == "="):
            return declaring, next((one for one in following if one.result), None), end
        if following and declaring.are_options(first, following[0]):
            return declaring, None, end
        if boxed or first.spelled or not (first.units or self.question.is_echo(first)):
            return declaring, first, end
        return declaring, declaring.choose(None if declaring.is_given(first) else first), end

    def _closing(self, start: int) -> float | None:
        """Return the answer that the text from `start` on arrives at."""
        text = self.text
        retractions = list(_RETRACTS.finditer(text, max(0, start - 1, self.last_digit - _TAIL)))
        start = retractions[-1].end() if retractions else start
        if self.likely is not None and self._is_written(self.likely, start):
            return self.likely
        declaring = self._statements(min(len(text), self.last_digit + _TAIL // 2), cut=start)
        last = closing_statement([one for one in declaring if one.start >= start])
        if last is None or REFUSAL.search(text, last.start) or self.restates(last.words):
            return None
        if _UNFINISHED.search(text, max(0, len(text) - 20)) or self._is_off_topic(last):
            return None
        if last.best and last.is_circumstance(last.best) and self.question.has_other_unit(last.best):
            return None
        # A reply may own up to a fault and never say what the answer becomes.
        if retractions and last.best and (last.is_given(last.best) or self.question.about(last.words) < 0):
            return None
        return last.value

    def _is_off_topic(self, last: AnswerSentence) -> bool:
        """Return whether the reply asserts no value and shares no word with the problem, as a notice from a server."""
        if (
            len(self.text) > _TAIL
            or _ASSERTS.search(self.text)
            or last.best is None
            or last.is_bold(last.best)
        ):
            return False
        return not self.question.is_price(last.best) and self.question.is_foreign(self.text)

    def _is_written(self, value: float, start: int) -> bool:
        """Return whether the reply itself has the value. The steps of a program imply values that it never shows."""
        digits = re.escape(str(abs(value)))
        return re.search(rf"(?<!\d){digits}(?!\d)", self.text[start:].replace(",", "")) is not None

    def _statements(self, end: int, cut: int = 0) -> list[AnswerSentence]:
        """Return the last sentences before `end`. One that spans `cut` is split there."""
        # A number that the window cuts in two is too long to be read anyway.
        start = max(0, end - _TAIL)
        cut = min(max(start, cut), end)
        found: list[AnswerSentence] = []
        for sentence in chain(
            split_sentences(self.text, start, cut, as_prose=True),
            split_sentences(self.text, cut, end, as_prose=True),
        ):
            found.append(
                AnswerSentence(
                    self.text, sentence.span, self.bold, self.question, found[-1] if found else None
                )
            )
        return found
