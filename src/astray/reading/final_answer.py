"""This module finds a reply's final answer.

That is the last one that is declared and not taken back, or else the one in the closing sentence. An error message
that a harness logged in place of a reply has none.

A single unit is dropped, and never converted. Without the problem's text, a reply that declares no answer is
misread more often.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from astray.reading.answer_sentences import AnswerSentence
from astray.reading.quantities import MEASURES, Quantity, Question, follows, quantities
from astray.reading.text import BOLD, CHECK, CORRECTION, REFUSAL, split_sentences, without_asides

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


CONFIRMS = re.compile(
    r"[✓✔✅]|\b(?:checks out|match(?:es|ing)|confirm(?:s|ed|ing)|consistent|indeed|as (?:required|expected)|"
    r"(?:is|'s|looks) (?:correct|right)|^\W*(?:yes|yep|correct|good))\b",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(r"\W*+(?:so|thus|therefore|hence|in (?:total|all|conclusion|short)|overall)\b", re.I)
_GOES_ON = re.compile(r"\W*+(?:so|thus|therefore|hence|then|next|now|finally|step)\b", re.IGNORECASE)
_REMARK = re.compile(
    r"\W*+(?:note\b|n\.b|p\.s|tip\b|fun fact|confidence|for (?:comparison|reference|context|example)|by the way|"
    r"let me know|would you like|do you want|feel free|(?:this|that|i) assum|a common (?:mistake|error)|"
    r"(?:\w++, )?(?:if|had) (?:.{0,200}(?:\bwould|'d)\b|you |instead))|\s*+\((?:[^()]|\([^()]*+\))*+\)?\W*+$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\W*+(?:\w++, )?if (.{1,200}?)(?:, | then )", re.IGNORECASE)
_BARE = re.compile(r"\W*+(?:(?:TL;DR|Result|Total): )?[\d.,/]++%?(?: \w++)?\W*+")
_MAKES_SURE = re.compile(r"\b(?:check|verify|confirm|make sure|plugging|substituting back)", re.IGNORECASE)
_RESTATES = re.compile(
    r"\W*+(?:(?:that|this|which)(?:'s| is| equals)|or\b|in other words|equivalently)", re.I
)
_CERTAIN = 9
"""This is the standing that only a bare number or an echo of the question's own wording reaches."""
_LEAD = 2
"""An earlier sentence must stand out by this much to beat a later one that brings a new value."""


def closing_statement(sentences: Sequence[AnswerSentence]) -> AnswerSentence | None:
    """Return the last sentence with a number, unless it only checks, remarks on or explains an earlier one.

    The result is None if there is no such sentence, or if an earlier one with another value reads about as much
    like the answer.
    """
    kept = without_remarks(sentences)
    while len(kept) > 1 and _refers_back(kept[-1]):
        kept.pop()
    if not kept:
        return None
    last, rival = kept[-1], _rival(kept, sentences[0])
    if rival is None or rival.value == last.value or not last.candidates:
        return last
    question, opens = last.question, rival is sentences[0]
    standing = _standing(rival, opens=opens)
    lead = standing - _standing(last, opens=False)
    known = (last.earlier_values | question.given) - {last.computed}
    if last.best is None:
        return rival if all(number.value in known for number in last.candidates) and lead > _LEAD else last
    if question.has_other_unit(last.best) and standing >= 1 and lead > 0:
        return rival
    builds_on = _builds_on(last, rival)
    if last.value in known and not builds_on:
        if last.is_given(last.best):
            needed = _LEAD if question.fit(last.words) > question.fit(rival.words) else 0
            return rival if lead > needed else last
        return rival if lead > 1 else last
    if lead < _LEAD or not _stands_out(rival, opens=opens) or concludes(last):
        return last
    bold = rival.best is not None and rival.is_bold(rival.best)
    if rival.inputs and last.inputs and not bold:
        return last
    # After a full answer, a known number that follows from it only shows how the answer was reached.
    explains = last.value in known and question.fit(rival.words) == 1
    if builds_on and standing < _CERTAIN and not explains:
        return None if bold or (opens and _may_explain(last, rival)) else last
    return rival if lead > _LEAD + 1 else None


def _builds_on(last: AnswerSentence, earlier: AnswerSentence) -> bool:
    """Return whether the last value is worked out from the earlier one, or from the parts of it."""
    if last.best is None or earlier.best is None or last.question.about(last.words) < 0:
        return False
    parts = earlier.sources(earlier.best)
    if last.best.result:
        return earlier.value in last.inputs or (bool(parts) and parts <= last.inputs)
    return earlier.value in last.sources(last.best)


def _may_explain(last: AnswerSentence, opening: AnswerSentence) -> bool:
    """Return whether the last value may be a step towards an answer given up front, as well as a step on from it."""
    question = last.question
    if last.best is None or last.inputs or opening.inputs or last.is_outcome(last.best):
        return False
    from_the_problem = last.sources(last.best) - {opening.value} <= question.given
    return (
        from_the_problem
        and question.is_answered_by(opening.words)
        and not question.is_answered_by(last.words)
    )


def concludes(sentence: AnswerSentence) -> bool:
    return _CONCLUDES.match(sentence.words) is not None


def _rival(kept: Sequence[AnswerSentence], first: AnswerSentence) -> AnswerSentence | None:
    """Return the earlier sentence that reads most like the answer, among those whose value no later work uses."""
    used: set[float | None] = {None}
    rivals = []
    for later, earlier in pairwise(reversed(kept)):
        used |= later.inputs
        if earlier.best and earlier.value not in used and not earlier.is_given(earlier.best):
            rivals.append(earlier)
    return max(rivals, key=lambda sentence: _standing(sentence, opens=sentence is first), default=None)


def without_remarks(sentences: Sequence[AnswerSentence]) -> list[AnswerSentence]:
    """Return the sentences with numbers, less the checks and remarks that follow a value of the reply's own."""
    kept: list[AnswerSentence] = []
    checking = worked = False
    for sentence in sentences:
        new = any(number.value not in sentence.question.given for number in sentence.candidates)
        if worked and CHECK.search(sentence.words.strip()):
            checking = True
        elif (
            checking
            and _GOES_ON.match(sentence.words)
            and sentence.best
            and not sentence.is_given(sentence.best)
        ):
            checking = sentence.value in sentence.question.given or bool(CONFIRMS.search(sentence.words))
        checking = checking and not CORRECTION.search(sentence.words) and not _advances(sentence, kept[-1])
        if not sentence.quantities or (worked and (checking or _is_remark(sentence, kept[-1]))):
            continue
        kept.append(sentence)
        worked = worked or new or sentence.computed is not None
    return kept


def likeliest(listed: Sequence[AnswerSentence]) -> AnswerSentence | None:
    """Return the line of a list that reads most like the answer, or None if two values tie."""
    standings = {sentence: _standing(sentence, opens=False) for sentence in listed}
    best = max(standings, key=standings.__getitem__)
    tied = any(standings[sentence] == standings[best] and sentence.value != best.value for sentence in listed)
    return None if tied else best


def _is_remark(sentence: AnswerSentence, before: AnswerSentence) -> bool:
    question = sentence.question
    checks = bool(CONFIRMS.search(sentence.words) or _MAKES_SURE.search(sentence.words))
    # Work that follows an answer given up front, and only arrives at a number of the problem, is a check too.
    up_front = (
        not (before.earlier_values or before.inputs)
        and before.best is not None
        and question.has_unit(before.best)
        and not before.is_given(before.best)
    )
    checks = checks or (up_front and sentence.computed in question.given and not concludes(sentence))
    if checks and (sentence.computed in sentence.earlier_values or sentence.computed in question.given):
        # It leads from the answer back to a number that was known.
        return any(number.value == before.value != sentence.computed for number in sentence.quantities)
    if sentence.text.startswith("?", sentence.end):
        return not sentence.inputs
    if _RESTATES.match(sentence.words) and sentence.best and before.best and not sentence.inputs:
        measures = [MEASURES.keys() & number.units[:1] for number in (sentence.best, before.best)]
        converts = sentence.best.converted or (all(measures) and measures[0] != measures[1])
        return bool(converts) and not question.has_unit(sentence.best)
    if not _REMARK.match(sentence.words):
        return False
    if (condition := _CONDITION.match(sentence.words)) and question.states(
        condition[1], sentence.earlier_values
    ):
        # It supposes only what the problem says, so it is work.
        return _stands_out(before, opens=False) and not concludes(sentence)
    # `If each costs 3, then 4 would cost 4 * 3 = 12` is work, unless an answer was given before it.
    return not sentence.inputs or _stands_out(before, opens=False)


def _advances(sentence: AnswerSentence, before: AnswerSentence) -> bool:
    """Return whether a so-called check works out something new from a value that answered nothing yet."""
    new = sentence.value == sentence.computed and sentence.value not in {
        None,
        *sentence.earlier_values,
        *sentence.question.given,
    }
    answered = (
        not sentence.question.text
        or sentence.question.fit(before.words) > 0
        or _stands_out(before, opens=False)
    )
    return (
        new
        and not answered
        and before.value in sentence.inputs
        and not CONFIRMS.search(sentence.text, sentence.start)
    )


def _refers_back(sentence: AnswerSentence) -> bool:
    """Return whether all its numbers are known ones in passing, as in `That covers the 28 days`."""
    return bool(sentence.candidates) and all(
        sentence.is_incidental(number)
        and (sentence.is_given(number) or number.value in sentence.earlier_values - {sentence.computed})
        for number in sentence.candidates
    )


def _stands_out(sentence: AnswerSentence, *, opens: bool) -> bool:
    """Return whether a sentence has the form of an answer: it is bold, concludes, or opens the reply without work."""
    return sentence.best is not None and bool(
        sentence.is_bold(sentence.best)
        or sentence.mirrors_question(sentence.best)
        or _CONCLUDES.match(sentence.words)
        or (opens and _announces(sentence))
    )


def _is_bare(sentence: AnswerSentence) -> bool:
    """Return whether it is a number and at most its unit."""
    return not sentence.inputs and _BARE.fullmatch(sentence.words) is not None


def _announces(sentence: AnswerSentence) -> bool:
    """Return whether a reply's first sentence gives the answer ahead of the work, and does not set the scene."""
    return not sentence.inputs and (_is_bare(sentence) or sentence.question.fit(sentence.words) > 0.5)


def _standing(sentence: AnswerSentence, *, opens: bool) -> float:
    """Return how much a sentence reads like the answer to the question."""
    best, question = sentence.best, sentence.question
    if best is None:
        return 0
    evidence = (
        (4, question.fit(sentence.words)),
        (2, sentence.is_bold(best)),
        (8, _is_bare(sentence) and (opens or sentence.is_bold(best))),
        (1.5, bool(_CONCLUDES.match(sentence.words)) or (opens and _announces(sentence))),
        (1, question.about(sentence.words)),
        (1, question.has_unit(best)),
        (_CERTAIN, sentence.mirrors_question(best)),
        (-2, question.has_other_unit(best)),
        (-1, sentence.is_given(best)),
    )
    return sum(weight * holds for weight, holds in evidence)


FAILURE = re.compile(
    r"\b[A-Z]\w{0,40}(?:Error|Exception|Timeout)\b|\b(?:ERROR|FAILED)\b|\b[45]\d\d [A-Z]{3,20}_[A-Z]|"
    r"(?i:\btraceback\b|\berrno\b|\bHTTPS?\b|"
    r"(?:^|[\[\"'<_.])\W{0,3}(?:\w{1,12} )?(?:error|exception)\b ?(?:[:\]\"'>(]|\d{3})|\berror (?:code|occurred)|"
    r"\bstatus(?:[ _]code)?\W{1,3}[45]\d\d\b|\btimed[ -]out\b|\btimeout\b|\brate[ _-]?limit|\bquota exceeded|"
    r"\bexceeded your\b|\b(?:request|call|connection|generation) (?:failed|refused|reset|error|aborted)|"
    r"\b(?:service|temporarily) unavailable|\bbad (?:gateway|request)|\btoo many requests|\bserver error|"
    r"\b(?:is|currently) overloaded|\b40\d:? (?:unauthorized|forbidden|not found|client)|\bapi[ _]key|"
    r"\bcontext (?:length|window)|\bout of memory|\bno (?:response|output|completion)\b|"
    r"\bmax(?:imum)? retries|\b(?:try again|retry) (?:in|after|later)\b)",
    re.MULTILINE,
)
_CALCULATION = re.compile(r"\d ?[-+*/] ?[\d.,]++ ?=")
_FAILURE_REACH = 2000


def is_failure(text: str, last_digit: int, problem: str) -> bool:
    """Return whether the last number belongs to an error message.

    Words that the problem itself has are no sign of one.
    """
    line = text.rfind("\n", 0, last_digit) + 1
    for found in FAILURE.finditer(text, max(0, last_digit - _FAILURE_REACH), last_digit + _FAILURE_REACH):
        if found[0].lower() in problem.lower():
            continue
        worked = _CALCULATION.search(text, found.end(), last_digit)
        if not worked and (found.end() > line or not text[: found.start()].strip().count("\n")):
            return True
    return False
