"""The sentence on which a reply's answer rests, where the reply declares none."""

import re
from collections.abc import Sequence

from astray.reading.asides import CHECK, CORRECTION
from astray.reading.quantities import MEASURES
from astray.reading.statements import Statement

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
_MAKES_SURE = re.compile(r"\b(?:check|verify|confirm|make sure|plugging|substituting back)", re.IGNORECASE)
_RESTATES = re.compile(
    r"\W*+(?:(?:that|this|which)(?:'s| is| equals)|or\b|in other words|equivalently)", re.I
)
_LEAD = 2
"""By how much an earlier sentence must stand out to beat a later one that brings a new value."""


def closing_statement(said: Sequence[Statement]) -> Statement | None:
    """The last sentence with a number, unless it only checks, remarks on or explains an earlier one."""
    kept = without_remarks(said)
    while len(kept) > 1 and _refers_back(kept[-1]):
        kept.pop()
    if not kept:
        return None
    last = kept[-1]
    if last.best is None:
        return last
    used: set[float | None] = set()
    rivals = []
    for later, earlier in zip(kept[:0:-1], kept[-2::-1], strict=True):
        used |= later.inputs
        if earlier.best and earlier.value not in {None, *used} and not earlier.is_given(earlier.best):
            rivals.append((_standing(earlier, opens=earlier is said[0]), earlier))
    if not rivals:
        return last
    standing, rival = max(rivals, key=lambda pair: pair[0])
    lead = standing - _standing(last, opens=False)
    if rival.value == last.value:
        return last
    if last.question.has_other_unit(last.best) and standing >= 1 and lead > 0:
        return rival
    if last.is_given(last.best):
        # An answer may equal a number of the problem by chance.
        return (
            rival
            if lead > (0 if last.question.fit(last.words) <= last.question.fit(rival.words) else _LEAD)
            else last
        )
    if last.value in last.seen and last.value != last.computed:
        return rival if lead > 1 else last
    if not _stands_out(rival, opens=rival is said[0]) or _CONCLUDES.match(last.words):
        return last
    if rival.inputs and last.inputs and rival.best and not rival.is_bold(rival.best):
        return last
    return rival if lead > _LEAD + 1 else None if lead > _LEAD else last


def without_remarks(said: Sequence[Statement]) -> list[Statement]:
    """The sentences with numbers, less the checks and remarks that follow a value of the reply's own."""
    kept: list[Statement] = []
    checking = worked = False
    for one in said:
        new = any(number.value not in one.question.given for number in one.candidates)
        if worked and CHECK.search(one.words.strip()):
            checking = True
        elif checking and _GOES_ON.match(one.words) and one.best and not one.is_given(one.best):
            checking = one.value in one.question.given or bool(CONFIRMS.search(one.words))
        checking = checking and not CORRECTION.search(one.words) and not _advances(one, kept[-1])
        if not one.quantities or (worked and (checking or _is_remark(one, kept[-1]))):
            continue
        kept.append(one)
        worked = worked or new or one.computed is not None
    return kept


def likeliest(listed: Sequence[Statement]) -> Statement | None:
    """The line of a list that reads most like the answer, or None if two values tie."""
    standings = {one: _standing(one, opens=False) for one in listed}
    best = max(standings, key=standings.__getitem__)
    tied = any(standings[one] == standings[best] and one.value != best.value for one in listed)
    return None if tied else best


def _is_remark(one: Statement, before: Statement) -> bool:
    question = one.question
    checks = CONFIRMS.search(one.words) or _MAKES_SURE.search(one.words)
    if checks and (one.computed in one.seen or one.computed in question.given):
        # It leads from the answer back to a number that was known.
        return before.value in one.inputs
    if one.text.startswith("?", one.end):
        return not one.inputs
    if _RESTATES.match(one.words) and one.best and before.best and not one.inputs:
        measures = [MEASURES.keys() & said.units[:1] for said in (one.best, before.best)]
        converts = one.best.converted or (all(measures) and measures[0] != measures[1])
        return bool(converts) and not question.has_unit(one.best)
    # `If each costs 3, then 4 would cost 4 * 3 = 12` is work, unless an answer was given before it.
    return bool(_REMARK.match(one.words)) and (not one.inputs or _stands_out(before, opens=False))


def _advances(one: Statement, before: Statement) -> bool:
    """Whether a so-called check works out something new from a value that answered nothing yet."""
    new = one.value == one.computed and one.value not in {None, *one.seen, *one.question.given}
    answered = not one.question.text or one.question.fit(before.words) > 0 or _stands_out(before, opens=False)
    return new and not answered and before.value in one.inputs and not CONFIRMS.search(one.text, one.start)


def _refers_back(one: Statement) -> bool:
    """Whether all its numbers are known ones in passing, as in `That covers the 28 days`."""
    return bool(one.candidates) and all(
        one.is_incidental(number) and (one.is_given(number) or number.value in one.seen - {one.computed})
        for number in one.candidates
    )


def _stands_out(one: Statement, *, opens: bool) -> bool:
    """Whether a sentence has the form of an answer: it is bold, concludes, or opens the reply without work."""
    return one.best is not None and bool(
        one.is_bold(one.best) or _CONCLUDES.match(one.words) or (opens and "=" not in one.words)
    )


def _standing(one: Statement, *, opens: bool) -> float:
    """How much a sentence reads like the answer to the question."""
    best, question = one.best, one.question
    if best is None:
        return 0
    evidence = (
        (4, question.fit(one.words)),
        (2, one.is_bold(best)),
        (6, len(one.words.split()) <= 2 and (opens or one.is_bold(best)) and not one.inputs),
        (1.5, bool(_CONCLUDES.match(one.words)) or (opens and "=" not in one.words)),
        (1, question.about(one.words)),
        (1, question.has_unit(best)),
        (-2, question.has_other_unit(best)),
        (-1, one.is_given(best)),
    )
    return sum(weight * holds for weight, holds in evidence)
