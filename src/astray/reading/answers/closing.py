"""The sentence on which a reply's answer rests, where the reply declares none."""

import re
from collections.abc import Sequence
from itertools import pairwise

from astray.reading.answers.quantities import MEASURES
from astray.reading.answers.statements import AnswerSentence
from astray.reading.asides import CHECK, CORRECTION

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
