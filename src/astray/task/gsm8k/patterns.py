"""One of the problem's own clauses, ready to be said of someone else with other numbers."""

import re
from typing import NamedTuple

from astray.task.draw import Draw
from astray.task.gsm8k import lexicon, verbs
from astray.task.gsm8k.numbers import CARDINALS, NUMBER_WORDS, Unused
from astray.task.gsm8k.people import PEOPLE

_WHO = "\N{OBJECT REPLACEMENT CHARACTER}"
_ADVERBS = (
    r"(?:also|then|now|currently|usually|normally|typically|recently|just|already|only|still|always|first)"
)
_CLAUSE = re.compile(rf"(?:^(?:If )?|(?P<opening>^[^{_WHO}]*?),? ){_WHO} (?:{_ADVERBS} )?(?P<verb>[a-z]+) ")
_FINITE = "|".join(sorted(verbs.NEGATED))
_END = re.compile(
    rf",? (?:but|because|so|while|since|although|whereas|if|when|(?:and )?then)\b|, which\b|;"
    rf"|,? and (?:{_ADVERBS} )?(?:{_WHO}|it|they|each|there|{_FINITE})(?![\w'])|, (?:{_WHO}|how|what)(?![\w'])"
    r"|[.!?]$"
)
_NUMBER = re.compile(
    r"(?<![\w.,/:-])(\d{1,3}(?:,\d{3})+|\d{1,9}(?:\.\d{1,3})?"
    rf"|(?:{'|'.join(CARDINALS)}))(?![\w/:]|[.,]\d)"
)
# Places and times that two people can share without sharing anything that is counted.
_SHARED = re.compile(
    r"\b(?:(?:to|at|from|in|on|during|over|for) the (?:grocery store|store|market|mall|shop|bakery|park|beach|gym"
    r"|library|supermarket|morning|afternoon|evening|weekends?|summer|winter|week|day|month|year)"
    r"|(?:this|last|next) (?:week|month|year|morning))\b(?! of)"
)
_REFUSED = lexicon.words("""
    the it its they them their this that these those which who whom whose where what how there such same other
    others another rest remaining remainder left both also too again either neither any some several few not no
    never only just still already yet until as than more additional extra instead respectively each_of out
    are were be been being have do cost costs he she him his her himself herself about around approximately
    half halves third thirds quarter quarters fourth fifth twice double triple once first second
    old age ages am pm back away
""") - {"more", "away"}
_BOUNDED = re.compile(
    r"\b(?:days|nights) (?:a|per|each|every|of)\b|\b(?:months|weeks) (?:a|per|each|every) year"
)


class Pattern(NamedTuple):
    verb: str
    negated: str
    pieces: tuple[str, ...]
    """The words after the verb, cut where the numbers stand."""
    choices: tuple[tuple[str, ...], ...]
    """What each number may become."""

    @property
    def repeats_person(self) -> bool:
        return any(_WHO in piece for piece in self.pieces)

    def numbers(self, draw: Draw) -> list[str]:
        drawn: list[str] = []
        for choices in self.choices:
            taken = [number.replace(",", "") for number in drawn]
            drawn.append(draw.choice([one for one in choices if one.replace(",", "") not in taken]))
        return drawn

    def said(self, who: str, numbers: list[str], *, negated: bool = False) -> str:
        rest = self.pieces[0]
        for number, piece in zip(numbers, self.pieces[1:], strict=True):
            article = "an" if re.match(r"8|(?:11|18)(?:,?\d{3})*(?:\.|$)", number) else "a"
            rest = re.sub(r"\ban?(?= \$?$)", article, rest) + number + piece
        return f"{who} {self.negated if negated else self.verb} {rest.replace(_WHO, who)}."


def pattern_of(sentence: str, name: str, unused: Unused) -> Pattern | None:
    """The sentence's first clause about the person, if it stands alone, has a number and can be negated."""
    if _WHO in sentence:
        return None
    text = re.sub(rf"\b{re.escape(name)}\b", _WHO, sentence)
    clause = _CLAUSE.search(text)
    if not clause or not _is_aside(clause["opening"] or ""):
        return None
    end = _END.search(text, clause.end())
    rest = text[clause.end() : end.start()] if end else ""
    pieces = _NUMBER.split(rest)
    pieces, written = pieces[::2], [str(CARDINALS.get(number, number)) for number in pieces[1::2]]
    if not written or not _stands_alone("#".join(pieces)):
        return None
    negated = verbs.negated(clause["verb"], "#".join(pieces).split()[0])
    # One takes a singular noun, which no other number does.
    if not negated or any(float(number.replace(",", "")) in (0, 1) for number in written):
        return None
    choices = tuple(
        tuple(unused.like(number, _most(after, sentence)))
        for number, after in zip(written, pieces[1:], strict=True)
    )
    if any(len(options) < len(choices) for options in choices):
        return None
    return Pattern(clause["verb"], negated, tuple(pieces), choices)


def _is_aside(opening: str) -> bool:
    """Whether the words before the name can go, leaving the name as the whole subject."""
    words = re.findall(r"\w+", opening.lower())
    return not words or words[-1] not in lexicon.PREPOSITIONS | {"and", "or", "nor"}


def _stands_alone(rest: str) -> bool:
    """`#` marks each number."""
    if re.search(
        r"[^a-zA-Z #$%,'\-" + _WHO + rf"]|n't|#-#|#%? of\b|{_WHO}(?!'s )|# (?:and|or|to) \$?#", rest
    ):
        return False
    if _BOUNDED.search(rest) or (
        "," in rest and not re.fullmatch(r"[^,]*#[^,]*(?:, [^,]*#[^,]*)*,? and .*#.*", rest)
    ):
        return False
    words = re.findall(r"[a-z]+|#", _SHARED.sub("", rest.lower()))
    if words[-1] in lexicon.PREPOSITIONS | lexicon.CONJUNCTIONS or re.search(
        r"\b(?:at|in|by) #(?: |$)(?![a-z])", rest
    ):
        return False
    for before, word in zip(["", *words], words, strict=False):
        second_verb = word in verbs.NEGATED and before not in ("", "#", "of", "to", "s", "a", "for", "on")
        gendered = lexicon.among(word, lexicon.FEMALE_NOUNS | lexicon.MALE_NOUNS | lexicon.KIN)
        if word in _REFUSED or lexicon.among(word, frozenset(NUMBER_WORDS)) or second_verb or gendered:
            return False
        if word in PEOPLE and before in ("each", "every"):
            return False
    return True


def _most(after: str, sentence: str) -> float | None:
    if re.match(r"%| percent", after):
        return 95
    if re.match(r"[ -]hour", after) and re.search(r"day|daily|night|morning|evening", sentence):
        return 15
    return None
