"""This module makes a word problem's distractor, by saying one of its own clauses of someone else.

It finds the clauses that say nothing about the rest of the problem, and gives one of them new numbers.
`word_twins`, at the end, puts that sentence into the problem under each condition.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.gsm8k import lexicon, people
from astray.gsm8k.lexicon import NUMBER_WORDS, Unused
from astray.gsm8k.people import NO_PLACE, NO_SENTENCE, Ineligible, later_places, split
from astray.task import english
from astray.task.draw import Draw
from astray.task.english import CARDINALS, PAPER_RELATIVES
from astray.task.problem import WordProblem

WHO = "\N{OBJECT REPLACEMENT CHARACTER}"
"""This mark stands for the person's name."""

_ADVERB = (
    "(?:(?:also|then|now|currently|usually|normally|typically|recently|just|already|only|still|always|first"
    "|initially|originally|later|finally) )?"
)
_VERB = "|".join(sorted(lexicon.NEGATED))
_FRAMES = (
    re.compile(rf"(?P<subject>{WHO}) {_ADVERB}(?P<verb>{_VERB}) "),
    re.compile(rf"\b(?P<subject>[Ii]t) {_ADVERB}(?P<verb>takes|took|costs|will)(?= (?:take )?{WHO} ) "),
    re.compile(
        rf"(?:^|(?<=^If )|(?<=, ))(?P<subject>{WHO}'s (?:[a-z-]+ ){{0,2}}[a-z]*(?:[a-rt-z]|ss)) (?P<verb>{_VERB}) "
    ),
)
_WHEN = re.compile(r"(?:day|week|weekend|month|year|morning|afternoon|evening|night|average)s?$")
_SECOND_VERB = re.compile(rf"\b(?:and|but) {_ADVERB}(?P<verb>{_VERB}) ")
# After these the clause is whole: `Ann buys 3 hats | but`.
_END = re.compile(
    r",? (?:but|because|so|while|since|although|whereas|if|when|(?:and )?then)\b|, which\b|;"
    rf"|,? and {_ADVERB}(?:{WHO}|(?:it|they|each|there|{_VERB})\b)|, (?:{WHO}|how\b|what\b)|[.!?]?$"
)
_ONWARD = "from|for|at|in|on|with|to|during|before|after|over|until|by"
# And after these if a counted noun or a price comes just before: `Ann buys 3 hats | at the fair`.
_EARLY_END = re.compile(
    r"(?:\$[\d,.]*\d(?: each)?|\b(?!(?:times|plus|versus|was|has|his|this|its)\b)[a-z]+[a-rt-z]s"
    r"|\b(?:a|per|each|every) (?:day|week|month|year|hour))"
    rf"(?=, | (?:and|that|which|who|where|last|this|{_ONWARD})\b)"
    rf"|\b[a-z]+s of [a-z]+(?=(?:,|,? and) \d| (?:{_ONWARD})\b)"
)
# Places and times that two people can share without sharing anything that is counted.
_SHARED = re.compile(
    r"\b(?:(?:to|at|from|in|on|during|over|for) the (?:grocery store|store|market|mall|shop|bakery|park|beach|gym"
    r"|library|supermarket|morning|afternoon|evening|weekends?|summer|winter|week|day|month|year)"
    r"(?=$| (?:and|for|on|to|with)\b)|(?:this|last|next) (?:week|weekend|month|year|morning)\b(?! of))"
)
_REFUSED = english.words("""
    the it its they them their this that these those which who whom whose where what how there such same other
    others another rest remaining remainder both also too again either neither any some several few not no
    never only just still already yet until as than fewer less additional extra instead respectively enough
    are were be been being have do costs he she him his her himself herself
    half halves third thirds fourth fifth twice double triple once first second old age ages am pm back
""")
_NOT_A_NOUN = (
    lexicon.PREPOSITIONS
    | lexicon.DETERMINERS
    | lexicon.CONJUNCTIONS
    | english.words("left today yesterday daily")
)
_FIXED_SPAN = re.compile(
    r"\b(?:days|nights) (?:a|per|each|every|of|in)\b|\b(?:months|weeks) (?:a|per|each|every|in a) year"
)
_BAD_SHAPE = re.compile(
    rf"[^a-zA-Z #$%,'/\-{WHO}]|n't|#-#|#%? (?:out )?of\b|# (?:and|or|to|x|by) \$?#|# #|#[ -]times (?!a|per|each|every)"
    r"|#(?:[ -]dollar)? bills?\b|#[ -]day week|from each|\band [a-z]+(?:s|ed) \$?#"
    r"|# (?:hours|minutes) each (?!day|week|night)"
)
_LIST = re.compile(r"[^,]*#[^,]*(?:, \$?#[^,]*)*,? and \$?#[^,]*")
_PERSONAL = lexicon.FEMALE_NOUNS | lexicon.MALE_NOUNS | lexicon.KIN
# `Ann's mother adds 17 cups` and `invites 17 guests` leave it open whose bowl and whose party it is.
_NEEDS_MORE = re.compile(
    r"(?:(?:add|put|plac|set|list|throw|split|keep|remov|invit|giv|send|lend|offer|hand|bring|leav|return|pour|deposit"
    r"|load|mix|suppl|help)(?:e|s|es|ed|ing|y|ies|ied)?|threw|kept|gave|sent|lent|brought|left)"
)
# `Ann's mother eats 17 buns` may leave Ann with fewer.
_USES_UP = re.compile(
    r"\b(?:(?:eat|drink|us|consum|tak|pick|break|burn|borrow|drop|smok|chew|sell|delet|destroy|wast|wash|clean)"
    r"(?:e|s|es|ed|ing)?"
    r"|ate|drank|took|broke|sold)\b"
)
_LEFT_OVER = re.compile(r"\b(?:left|leftovers?|remain\w*|still|last|run out|miss\w*|have|has)\b")
# `Ann's son buys 17 fish` may add to those in Ann's pond.
_ACQUIRES = re.compile(
    r"\b(?:(?:buy|get|plant|grow|purchas|order|mak|bak)(?:e|s|es|ed|ing)?|bought|got|grew|made)\b"
)
_AT_HOME = re.compile(
    r"\b(?:[Ii]n|[Aa]t) (?:the|[\w. ]+'s) (?:house|home|garden|pond|(?:back)?yard|kitchen|fridge)\b"
)
_OWNED = re.compile(r"\b(?:have|has|there)\b")


class Clause(NamedTuple):
    subject: str
    verb: str
    rest: str


def about(sentence: str) -> Iterator[Clause]:
    """Yield the clauses whose subject is the person, or something of theirs, in a sentence marked with `WHO`."""
    # A question's own clause is no statement.
    sentence = re.split(r"\b(?:[Hh]ow|[Ww]hat)\b(?!.*\bif\b)", sentence)[0].rstrip(", ")
    for frame in _FRAMES:
        for match in frame.finditer(sentence):
            before = sentence[: match.start()].lower().split() or [""]
            subject = "It" if match["subject"] == "it" else match["subject"]
            # `The age of Ann is`, `the hats that Ann buys` and `Ann's sister has` are about something else.
            relative = (
                before[-1].isalpha() and before[-1] not in lexicon.OPENERS and not _WHEN.search(before[-1])
            )
            if relative or before[-1] in ("of", "for", "to", "with", "from", "than", "as", "that", "which"):
                continue
            if any(lexicon.among(word, _PERSONAL | lexicon.NEUTRAL_NOUNS) for word in subject.split()):
                continue
            if all(
                word not in _REFUSED | _NOT_A_NOUN and word not in lexicon.NEGATED
                for word in subject.split()[1:]
            ):
                yield Clause(subject, match["verb"], sentence[match.end() :])
    if opening := _FRAMES[0].match(sentence):
        for match in _SECOND_VERB.finditer(sentence, opening.end()):
            if not re.search(r"\b(?:that|which|who|the \w+ \w+s|each|it|they)\b", sentence[: match.start()]):
                yield Clause(WHO, match["verb"], sentence[match.end() :])


def starts_of(rest: str) -> list[str]:
    """Return the ways to end a clause, longest first."""
    end = _END.search(rest)
    assert end
    whole = rest[: end.start()]
    shorter = [whole[: early.end()] for early in _EARLY_END.finditer(whole)]
    # A list is kept whole or cut after its first item, since `$9 to teach and $7` is lopsided.
    return [whole, *(start for start in reversed(shorter) if not re.search(r",\s| and ", start))]


def stands_alone(clause: Clause) -> bool:
    """Whether the clause is whole and touches nothing else in the problem. `#` marks each number."""
    subject, verb, rest = clause
    if subject == "It" and " to " not in rest:
        return False
    if _BAD_SHAPE.search(rest) or _FIXED_SPAN.search(rest) or ("," in rest and not _LIST.fullmatch(rest)):
        return False
    if re.search(rf"(?<!^){WHO}(?!'s )", rest.removeprefix("take ")):
        return False
    words = re.findall(r"[a-z]+|\$?#%?", _SHARED.sub("", rest.lower()))
    if words[-1] in lexicon.PREPOSITIONS | lexicon.CONJUNCTIONS:
        return False
    acts = [verb, *words[: next(place for place, word in enumerate(words) if "#" in word)]]
    if any(map(_NEEDS_MORE.fullmatch, acts)) and not re.search(
        rf"(?:^|\b(?:to|in|into|on|from) ){WHO}'s ", rest
    ):
        return False
    for before, word, after in zip(["", *words], words, [*words[1:], "a", "a"], strict=False):
        # `Bob eats 17` and `Bob eats 17 more` leave the noun to the problem: they are the person's eggs.
        if word in ("#", "#%", "more", "dozen") and after in _NOT_A_NOUN and before not in ("of", "per", "a"):
            return False
        if word in _REFUSED or lexicon.among(word, _PERSONAL):
            return False
        if word in NUMBER_WORDS and (word != "dozen" or before not in ("#", "per", "a")):
            return False
        if _is_second_verb(before, word, after):
            return False
    return True


def touches_stock(clause: Clause, sentences: Sequence[str]) -> bool:
    """Whether someone else doing this could be read as adding to, or using up, what the question counts."""
    doing, question = re.split(r"\d", f"{clause.verb} {clause.rest}")[0], sentences[-1]
    if clause.subject != "It" and _USES_UP.search(doing) and _LEFT_OVER.search(question):
        return True
    return bool(_ACQUIRES.search(doing) and _OWNED.search(question) and _AT_HOME.search(" ".join(sentences)))


def _is_second_verb(before: str, word: str, after: str) -> bool:
    if word not in lexicon.NEGATED or before in ("", "#", "of", "to", "s", "a", "for", "on", "per"):
        return False
    if word in ("cost", "set") and before != "and" and after in ("of", "for"):
        return False
    # `4 car washes a month` and `3 tomato plants` end in a noun.
    return word in lexicon.AUXILIARIES or word == "has" or not word.endswith("s") or "#" in after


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
        for clause in about(re.sub(rf"\b{re.escape(name)}\b", WHO, sentence)):
            if touches_stock(clause, sentences):
                continue
            starts = (clause._replace(rest=rest) for rest in starts_of(clause.rest))
            if pattern := next(filter(None, (_pattern(start, sentence, unused) for start in starts)), None):
                yield pattern


def _pattern(clause: Clause, sentence: str, unused: Unused) -> Pattern | None:
    parts = _NUMBER.split(clause.rest)
    pieces, numbers = parts[::2], parts[1::2]  # The split keeps the numbers, so words and numbers alternate.
    written = [str(CARDINALS.get(number, number)) for number in numbers]
    marked = "#".join(pieces)
    if not written or "#" in clause.rest or not stands_alone(clause._replace(rest=marked)):
        return None
    negated = lexicon.negated(clause.verb, marked.split()[0])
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


def word_twins(
    question: str, solution: str, answer: float, *, seed: int, index: int
) -> dict[str, WordProblem]:
    """Return four twins of a word problem. Whether it raises `Ineligible` does not depend on the seed or the index."""
    original = split(question)
    name = people.person_in(original)
    sentences = people.resolved(original, name)
    people.check_asked_alone(sentences, name)
    patterns = list(patterns_in(sentences, name, Unused(question, solution, answer)))
    if not patterns:
        raise Ineligible(NO_SENTENCE)
    places = later_places(sentences, name)
    if not places:
        raise Ineligible(NO_PLACE)

    draw = Draw(seed, index, "gsm8k")
    # Naming the person once keeps the overlap cue equally strong across problems.
    patterns = [pattern for pattern in patterns if pattern.mentions == 1] or patterns
    pattern = draw.choice([pattern for pattern in patterns if pattern.near] or patterns)
    numbers, place = pattern.numbers(draw), draw.choice(places)
    stranger = draw.choice(people.strangers(name, question))
    free = people.relatives(question)
    turn = draw.rotated(PAPER_RELATIVES)[0]
    relative = turn if turn in free else draw.choice(free)
    *context, asked = sentences

    def twin(who: str, at: int, *, negated: bool = False) -> WordProblem:
        said = (*context[:at], pattern.said(who, numbers, negated=negated), *context[at:])
        return WordProblem(said, asked, answer, at, tuple(number.replace(",", "") for number in numbers))

    return {
        "base": twin(stranger, place),
        "overlap": twin(f"{name}'s {relative}", place),
        "position": twin(stranger, 0),
        "negative": twin(stranger, place, negated=True),
    }
