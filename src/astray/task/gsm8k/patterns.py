"""The problem's own clauses, ready to be said of someone else with other numbers."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.task.draw import Draw
from astray.task.english import CARDINALS
from astray.task.gsm8k import clauses, verbs
from astray.task.gsm8k.clauses import WHO
from astray.task.gsm8k.numbers import Unused

_NUMBER = re.compile(
    r"(?<![\w.,/:-])((?:\d{1,3}(?:,\d{3}){1,3}|\d{1,9})(?:\.\d{1,3})?"
    rf"|(?:{'|'.join(CARDINALS)}))(?![\w:]|/\d|[.,]\d)"
)
_TAKES_AN = re.compile(r"8|(?:11|18)(?:,?\d{3})*(?:\.|$)")


class Pattern(NamedTuple):
    """A pattern is one of the problem's own clauses, ready to be said of someone else with other numbers."""

    opening: str
    """This is the subject and the verb."""
    negated: str
    pieces: tuple[str, ...]
    """These are the words after the verb, cut where the numbers stand."""
    choices: tuple[tuple[str, ...], ...]
    """Each number may become one of these."""
    near: bool
    """Whether each number can stay within a factor of three of the one that it replaces."""

    @property
    def mentions(self) -> int:
        return "".join((self.opening, *self.pieces)).count(WHO)

    def numbers(self, draw: Draw) -> list[str]:
        drawn: list[str] = []
        for choices in self.choices:
            taken = [number.replace(",", "") for number in drawn]
            drawn.append(draw.choice([one for one in choices if one.replace(",", "") not in taken]))
        return drawn

    def said(self, who: str, numbers: list[str], *, negated: bool = False) -> str:
        text = f"{self.negated if negated else self.opening} {self.pieces[0]}"
        for number, piece in zip(numbers, self.pieces[1:], strict=True):
            article = "an" if _TAKES_AN.match(number) else "a"
            text = re.sub(r"\ban?(?= \$?$)", article, text) + number + piece
        return f"{text.replace(WHO, who)}."


def patterns_in(sentences: Sequence[str], name: str, unused: Unused) -> Iterator[Pattern]:
    """Yield, for each clause about the person, its longest start that stands alone and has a number."""
    for sentence in sentences:
        if WHO in sentence:
            continue
        for clause in clauses.about(re.sub(rf"\b{re.escape(name)}\b", WHO, sentence)):
            if clauses.touches_stock(clause, sentences):
                continue
            starts = (clause._replace(rest=rest) for rest in clauses.starts_of(clause.rest))
            if pattern := next(filter(None, (_pattern(start, sentence, unused) for start in starts)), None):
                yield pattern


def _pattern(clause: clauses.Clause, sentence: str, unused: Unused) -> Pattern | None:
    parts = _NUMBER.split(clause.rest)
    pieces, numbers = parts[::2], parts[1::2]  # The split keeps the numbers, so words and numbers alternate.
    written = [str(CARDINALS.get(number, number)) for number in numbers]
    marked = "#".join(pieces)
    if not written or "#" in clause.rest or not clauses.stands_alone(clause._replace(rest=marked)):
        return None
    negated = verbs.negated(clause.verb, marked.split()[0])
    if not negated:
        return None
    choices, near = [], True
    for number, before, after in zip(written, pieces, pieces[1:], strict=False):
        value = float(number.replace(",", ""))
        # One takes a singular noun, which no other number does.
        if value == 0 or (value == 1 and not before.endswith("$")):
            return None
        options = tuple(unused.like(number, _most(after, sentence)))
        choices.append(options)
        near &= all(float(option.replace(",", "")) <= 3 * value for option in options[:1])
    if any(len(options) < len(choices) for options in choices):
        return None
    return Pattern(
        f"{clause.subject} {clause.verb}", f"{clause.subject} {negated}", tuple(pieces), tuple(choices), near
    )


def _most(after: str, sentence: str) -> float | None:
    if re.match(r"%| percent", after):
        return 95
    if re.match(r"[ -]hour", after) and re.search(r"day|daily|night|morning|evening", sentence):
        return 19
    if re.match(r" days", after) and "week" in sentence:
        return 7
    return None
