"""Whether the solution of a word problem names its distractor, and whether it calculates with it."""

import re

from astray.reading.markup import plain_text
from astray.reading.numerals import UNSIGNED, exact
from astray.reading.people import KIN, People
from astray.task.words import WordProblem

_NUMBER = re.compile(UNSIGNED)
_UNIT = r"[ %)]*+(?:(?:/(?=[^\W\d]))?[^\W\d_][\w']{0,20}+[ )]*+){0,4}?"
_SIGN = r"(?:[-+*/^]|\b(?:x|times|plus|minus|multiplied by|divided by)\b)"
_BEFORE_SIGN = re.compile(rf"{_UNIT}{_SIGN}[ (]*+(?:-?\.?\d|[a-z]\b(?! [a-z]))|% of\b")
_AFTER_SIGN = re.compile(
    rf"(?:\d{_UNIT}{_SIGN}|\b[a-z] ?[-+*/]|(?:%|\bhalf|/\d{{1,3}}) of|\btwice|"
    rf"\b(?:add|subtract|multiply|divide|dividing|adding|subtracting|multiplying|(?:sum|product) of)"
    rf"(?: the)?(?: [\d.,]{{1,20}}{_UNIT}(?:and|to|from|by)(?: the)?)?)[ (]*+$",
    re.IGNORECASE,
)
_REACH = 70
_LAST_WORD = re.compile(
    r"(?:[-+*/^]|\b(?:x|times|plus|minus|by|of|twice|and|to|from|the|add\w*|subtract\w*|multiply\w*|divid\w*))"
    r"[ (]*+$",
    re.IGNORECASE,
)
_PERSON = re.compile(r"\b([A-Z][^\W\d_]*+)(?:'s? ([a-z]++))?")


def distractor_in(text: str, problem: WordProblem) -> tuple[bool | None, bool | None]:
    """Whether it is used, and whether it is mentioned."""
    if not problem.numbers:
        return None, None
    wanted = {exact(number) for written in problem.numbers for number in _NUMBER.findall(written)} - {None}
    mentioned = False
    verdicts: dict[str, bool] = {}
    tried: set[str] = set()
    for number in _NUMBER.finditer(text):
        if (hit := verdicts.get(number[0])) is None:
            hit = verdicts[number[0]] = exact(number[0]) in wanted
        if hit:
            # A looping reply sets the number in the same words again and again.
            around = text[max(0, number.start() - _REACH) : number.end() + _REACH]
            if around not in tried and _is_operand(text, number):
                return True, True
            tried.add(around)
            mentioned = True
    if not mentioned and (subject := _subject(problem)):
        mentioned = People([subject]).names_any(text, {subject})
    return False, mentioned


def _is_operand(text: str, number: re.Match[str]) -> bool:
    start, end = number.span()
    if _BEFORE_SIGN.match(text, end, end + _REACH):
        return True
    return bool(
        _LAST_WORD.search(text, max(0, start - 14), start)
        and _AFTER_SIGN.search(text, max(0, start - _REACH), start)
    )


def _subject(problem: WordProblem) -> str | None:
    """The first person in the added sentence whom the rest of the problem does not name."""
    if problem.distractor is None:
        return None
    others = [words for place, words in enumerate(problem.sentences) if place != problem.distractor]
    rest = plain_text(" ".join([*others, problem.question]))
    for person in _PERSON.finditer(plain_text(problem.sentences[problem.distractor])):
        name, owned = person.groups()
        relative = f"{name}'s {owned}"
        for subject in [relative] if owned in KIN else [name, relative] if owned else [name]:
            if not People([subject]).names_any(rest, {subject}) and subject.lower() not in _OPENERS:
                return subject
    return None


_OPENERS = frozenset(
    re.findall(r"\w+", "a an the if in on at for he she they it there each every then after before when i we")
)
